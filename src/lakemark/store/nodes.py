"""Reading the tree. `nodes` holds today's rows, and `past_nodes` those that they replaced."""

from collections.abc import Collection, Iterable, Sequence
from operator import itemgetter
from typing import Any

import msgspec

from lakemark.model.records import Node, State
from lakemark.model.urns import column, split_column
from lakemark.store.database import Connection
from lakemark.store.tables import EXISTING_SQL, IS_TWIN_SQL, NODE_COLUMNS, PRESENT_SQL, prefixed

_NODES = list[Node]
_STATES = {state.value: state for state in State}
_SELECT = f"SELECT {NODE_COLUMNS} FROM nodes"
_COLUMN = "kind = 'schemaField'"
# Spelled as in the partial index on `kind`, which a query has to repeat to use it.
_NOT_COLUMN = "kind <> 'schemaField'"


def from_rows(rows: Sequence[Sequence[object]]) -> list[Node]:
    """From rows of `NODE_COLUMNS`."""
    return msgspec.convert(rows, _NODES)


def from_row(id_: int, urn: str, kind: str, state: int, *rest: Any) -> Node:
    """Quicker than `from_rows` for one or two."""
    return Node(id_, urn, kind, _STATES[state], *rest)


def _where(db: Connection, condition: str, *params: object) -> list[Node]:
    return from_rows(db.many(NODE_COLUMNS, f"nodes WHERE {condition}", *params))


def rows_of_urns(db: Connection, urns: Collection[str], at: int | None = None) -> dict[str, Node]:
    """Aliases come as themselves."""
    found = _where(db, "urn IN ?list", list(urns)) if urns else []
    if at is not None:
        sql = f"SELECT {NODE_COLUMNS} FROM past_nodes WHERE urn IN ?list AND since <= ? AND until > ?"
        found = [node for node in found if node.since <= at] + from_rows(db.rows(sql, list(urns), at, at))
    return {node.urn: node for node in found}


def by_urns(db: Connection, urns: Collection[str], at: int | None = None) -> dict[str, Node]:
    """By the URN asked for. An alias, or a column of one, gives the node that it stands for."""
    found = rows_of_urns(db, urns, at)
    if aliases := {urn: node.parent or 0 for urn, node in found.items() if node.state == State.ALIAS}:
        meant = by_ids(db, set(aliases.values()), at)
        found.update({urn: meant[id_] for urn, id_ in aliases.items()})
    if columns := {urn: parts for urn in urns if urn not in found and (parts := split_column(urn))}:
        owners = by_urns(db, {owner for owner, _ in columns.values()}, at)
        spelt = {urn: column(owners[owner].urn, path) for urn, (owner, path) in columns.items() if owner in owners}
        rows = by_urns(db, {own for urn, own in spelt.items() if own != urn}, at)
        found.update({urn: rows[own] for urn, own in spelt.items() if own in rows})
    return found


def by_urn(db: Connection, urn: str, at: int | None = None) -> Node | None:
    return by_urns(db, (urn,), at).get(urn)


def aliases_of(db: Connection, ids: Collection[int]) -> list[Node]:
    return _where(db, f"parent IN ?list AND segment IS NULL AND state = {State.ALIAS}", list(ids))


def at_segment(db: Connection, parent: int, segment: str) -> list[Node]:
    """A child, a column, or one of each."""
    return _where(db, "parent = ? AND segment = ?", parent, segment)


def children(db: Connection, parents: Collection[int], kinds: Collection[str], limit: int | None = None) -> list[Node]:
    """Those of some types that are neither deleted, nor aliases, nor twins."""
    # "|| ''" keeps the planner from starting at the index on `kind`.
    condition = f"parent IN ?list AND kind || '' IN ?list AND state IN {PRESENT_SQL} AND NOT {IS_TWIN_SQL}"
    if limit is not None:
        return from_rows(db.rows(f"{_SELECT} WHERE {condition} LIMIT ?", list(parents), list(kinds), limit))
    return _where(db, condition, list(parents), list(kinds))


def of_kind(db: Connection, kind: str, name: str | None = None) -> list[Node]:
    """All of a type that has few, such as tags, unless deleted."""
    named, params = ("", ()) if name is None else (" AND name = ?", (name,))
    return _where(db, f"kind = ? AND {_NOT_COLUMN} AND state IN {PRESENT_SQL}{named}", kind, *params)


def all_children(db: Connection, parent: int, at: int | None = None) -> list[Node]:
    """Columns too, and in any state."""
    found = _where(db, "parent = ?", parent)
    if at is not None:
        sql = f"SELECT {NODE_COLUMNS} FROM past_nodes WHERE parent = ? AND since <= ? AND until > ?"
        found = [node for node in found if node.since <= at] + from_rows(db.rows(sql, parent, at, at))
    return sorted((node for node in found if node.exists), key=lambda node: node.id)


