"""Reading edges: lineage, relationships and tag attachments."""

from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import Any, NamedTuple, cast

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from lakemark.model.records import EXISTING, PRESENT, Edge, EdgeKind, Lineage, LineageEdge, LineageNode, Node
from lakemark.model.twins import AS_STATED, SET_APART
from lakemark.store import nodes
from lakemark.store.database import Connection, Row
from lakemark.store.tables import (
    EDGE_COLUMNS,
    IS_COPY_SQL,
    NODE_COLUMNS,
    PRESENT_SQL,
    TWIN_SEGMENTS_SQL,
    EdgeRow,
    prefixed,
    states_sql,
)

# Those of some nodes that a caller may see.
Visible = Callable[[Collection[int]], set[int]]
_EDGES_AT_ONCE = 5000


def _shown(alias: str, states: str = PRESENT_SQL) -> str:
    """SQL for "this node shows". A column also needs its table to."""
    return (
        f"{alias}.state IN {states} AND ({alias}.kind <> 'schemaField' OR {alias}.parent IS NULL"
        f" OR (SELECT state FROM nodes WHERE id = {alias}.parent) IN {states})"
    )


def _sides(upstream: bool) -> Iterator[tuple[str, str, int]]:
    """(near end, far end, role) for the two ways in which an edge can lead up or down."""
    yield "source", "target", (EdgeKind.FROM_TARGET if upstream else EdgeKind.TO_TARGET).value
    yield "target", "source", (EdgeKind.TO_TARGET if upstream else EdgeKind.FROM_TARGET).value


def _has_role(role: int, as_stated: bool) -> str:
    """SQL for a lineage edge: either as it was stated, or between the wholes of any twins that it names."""
    return f"e.role IN ({role}, {SET_APART[EdgeKind(role)]}) AND NOT {IS_COPY_SQL}" if as_stated else f"e.role = {role}"


@cache
def _step_sql(upstream: bool, as_stated: bool) -> str:
    # An edge counts only while the entity that states it shows: a deleted job takes its column edges along.
    return " UNION ALL ".join(
        f"SELECT e.{near} AS near, n.id, n.urn, n.kind, n.name, e.origin FROM edges e CROSS JOIN nodes n"
        f" WHERE n.id = e.{far} AND e.{near} IN ?list AND {_has_role(role, as_stated)} AND {_shown('n')}"
        f" AND (e.origin = e.source OR (SELECT state FROM nodes WHERE id = e.origin) IN {PRESENT_SQL})"
        for near, far, role in _sides(upstream)
    )


def _step_at(db: Connection, frontier: list[int], upstream: bool, at: int, as_stated: bool) -> list[Row]:
    found: list[Row] = []
    for near, far, role in _sides(upstream):
        select = (
            f"SELECT {near}, {far}, origin, source FROM {{}} e WHERE {near} IN ?list"
            f" AND {_has_role(role, as_stated)} AND since <= ?"
        )
        found += db.rows(select.format("edges"), frontier, at)
        found += db.rows(select.format("past_edges") + " AND until > ?", frontier, at, at)
    known = nodes.by_ids(db, {id_ for row in found for id_ in row[1:]}, at)
    known.update(nodes.by_ids(db, {n.parent for n in known.values() if n.kind == "schemaField" and n.parent}, at))

    def shows(node: Node | None) -> bool:
        if node is None or not node.is_present:
            return False
        return node.kind != "schemaField" or node.parent is None or shows(known.get(node.parent))

    return [
        (near, far, known[far].urn, known[far].kind, known[far].name, origin)
        for near, far, origin, source in found
        if shows(known.get(far)) and (origin == source or shows(known.get(origin)))
    ]


