"""What differs between two moments."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from msgspec import Struct

from lakemark.catalog.core.moments import Moment
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.history.tag_differences import tag_differences
from lakemark.catalog.history.timeline import Outcome, PageMeter, column_names, ever_existed, name_what_differs
from lakemark.formats.differences import Difference, differences
from lakemark.model import urns
from lakemark.model.columns import COLUMN_ARRAYS
from lakemark.model.records import Aspect, Node, State
from lakemark.model.tag_changes import TAG_PROPAGATION
from lakemark.store import aspects, former_names, log, nodes, purges

# Up to this size a subtree's changes are looked up; those of a larger one are picked out of the log.
_SMALL_SUBTREE = 20_000
_AT_ONCE = 500


class Changed(Struct):
    urn: str
    kind: str
    name: str
    path: list[str]
    change: Outcome
    differences: list[Difference]


class Diff(Struct, rename={"start": "from", "end": "to"}):
    start: int
    end: int
    entities: list[Changed]
    cursor: int | None


def changes_between(
    snapshot: Snapshot, start: Moment, end: Moment | None, urn: str | None, limit: int, cursor: int | None = None
) -> Diff:
    """Entities come in the order of their first change between the moments. What was undone again is no difference."""
    first, second = (snapshot.revision(moment or Moment(snapshot.head()), urn) or 0 for moment in (start, end))
    result = Diff(first, second, [], None)
    _fill(snapshot, result, None if urn is None else ever_existed(snapshot, urn), limit, cursor or 0)
    name_what_differs(snapshot, [difference for one in result.entities for difference in one.differences])
    return result


def _fill(snapshot: Snapshot, result: Diff, root: Node | None, limit: int, cursor: int) -> None:
    low, high = sorted((result.start, result.end))
    page = PageMeter()
    for reached, touched in _touched(snapshot, root, low, high, max(cursor, low)):
        for part in _by_size(snapshot, touched, low, high):
            for revision, changed in _compared(snapshot, root, part, result.start, result.end):
                result.entities.append(page.counted(changed))
                if len(result.entities) == limit:
                    result.cursor = revision
                    return
            if page.is_full:
                result.cursor = max(min(firsts.values()) for firsts in part.values())
                return
        if page.is_full:
            result.cursor = reached
            return


# By node, its changed aspects with the first revision of each.
_Touched = dict[int, dict[str, int]]


def _touched(snapshot: Snapshot, root: Node | None, low: int, high: int, after: int) -> Iterator[tuple[int, _Touched]]:
    """In parts, each with the revision that it reaches: the nodes whose first change comes later than `after`."""
    db = unfiltered(snapshot)

    def firsts(ids: set[int], since: int) -> list[tuple[int, dict[str, int]]]:
        found: _Touched = defaultdict(dict)
        for id_, aspect, revision in log.first_changes(db, ids, low, high):
            found[id_][aspect] = revision
        later = (entry for entry in found.items() if min(entry[1].values()) > since)
        return sorted(later, key=lambda entry: min(entry[1].values()))

    if root is not None and (below := nodes.ever_below(db, root.id, _SMALL_SUBTREE)) is not None:
        entries = firsts(below | {root.parent or 0} if root.kind == urns.COLUMN else below, after)
        for at in range(0, len(entries), _AT_ONCE):
            part = entries[at : at + _AT_ONCE]
            yield min(part[-1][1].values()), dict(part)
        return
    for at in range(after, high, _AT_ONCE):
        last = min(at + _AT_ONCE, high)
        yield last, dict(firsts({row[1] for row in log.touched(db, at + 1, last)}, at))


def _by_size(snapshot: Snapshot, touched: _Touched, low: int, high: int) -> Iterator[_Touched]:
    """In order, in parts whose values can be held together."""
    olds, news = (aspects.sizes(unfiltered(snapshot), touched, at) for at in (low, high))
    for ids in log.pages((id_, olds[id_] + news[id_]) for id_ in touched):
        yield {id_: touched[id_] for id_ in ids}


def _compared(
    snapshot: Snapshot, root: Node | None, touched: _Touched, first: int, second: int
) -> Iterator[tuple[int, Changed]]:
    db, ids = unfiltered(snapshot), snapshot.authorizer.visible_ids(touched)
    trees = [nodes.with_ancestors(db, nodes.by_ids(db, ids, at).values(), at) for at in (first, second)]
    column = root if root is not None and root.kind == urns.COLUMN else None
    if root is not None and column is None:
        chains = (
            (id_, [*nodes.ancestors_in(tree, tree[id_]), tree[id_]]) for tree in trees for id_ in ids & tree.keys()
        )
        ids = {id_ for id_, chain in chains if any(link.id == root.id for link in chain)}
    purged = {id_ for id_, horizon in purges.horizons(db).items() if horizon > min(first, second)}
    now = nodes.by_ids(db, ids)
    blank = {id_ for id_, node in now.items() if id_ in purged or (node.kind == urns.COLUMN and node.parent in purged)}
    names = {aspect for id_ in ids for aspect in touched[id_]}
    olds, news = (
        {one.node.id: one.aspects for one in snapshot.as_stored().load([now[id_] for id_ in ids - blank], names, at)}
        for at in (first, second)
    )
    trees = [snapshot.authorizer.visible_values(tree, first) for tree in trees]
    renames = _renames(snapshot, [id_ for id_ in ids if touched[id_].keys() & COLUMN_ARRAYS], first, second)
    tags = tag_differences(snapshot, [id_ for id_ in ids if TAG_PROPAGATION in touched[id_]], first, second)
    # A renamed column is compared with what it was under its old name.
    for former in snapshot.load(_formers(snapshot, ids - blank - trees[0].keys(), first, purged), names, first):
        olds.setdefault(former.node.parent or 0, {}).update(former.aspects)
    own_names = column_names(snapshot, column) if column else set()
    for id_ in (id_ for id_ in touched if id_ in ids):
        was, is_ = (id_ in tree and tree[id_].exists for tree in trees)
        if not (was or is_ or (id_ in tags and id_ in trees[1])):
            continue
        tree = trees[is_ or not was]
        node, path = tree[id_], [link.name for link in (*nodes.ancestors_in(tree, tree[id_]), tree[id_])]
        listed = _between(olds.get(id_, {}), news.get(id_, {}), renames.get(id_)) if is_ else []
        listed += tags.get(id_, ())
        outcome: Outcome = "changed" if was == is_ or node.kind == urns.COLUMN else "created" if is_ else "deleted"
        if outcome == "deleted" and id_ in trees[1] and trees[1][id_].state == State.ALIAS:
            outcome = "merged"
        if column is not None and id_ != column.id:
            node, path, listed = column, [*path, column.name], [one for one in listed if one.column in own_names]
        if listed or id_ in blank or outcome != "changed":
            changed = Changed(node.urn, node.kind, node.name, path, "purged" if id_ in blank else outcome, listed)
            yield min(touched[id_].values()), changed


def _formers(snapshot: Snapshot, ids: set[int], at: int, purged: set[int]) -> list[Node]:
    """The columns that have become these nodes, unless their values at a revision were purged."""
    db = unfiltered(snapshot)
    aliases = {node.id: node for node in nodes.aliases_of(db, ids) if node.kind == urns.COLUMN} if ids else {}
    return [aliases[id_] for id_, was in nodes.by_ids(db, aliases, at).items() if purged.isdisjoint((id_, was.parent))]


def _renames(snapshot: Snapshot, tables: list[int], first: int, second: int) -> dict[int, dict[str, str]]:
    spans = [(id_, min(first, second), max(first, second)) for id_ in tables]
    return {
        id_: paths if first < second else {new: old for old, new in paths.items()}
        for (id_, _, _), paths in former_names.renamed_columns(unfiltered(snapshot), spans).items()
    }


def _between(old: Mapping[str, Aspect], new: Mapping[str, Aspect], renames: dict[str, str] | None) -> list[Difference]:
    return [
        one for name in sorted({*old, *new}) for one in differences(name, _body(old, name), _body(new, name), renames)
    ]


def _body(held: Mapping[str, Aspect], name: str) -> bytes | None:
    return held[name].change.value if name in held else None