def holding_assets(db: Connection, parents: Collection[int]) -> list[Node]:
    """The datasets among some nodes' children that have datasets or containers of their own."""
    holds = (
        f"SELECT 1 FROM nodes c WHERE c.parent = nodes.id AND c.state = {State.LIVE}"
        f" AND c.kind || '' IN ('dataset', 'container') AND NOT {IS_TWIN_SQL}"
    )
    condition = f"parent IN ?list AND kind || '' = 'dataset' AND state = {State.LIVE} AND EXISTS ({holds})"
    return _where(db, condition, list(parents))


def at_segments(db: Connection, places: Collection[tuple[int, str]]) -> dict[tuple[int, str], Node]:
    held = segment_holders(db, places) if places else {}
    found = by_ids(db, set(held.values()))
    return {place: found[id_] for place, id_ in held.items()}


def has_child(db: Connection, parent: int, kinds: Collection[str] | None = None) -> bool:
    only, params = ("", ()) if kinds is None else (" AND kind || '' IN ?list", (list(kinds),))
    sql = f"SELECT 1 FROM nodes WHERE parent = ? AND state IN {PRESENT_SQL} AND NOT {IS_TWIN_SQL}{only} LIMIT 1"
    return bool(db.rows(sql, parent, *params))


def by_ids(db: Connection, ids: Collection[int], at: int | None = None) -> dict[int, Node]:
    found = _where(db, "id IN ?list", list(ids)) if ids else []
    return {node.id: node for node in found} if at is None else _as_of(db, found, at)


def _as_of(db: Connection, current: list[Node], at: int) -> dict[int, Node]:
    nodes = {node.id: node for node in current if node.since <= at}
    if newer := [node.id for node in current if node.since > at]:
        sql = f"SELECT {NODE_COLUMNS} FROM past_nodes WHERE id IN ?list AND since <= ? AND until > ?"
        nodes.update({node.id: node for node in from_rows(db.rows(sql, newer, at, at))})
    return nodes


def with_ancestors(db: Connection, nodes: Iterable[Node], at: int | None = None) -> dict[int, Node]:
    """The nodes and everything above them, by id."""
    known = {node.id: node for node in nodes}
    wanted = {node.parent for node in known.values() if node.parent is not None} - known.keys()
    if wanted and at is None:
        rows = db.rows(
            "WITH RECURSIVE above(id) AS (SELECT id FROM nodes WHERE id IN ?list"
            " UNION SELECT n.parent FROM above a CROSS JOIN nodes n WHERE n.id = a.id AND n.parent IS NOT NULL)"
            f" SELECT {prefixed('n', NODE_COLUMNS)} FROM above a CROSS JOIN nodes n WHERE n.id = a.id",
            list(wanted),
        )
        return {node.id: node for node in from_rows(rows)} | known
    while wanted:
        level = by_ids(db, wanted, at)
        known.update(level)
        wanted = {node.parent for node in level.values() if node.parent is not None} - known.keys()
    return known


def ancestors_in(known: dict[int, Node], node: Node) -> list[Node]:
    """A node's ancestors out of `with_ancestors`, from the top down."""
    chain: list[Node] = []
    # The length check ends a cycle, which a revision in the middle of a commit can show.
    while node.parent in known and len(chain) < len(known):
        node = known[node.parent]
        chain.append(node)
    return chain[::-1]


def columns_of(db: Connection, owners: Collection[int]) -> list[Node]:
    """Columns in any state."""
    return _where(db, f"parent IN ?list AND {_COLUMN}", list(owners))


def live_column_ids(db: Connection, owners: Collection[int]) -> set[int]:
    source = f"nodes WHERE parent IN ?list AND {_COLUMN} AND state = {State.LIVE}"
    return {row[0] for row in db.many("id", source, list(owners))}


def child_ids(db: Connection, parents: Collection[int]) -> list[tuple[int, int]]:
    """(parent, child) for the children that are not columns, unless they were hard-deleted."""
    present = f"state NOT IN ({State.HARD_DELETED}, {State.ALIAS})"
    sql = f"SELECT parent, id FROM nodes WHERE parent IN ?list AND NOT {_COLUMN} AND {present}"
    return db.rows(sql, list(parents))


def subtree_ids(db: Connection, root: int) -> list[int]:
    """A node and all below it but the columns, each parent before its children."""
    ids, level = [root], [root]
    while level := [child for _, child in child_ids(db, level)]:
        ids += level
    return ids


def segment_holders(db: Connection, places: Collection[tuple[int, str]]) -> dict[tuple[int, str], int]:
    """Who has each (parent, segment). Columns have a name space of their own."""
    rows = db.rows(
        "SELECT n.parent, n.segment, n.id FROM ?pairs AS p CROSS JOIN nodes n"
        f" WHERE n.parent = p.id AND n.segment = p.text AND NOT n.{_COLUMN}",
        list(places),
    )
    return {(parent, segment): id_ for parent, segment, id_ in rows}