def lineage(
    db: Connection,
    start: Node,
    upstream: bool,
    depth: int | None,
    limit: int,
    at: int | None,
    visible: Visible | None = None,
    as_stated: bool = False,
) -> Lineage:
    """Breadth first, one statement to a level. A node's depth is that of its shortest path."""
    urns = {start.id: start.urn}
    result = Lineage([], [], truncated=False)
    frontier, level = [start.id], 0
    while frontier and level != depth:
        level += 1
        if at is None:
            step = f"({_step_sql(upstream, as_stated)}) AS step"
            rows = db.many("near, id, urn, kind, name, origin", step, frontier, frontier)
        else:
            rows = _step_at(db, frontier, upstream, at, as_stated)
        if visible is not None:
            named = {row[1] for row in rows} | {row[5] for row in rows}
            if len(shown := visible(named)) < len(named):
                rows = [row for row in rows if row[1] in shown and row[5] in shown]
        frontier, last_near, last_far = [], 0, 0
        for near, far, urn, kind, name, _ in sorted(cast(list[Row], rows)):
            # Several aspects or entries can state one edge.
            if far == last_far and near == last_near:
                continue
            last_near, last_far = near, far
            if far not in urns:
                if len(result.nodes) == limit:
                    result.truncated = True
                    continue
                urns[far] = urn
                frontier.append(far)
                result.nodes.append(LineageNode(urn, level, kind, name))
            result.edges.append(LineageEdge(urn, urns[near]) if upstream else LineageEdge(urns[near], urn))
    return result


class EdgeQuery(Struct):
    """Edges, as they were stated, that meet every condition given. None means any."""

    sources: list[int] | None = None
    targets: list[int] | None = None
    # Lineage edges whose downstream end is among the first, or whose upstream end is among the second.
    lineage_of: tuple[list[int], list[int]] | None = None
    only_lineage: bool = False
    relationships: Collection[str] = ()
    source_kinds: Collection[str] = ()
    target_kinds: Collection[str] = ()
    include_removed: bool = False


def _edges_where(query: EdgeQuery) -> tuple[str, list[Any]]:
    states = states_sql(*PRESENT, *EXISTING) if query.include_removed else PRESENT_SQL
    where = [
        "s.id = e.source",
        "t.id = e.target",
        "o.id = e.origin",
        f"e.role <> {EdgeKind.CONFIDENTIAL}",
        f"NOT {IS_COPY_SQL}",
        *(_shown(alias, states) for alias in "sto"),
    ]
    params: list[Any] = []
    lists = {
        "e.source": query.sources,
        "e.target": query.targets,
        "e.relationship": list(query.relationships) or None,
        "s.kind": list(query.source_kinds) or None,
        "t.kind": list(query.target_kinds) or None,
    }
    for column, values in lists.items():
        if values is not None:
            where.append(f"{column} IN ?list")
            params.append(values)
    if query.only_lineage:
        where.append(f"({_has_role(EdgeKind.FROM_TARGET, True)} OR {_has_role(EdgeKind.TO_TARGET, True)})")
    if query.lineage_of is not None:
        sides = [
            (near, role, ids)
            for up, ids in zip((True, False), query.lineage_of, strict=True)
            for near, _, role in _sides(up)
        ]
        either = " OR ".join(f"(e.{near} IN ?list AND {_has_role(role, True)})" for near, role, _ in sides)
        where.append(f"({either})")
        params += [ids for _, _, ids in sides]
    # Several aspects or entries can state one edge; the row with the lowest id stands for them all.
    where.append(
        "NOT EXISTS (SELECT 1 FROM edges d CROSS JOIN nodes p WHERE d.source = e.source AND d.role = e.role"
        " AND d.target = e.target AND d.relationship = e.relationship AND d.id < e.id AND p.id = d.origin"
        f" AND p.state IN {states})"
    )
    return (
        f"FROM edges e CROSS JOIN nodes s CROSS JOIN nodes t CROSS JOIN nodes o WHERE {' AND '.join(where)}",
        params,
    )


def edges(db: Connection, query: EdgeQuery, limit: int, after: int = 0, skip: int = 0) -> list[Edge]:
    return [edge for edge, _ in _found_edges(db, query, limit, after, skip)]


def visible_edges(db: Connection, query: EdgeQuery, visible: Visible, after: int = 0) -> Iterator[Edge]:
    """Those whose ends are visible, and the entity that states them too."""
    while found := _found_edges(db, query, _EDGES_AT_ONCE, after, 0):
        shown = visible({id_ for _, ids in found for id_ in ids if id_ is not None})
        for edge, ids in found:
            if shown.issuperset((ids.source, ids.target, ids.origin)):
                yield edge if ids.via in shown else replace(edge, via=None)
            after = edge.id


