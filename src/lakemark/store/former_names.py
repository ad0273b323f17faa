"""What the tree's past says of renames and merges, which the log shows only as one thing going and another coming."""

from collections import defaultdict
from collections.abc import Callable, Collection

from lakemark.model import urns
from lakemark.model.records import Change, Node, State, Transition
from lakemark.store import log, nodes
from lakemark.store.database import Connection

# A table's id, and the revisions between which to look: after the first, up to the second.
Span = tuple[int, int, int]


def renamed_columns(db: Connection, spans: Collection[Span]) -> dict[Span, dict[str, str]]:
    """The old path of each column that was renamed, with its path at the end of the span."""
    if not spans:
        return {}
    where = "parent IN ?list AND until > ? AND until <= ? AND kind = 'schemaField'"
    tables, lows, highs = zip(*spans, strict=True)
    ended = defaultdict(list)
    for table, *row in db.many(
        "parent, id, urn, until", f"past_nodes WHERE {where}", [*{*tables}], min(lows), max(highs)
    ):
        ended[table].append(row)
    found: dict[Span, dict[str, str]] = defaultdict(dict)
    for span in spans:
        table, low, high = span
        olds = [(id_, urn) for id_, urn, until in ended[table] if low < until <= high]
        rows = nodes.by_ids(db, {id_ for id_, _ in olds}, high)
        meant = {id_: row.parent or 0 if row.state == State.ALIAS else id_ for id_, row in rows.items()}
        rows |= nodes.by_ids(db, set(meant.values()) - rows.keys(), high)
        for id_, urn in olds:
            new = rows.get(meant.get(id_, 0))
            if new and new.parent == table and new.urn != urn:
                found[span][_path(urn)] = _path(new.urn)
    return dict(found)


def note_successors(db: Connection, found: list[Transition], by_ids: Callable[[set[int]], dict[int, Node]]) -> None:
    """Mark the deletions that were only part of a rename or a merge. `by_ids` gives the nodes that may be named."""
    ids = _successors(db, [one.change for one in found if one.change.value is None])
    named = by_ids(set(ids.values()))
    for one in found:
        if successor := named.get(ids.get(one.change.revision, 0)):
            one.successor = successor.urn


def _successors(db: Connection, deletions: Collection[Change]) -> dict[int, int]:
    """By revision, the node that carried on."""
    now = nodes.by_ids(db, {change.node for change in deletions})
    past = defaultdict(list)
    for id_, *row in (
        db.many("id, urn, state, parent, since, until", "past_nodes WHERE id IN ?list", [*now]) if now else ()
    ):
        past[id_].append(row)
    found = {}
    for change in deletions:
        node, revision = now[change.node], change.revision
        if node.state == State.ALIAS and node.since <= revision:
            found[revision] = node.parent or 0
        for urn, state, parent, since, until in past[node.id]:
            if state == State.ALIAS and since <= revision < until:
                found[revision] = parent
            # A column that keeps its row gets its new URN right after the commit that empties it.
            elif urn == change.urn != node.urn and until > revision and log.time_of(db, until - 1) == change.time:
                found[revision] = node.id
    return found


def past_names(db: Connection, ids: Collection[int]) -> set[str]:
    return set(db.column("SELECT name FROM past_nodes WHERE id IN ?list", list(ids)))


def _path(column: str) -> str:
    parts = urns.split_column(column)
    return urns.unescape(parts[1]) if parts else ""


def first_revision(db: Connection, node: Node) -> int:
    return min([node.since, *db.column("SELECT since FROM past_nodes WHERE id = ?", node.id)])