def replaced_between(db: Connection, first: int, last: int) -> list[tuple[int, bool]]:
    """The nodes whose row changed in a range of revisions, and whether each has another parent now."""
    rows = db.rows(
        "SELECT n.id, n.parent, p.parent FROM past_nodes p CROSS JOIN nodes n"
        " WHERE n.id = p.id AND p.until >= ? AND p.until <= ?",
        first,
        last,
    )
    return [(id_, parent != earlier) for id_, parent, earlier in rows]


def first_named_between(db: Connection, kinds: Collection[str], first: int, last: int) -> list[int]:
    """The undeclared nodes that a range of revisions made. The log has no change of their own."""
    where = f"kind IN ?list AND {_NOT_COLUMN} AND state = {State.UNDECLARED} AND since >= ? AND since <= ?"
    return db.column(f"SELECT id FROM nodes WHERE {where}", list(kinds), first, last)


def ids_after(db: Connection, id_: int, limit: int) -> list[int]:
    """A page of all nodes but the columns."""
    return db.column(f"SELECT id FROM nodes WHERE id > ? AND NOT {_COLUMN} ORDER BY id LIMIT ?", id_, limit)


def existing_of_kind(kind: str) -> str:
    """A condition whose one parameter is the type."""
    return f"kind = ? AND {_COLUMN if kind == 'schemaField' else _NOT_COLUMN} AND state IN {EXISTING_SQL}"


def urns_of_kind(db: Connection, kind: str, start: int, count: int) -> tuple[list[str], int]:
    """A page of the entities of a type, oldest first, and their number. Soft-deleted ones count."""
    where = f"FROM nodes WHERE {existing_of_kind(kind)}"
    page = db.column(f"SELECT urn {where} ORDER BY id LIMIT ? OFFSET ?", kind, count, start)
    return page, db.value(f"SELECT count(*) {where}", kind)


def owners_of_columns(db: Connection, ids: Collection[int]) -> list[tuple[int, int]]:
    """(column, its table) for those of the nodes that are columns."""
    sql = f"SELECT id, parent FROM nodes WHERE id IN ?list AND {_COLUMN} AND parent IS NOT NULL"
    return db.rows(f"{sql} AND state <> {State.ALIAS}", list(ids))


def page_of_children(db: Connection, parent: int, after: tuple[str, int], limit: int, at: int | None) -> list[Node]:
    """Those that have a segment and are neither deleted nor twins, by segment and id."""
    where = f"parent = ? AND segment >= ? AND (segment > ? OR id > ?) AND state IN {PRESENT_SQL} AND NOT {IS_TWIN_SQL}"
    params = (parent, after[0], *after)
    order = f" ORDER BY segment, id LIMIT {limit}"
    if at is None:
        return from_rows(db.rows(f"{_SELECT} WHERE {where}{order}", *params))
    rows = db.rows(f"{_SELECT} WHERE {where} AND since <= ?{order}", *params, at)
    past = f"SELECT {NODE_COLUMNS} FROM past_nodes WHERE {where} AND since <= ? AND until > ?{order}"
    rows += db.rows(past, *params, at, at)
    return sorted(from_rows(rows), key=lambda node: (node.segment, node.id))[:limit]


def outline_of_children(db: Connection, parents: Collection[int], at: int | None) -> list[tuple[int, int, str, int]]:
    """(id, parent, kind, state) for all that `page_of_children` would list, in its order. Cheaper than whole rows."""
    columns = "id, parent, kind, state, segment"
    where = f"parent IN ?list AND segment IS NOT NULL AND state IN {PRESENT_SQL} AND NOT {IS_TWIN_SQL}"
    if at is None:
        rows = db.rows(f"SELECT {columns} FROM nodes WHERE {where}", list(parents))
    else:
        where += " AND since <= ?"
        rows = db.rows(f"SELECT {columns} FROM nodes WHERE {where}", list(parents), at)
        rows += db.rows(f"SELECT {columns} FROM past_nodes WHERE {where} AND until > ?", list(parents), at, at)
    rows.sort(key=itemgetter(4, 0))
    return [(id_, parent, kind, state) for id_, parent, kind, state, _ in rows]


def ever_below(db: Connection, root: int, most: int) -> set[int] | None:
    """A node with all that is or was below it; None if that is more than `most`."""
    found, level = {root}, {root}
    while level:
        sql = " UNION ALL ".join(f"SELECT id FROM {table} WHERE parent IN ?list" for table in ("nodes", "past_nodes"))
        ids = db.column(f"{sql} LIMIT ?", list(level), list(level), most)
        level = set(ids) - found
        found |= level
        if len(ids) == most or len(found) > most:
            return None
    return found