class _EdgeNodes(NamedTuple):
    source: int
    target: int
    origin: int
    via: int | None


def _found_edges(db: Connection, query: EdgeQuery, limit: int, after: int, skip: int) -> list[tuple[Edge, _EdgeNodes]]:
    where, params = _edges_where(query)
    # With an end to look up, "+ 0" keeps the planner from walking all edges in id order instead.
    anchored = any(ends is not None for ends in (query.sources, query.targets, query.lineage_of))
    order = "e.id + 0" if anchored else "e.id"
    rows = db.rows(
        "SELECT e.id, s.urn, e.relationship, t.urn, e.role, (SELECT urn FROM nodes WHERE id = e.via),"
        f" e.source, e.target, e.origin, e.via {where} AND {order} > ? ORDER BY {order} LIMIT ? OFFSET ?",
        *params,
        after,
        limit,
        skip,
    )
    return [
        (Edge(id_, source, relationship, target, AS_STATED.get(kind) or EdgeKind(kind), via), _EdgeNodes(*ids))
        for id_, source, relationship, target, kind, via, *ids in rows
    ]


def rows_where(db: Connection, condition: str, *params: Any) -> list[EdgeRow]:
    return msgspec.convert(db.many(EDGE_COLUMNS, f"edges WHERE {condition}", *params), list[EdgeRow])


def count_edges(db: Connection, query: EdgeQuery) -> int:
    where, params = _edges_where(query)
    total: int = db.value(f"SELECT count(*) {where}", *params)
    return total


def referrers(db: Connection, target: int) -> list[tuple[str, str, str]]:
    """(URN, aspect, relationship) for each aspect that names a node."""
    return db.rows(
        "SELECT o.urn, e.aspect, min(e.relationship) FROM edges e JOIN nodes o ON o.id = e.origin"
        f" WHERE e.target = ? AND NOT {IS_COPY_SQL} GROUP BY o.urn, e.aspect ORDER BY o.urn, e.aspect",
        target,
    )


class Attachment(NamedTuple):
    holder: int
    tag: int
    # The attribution source; None for ingestion.
    source: str | None
    # Whether it is a twin that carries it.
    is_copy: bool


def attachments(db: Connection, holders: Collection[int], at: int | None = None) -> list[Attachment]:
    """The tags that nodes carry directly, in the order in which they got them."""
    columns = f"source, target, note, {IS_COPY_SQL}, since, id"
    select = f"SELECT {columns} FROM {{}} e WHERE source IN ?list AND role = {EdgeKind.TAG}"
    rows = db.rows(select.format("edges"), list(holders))
    if at is not None:
        rows += db.rows(select.format("past_edges") + " AND until > ?", list(holders), at)
    return [Attachment(*row[:4]) for row in sorted(rows, key=lambda row: row[4:]) if at is None or row[4] <= at]


_CHAIN = (
    "(WITH RECURSIVE chain(id, parent, depth) AS (SELECT id, parent, 0 FROM nodes WHERE urn = ?"
    " UNION ALL SELECT n.id, n.parent, c.depth + 1 FROM chain c CROSS JOIN nodes n WHERE n.id = c.parent)"
    " SELECT id, depth FROM chain) AS c"
)
# Whether the tags that are attached to a node of the chain may not be all that it gives.
_HAS_MORE = f"(coalesce(h.segment, '') IN {TWIN_SEGMENTS_SQL} OR EXISTS (SELECT 1 FROM flows WHERE node = c.id))"
_CHAIN_TAGS = (
    f"c.depth, e.since, e.id, {_HAS_MORE}, {prefixed('h', NODE_COLUMNS)}, {prefixed('t', NODE_COLUMNS)}",
    f"{_CHAIN} LEFT JOIN edges e ON e.source = c.id AND e.role = {EdgeKind.TAG}"
    " LEFT JOIN nodes t ON t.id = e.target LEFT JOIN nodes h ON h.id = c.id"
    f" WHERE c.depth = 0 OR e.id IS NOT NULL OR {_HAS_MORE}",
)


