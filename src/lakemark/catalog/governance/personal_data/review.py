"""Listing the open suggestions, and accepting or rejecting them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.governance import tags
from lakemark.catalog.governance.personal_data.finding import DERIVED, MAY_TAG, tags_on
from lakemark.model import limits
from lakemark.model.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge, clip
from lakemark.model.records import Node, State, now_millis
from lakemark.store import nodes, suggestions, tag_propagation
from lakemark.store.suggestions import ACCEPTED, OPEN, REJECTED, SuggestionRow

_ROWS_AT_ONCE = 500


class Suggestion(Struct):
    urn: str
    # The tag's name.
    tag: str
    kind: str
    confidence: float
    reason: str
    name: str
    # From the metalake down to the column.
    path: list[str]
    # Whether it is made from other columns.
    derived: bool
    # How many columns the tag would reach from here, of those that the caller sees.
    downstream: int
    may_decide: bool
    # The tag's URN, if it exists and does not follow lineage, so that it would miss columns made from this one.
    not_propagating: str | None


class Suggestions(Struct):
    suggestions: list[Suggestion]
    cursor: str | None


class Choice(Struct, forbid_unknown_fields=True):
    urn: str
    # With none, every tag that is suggested for the column.
    tag: str | None = None


class Outcome(Struct):
    tagged: int
    # Columns that were accepted, and needed no tag of their own, as lineage brings it.
    covered: int
    rejected: int


class _Open(NamedTuple):
    row: SuggestionRow
    chain: list[Node]
    # None until somebody has created or used it.
    tag: Node | None

    @property
    def tag_name(self) -> str:
        return self.tag.name if self.tag else self.row.tag_name


def open_suggestions(snapshot: Snapshot, under: str | None, limit: int, cursor: str | None) -> Suggestions:
    """Sources first, and the surest first. One whose column has the tag by now, in any way, is left out."""
    root = snapshot.whole(snapshot.named(under)) if under else None
    found = list(islice(_listed(snapshot, root, _position(cursor)), limit + 1))
    shown, flowing = found[:limit], tag_propagation.flowing_tags(unfiltered(snapshot))
    onward = _onward(snapshot, [one.row.node for one in shown])
    visible = snapshot.authorizer.visible_ids({id_ for some in onward.values() for id_ in some})
    rights = snapshot.authorizer.rights_on(one.chain[-1] for one in shown)

    def suggestion(one: _Open) -> Suggestion:
        row, column = one.row, one.chain[-1]
        below = len((_reached(onward, [row.node]) - {row.node}) & visible)
        stays = one.tag.urn if below and one.tag and one.tag.id not in flowing else None
        said = one.tag_name, row.kind, row.percent / 100, row.reason
        place = column.name, [node.name for node in one.chain], row.place >= DERIVED
        return Suggestion(column.urn, *said, *place, 0 if stays else below, bool(rights[column.id] & MAY_TAG), stays)

    last = shown[-1].row if len(found) > limit else None
    return Suggestions(list(map(suggestion, shown)), f"{last.place}.{last.node}.{last.tag}" if last else None)


def tables_in_review(snapshot: Snapshot) -> tuple[set[int], set[int]]:
    """The ids of the tables with a suggestion that waits, and of those with one that was rejected."""
    rejected = _shown(snapshot, suggestions.in_state(unfiltered(snapshot), REJECTED))
    return {one.chain[-2].id for one in _listed(snapshot, None, _position(None))}, {
        one.chain[-2].id for one in rejected
    }


def _position(cursor: str | None) -> tuple[int, int, str]:
    match cursor.split(".", 2) if cursor and "\x00" not in cursor else cursor or None:
        case None:
            return -1, 0, ""
        case [place, node, tag] if all(one.isascii() and one.isdigit() and len(one) < 18 for one in (place, node)):
            return int(place), int(node), tag
    raise Invalid("the cursor is not one that this catalog gave")


def _listed(snapshot: Snapshot, root: Node | None, after: tuple[int, int, str]) -> Iterator[_Open]:
    while rows := suggestions.open_after(unfiltered(snapshot), after, _ROWS_AT_ONCE):
        yield from _uncovered(snapshot, [one for one in _shown(snapshot, rows) if root is None or root in one.chain])
        after = rows[-1].place, rows[-1].node, rows[-1].tag


def _shown(snapshot: Snapshot, rows: Sequence[SuggestionRow]) -> list[_Open]:
    """Without those whose column is hidden or deleted, or whose tag is hidden."""
    columns = [node for node in snapshot.by_ids({row.node for row in rows}).values() if node.state == State.LIVE]
    chains = {chain[-1].id: chain for chain in snapshot.ancestor_chains(columns) if chain[-2].is_present}
    named = nodes.by_urns(unfiltered(snapshot), {row.tag for row in rows})
    known = {urn: tag for urn, tag in named.items() if tag.is_present}
    hidden = known.keys() - snapshot.authorizer.visible_values(known).keys()
    return [
        _Open(row, chains[row.node], known.get(row.tag)) for row in rows if row.node in chains and row.tag not in hidden
    ]


def _uncovered(snapshot: Snapshot, found: Sequence[_Open]) -> list[_Open]:
    tagged = tags_on(snapshot, [one.chain[-1] for one in found])
    return [one for one in found if one.tag is None or (one.row.node, one.tag.urn) not in tagged]


def _onward(snapshot: Snapshot, starts: Collection[int]) -> dict[int, list[int]]:
    """The edges that carry tags, as far as they lead from some columns."""
    onward: dict[int, list[int]] = defaultdict(list)
    level = seen = set(starts)
    while edges := tag_propagation.open_edges(unfiltered(snapshot), level, into=False):
        for up, down in edges:
            onward[up].append(down)
        level = {down for _, down in edges} - seen
        seen = seen | level
    return onward


def _reached(onward: Mapping[int, list[int]], starts: Collection[int]) -> set[int]:
    found, level = set[int](), set(starts)
    while level := {down for up in level for down in onward.get(up, ())} - found:
        found |= level
    return found


@operation
def decide(edit: Editor, accept: Sequence[Choice], reject: Sequence[Choice]) -> Outcome:
    """All or none. A tag that does not exist is created, and propagates. Deciding the same again changes nothing."""
    if len(accept) + len(reject) > limits.UPDATES:
        raise TooLarge(f"at most {limits.UPDATES:,} suggestions can be decided at once")
    accepted, rejected = _chosen(edit, accept, ACCEPTED), _chosen(edit, reject, REJECTED)
    if both := next((one for key, one in accepted.items() if key in rejected), None):
        raise Invalid(f'the suggestion for "{clip(both.chain[-1].name)}" is both to accept and to reject')
    _record(edit, list(rejected.values()), REJECTED)
    tagged, waiting = 0, _uncovered(edit, list(accepted.values()))
    while waiting:
        # A column that is made from another of them is left to lineage, so that a later mask or block counts.
        onward = _onward(edit, [one.row.node for one in waiting])
        by_tag = {
            tag: [one.row.node for one in waiting if one.row.tag == tag] for tag in {one.row.tag for one in waiting}
        }
        below = {tag: _reached(onward, ids) for tag, ids in by_tag.items()}
        sources = [one for one in waiting if one.row.node not in below[one.row.tag]] or waiting[:1]
        _attach(edit, sources)
        done, tagged = {one.row for one in sources}, tagged + len(sources)
        waiting = _uncovered(edit, _shown(edit, [one.row for one in waiting if one.row not in done]))
    _warn_of_missed(edit, accepted.values())
    return Outcome(tagged, len(accepted) - tagged, len(rejected))


def _warn_of_missed(edit: Editor, accepted: Collection[_Open]) -> None:
    """A tag that came from dbt or a connector does not propagate, and whoever accepts it expects that it does."""
    flowing, by_tag = tag_propagation.flowing_tags(unfiltered(edit)), defaultdict(list)
    for one in accepted:
        if one.tag and one.tag.id not in flowing:
            by_tag[one.tag.urn, one.tag.name].append(one.row.node)
    for (urn, name), ids in by_tag.items():
        below = list(edit.by_ids(_reached(_onward(edit, ids), ids)).values())
        tagged = tags_on(edit, below)
        if missed := sum((column.id, urn) not in tagged for column in below):
            edit.warnings.append(
                f'the tag "{clip(name)}" does not follow lineage, so {missed:,} of the columns downstream lack it; '
                "turn on its propagation to cover them"
            )


def _chosen(edit: Editor, choices: Sequence[Choice], state: str) -> dict[tuple[int, str], _Open]:
    columns = edit.by_urns([choice.urn for choice in choices])
    rights, by_node, found = (
        edit.authorizer.rights_on(columns.values()),
        defaultdict(list),
        dict[tuple[int, str], _Open](),
    )
    for one in _shown(edit, suggestions.of_nodes(unfiltered(edit), [node.id for node in columns.values()])):
        by_node[one.row.node].append(one)
    for urn, tag in ((choice.urn, choice.tag) for choice in choices):
        own = [one for one in by_node[columns[urn].id] if tag in (None, one.tag_name)] if urn in columns else []
        if not own:
            raise NotFound(f"no {f'tag {clip(tag)}' if tag else 'tag'} is suggested for {clip(urn)}")
        if not rights[columns[urn].id] & MAY_TAG:
            raise Forbidden(f'{clip(edit.caller.name)} may not tag "{clip(columns[urn].name)}"')
        if all(one.row.state not in (OPEN, state) for one in own):
            raise Conflict(
                f'the suggestion for "{clip(columns[urn].name)}" was {own[0].row.state} by {own[0].row.actor}'
            )
        found |= {(one.row.node, one.row.tag): one for one in own if one.row.state == OPEN}
    return found


def _attach(edit: Editor, chosen: Sequence[_Open]) -> None:
    made: dict[str, Node] = {}
    for one in chosen:
        if one.tag is None and one.row.tag not in made:
            urn = tags.create(edit, tags.metalake_of(edit, one.chain[-1]), one.row.tag_name, propagate=True)
            edit.flush()
            made[one.row.tag] = edit.named(urn)
    for one in chosen:
        tags.attach(edit, [one.chain[-1]], add=[one.tag or made[one.row.tag]])
    edit.flush()
    _record(edit, chosen, ACCEPTED)


def _record(edit: Editor, chosen: Sequence[_Open], state: str) -> None:
    rows = [one.row._replace(state=state, actor=edit.caller.name, time=now_millis()) for one in chosen]
    suggestions.put(unfiltered(edit), rows)