def chain_tags(db: Connection, urn: str) -> tuple[Node, list[tuple[Node, Node]]] | None:
    """In one statement: a node, and (holder, tag) for what is attached to it and above it, nearest first.

    None if the URN has no row, if lineage has carried a tag to the chain, or if that has a twin in it.
    """
    rows = sorted(cast(list[Row], db.many(*_CHAIN_TAGS, urn)))
    if not rows or any(row[3] for row in rows):
        return None
    tagged = [(nodes.from_row(*row[4:12]), nodes.from_row(*row[12:])) for row in rows if row[2] is not None]
    return nodes.from_row(*rows[0][4:12]), tagged


def stated_in(db: Connection, aspects: list[str], relationship: str, targets: Collection[int]) -> list[tuple[int, int]]:
    """(target, source) for the edges of a relationship that some aspects state."""
    sql = "SELECT target, source FROM edges WHERE target IN ?list AND relationship = ? AND aspect IN ?list"
    return db.rows(sql, list(targets), relationship, aspects)


def sources_of(db: Connection, target: int, kind: EdgeKind) -> list[int]:
    """The nodes that show, and have an edge to this one."""
    rows = db.many(
        "s.id",
        f"edges e CROSS JOIN nodes s WHERE e.target = ? AND e.role = ? AND s.id = e.source AND {_shown('s')}",
        target,
        kind.value,
    )
    return sorted({row[0] for row in rows})


def named_by_edges(db: Connection, ids: Collection[int]) -> list[int]:
    sql = "SELECT n.id FROM nodes n WHERE n.id IN ?list AND EXISTS (SELECT 1 FROM edges WHERE target = n.id)"
    return db.column(sql, list(ids)) if ids else []


def naming(db: Connection, target: int) -> list[int]:
    """The sources of the edges to a node."""
    return db.column("SELECT source FROM edges WHERE target = ?", target)


def mentions(db: Connection, ids: Collection[int]) -> list[tuple[int, str]]:
    """(node, aspect) for each aspect that states an edge from or to one of the nodes."""
    sql = " UNION ".join(f"SELECT origin, aspect FROM edges WHERE {end} IN ?list" for end in ("source", "target"))
    return db.rows(sql, list(ids), list(ids))


def tagged_above_columns(db: Connection, tags: Collection[int]) -> list[int]:
    """The nodes, other than columns, that carry one of the tags directly."""
    return db.column(
        "SELECT DISTINCT e.source FROM edges e WHERE e.target IN ?list AND e.source = e.origin"
        f" AND e.role = {EdgeKind.TAG} AND (SELECT kind FROM nodes WHERE id = e.source) <> 'schemaField'",
        list(tags),
    )


def tag_holders(db: Connection, tags: Collection[int]) -> list[tuple[int, int]]:
    """(node, tag) for what carries one of the tags, directly or on a twin."""
    return db.rows(f"SELECT source, target FROM edges WHERE target IN ?list AND role = {EdgeKind.TAG}", list(tags))


def tagged_by_twins(db: Connection, tags: Collection[int]) -> list[int]:
    """The nodes that have one of the tags because a twin of theirs carries it."""
    sql = f"SELECT DISTINCT e.source FROM edges e WHERE e.target IN ?list AND e.role = {EdgeKind.TAG} AND {IS_COPY_SQL}"
    return db.column(sql, list(tags))


def count_dependents(db: Connection, ids: Collection[int], most: int) -> list[tuple[int, int]]:
    """(node, how many are directly downstream of it). Counting stops at about `most`, so a hub costs no more."""
    counts = " + ".join(
        f"(SELECT count(*) FROM (SELECT DISTINCT {down} FROM edges WHERE {up} = n.id AND role = {role} LIMIT {most}) d)"
        for up, down, role in (("target", "source", EdgeKind.FROM_TARGET), ("source", "target", EdgeKind.TO_TARGET))
    )
    return db.rows(f"SELECT n.id, {counts} FROM nodes n WHERE n.id IN ?list", list(ids))


def between(db: Connection, ids: Collection[int], relationship: str) -> list[tuple[int, int]]:
    """(source, target) for the edges that join two of the nodes."""
    sql = f"SELECT source, target FROM edges WHERE source IN ?list AND role = {EdgeKind.PLAIN} AND relationship = ?"
    return [(one, other) for one, other in db.rows(sql, list(ids), relationship) if other in ids and other != one]
