"""Reading where lineage carries tags. `flows` holds today's (node, tag) pairs, and `past_flows` those that ended."""

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from lakemark.model import urns
from lakemark.model.records import EdgeKind, Node
from lakemark.store import graph, nodes
from lakemark.store.database import Connection

# (node, tag).
Pair = tuple[int, int]
# A transformation is often the SQL itself, where a column can be called "mask".
_MASKING = re.compile(r"\bMASKING\b|^\s*(?i:mask|masked|masking)\s*$")


class LineageStep(NamedTuple):
    """A lineage edge, whichever end states it."""

    upstream: int
    downstream: int
    origin: int
    transformation: str | None

    @property
    def ends(self) -> tuple[int, int]:
        return self.upstream, self.downstream

    @property
    def nodes(self) -> tuple[int, int, int]:
        """The edge counts only while all of these do."""
        return self.upstream, self.downstream, self.origin

    @property
    def masks(self) -> bool:
        return masks(self.transformation)


def masks(transformation: str | None) -> bool:
    return bool(transformation and _MASKING.search(transformation))


def _held(db: Connection, columns: str, table: str, where: str, at: int | None, *params: Any) -> list[Sequence[Any]]:
    if at is None:
        return list(db.many(columns, f"{table} WHERE {where}", *params))
    return [
        *db.many(columns, f"{table} WHERE {where} AND since <= ?", *params, at),
        *db.many(columns, f"past_{table} WHERE {where} AND since <= ? AND until > ?", *params, at, at),
    ]


def lineage_edges(db: Connection, ids: Collection[int], into: bool, at: int | None = None) -> list[LineageStep]:
    """Those that lead into the nodes, or out of them, whatever the state of their ends."""
    found: list[LineageStep] = []
    for up, down, role in (
        (("target", "source", EdgeKind.FROM_TARGET), ("source", "target", EdgeKind.TO_TARGET)) if ids else ()
    ):
        where = f"{down if into else up} IN ?list AND role = {role.value}"
        found += map(LineageStep._make, _held(db, f"{up}, {down}, origin, note", "edges", where, at, list(ids)))
    return found


def indirect_edges(db: Connection, columns: Collection[int], at: int | None = None) -> list[LineageStep]:
    """From columns to the tables that are joined, filtered or grouped by them. They carry no tags."""
    where = f"target IN ?list AND role = {EdgeKind.INDIRECT}"
    rows = _held(db, "target, source, origin, note", "edges", where, at, list(columns)) if columns else ()
    return list(map(LineageStep._make, rows))


def stated_by(db: Connection, origins: Collection[int]) -> set[int]:
    """The downstream ends of the lineage that some entities state."""
    end = f"CASE role WHEN {EdgeKind.FROM_TARGET} THEN source ELSE target END"
    where = f"origin IN ?list AND role + 0 IN ({EdgeKind.FROM_TARGET}, {EdgeKind.TO_TARGET})"
    return {row[0] for row in db.many(end, f"edges WHERE {where}", list(origins))} if origins else set()


def shown_nodes(db: Connection, ids: Collection[int], at: int | None = None) -> dict[int, Node]:
    """A column also needs its table to show."""
    found = {id_: node for id_, node in nodes.by_ids(db, ids, at).items() if node.is_present}
    owners = {node.parent for node in found.values() if node.kind == urns.COLUMN and node.parent}
    shown = {id_ for id_, node in nodes.by_ids(db, owners, at).items() if node.is_present}
    return {id_: n for id_, n in found.items() if n.kind != urns.COLUMN or not n.parent or n.parent in shown}


def blocks(db: Connection, downstream: Collection[int], at: int | None = None) -> set[tuple[int, int]]:
    """(upstream, downstream) for the blocked edges into some nodes."""
    where = f"source IN ?list AND role = {EdgeKind.BLOCK}"
    rows = _held(db, "target, source", "edges", where, at, list(downstream)) if downstream else ()
    return {(up, down) for up, down in rows}


def open_edges(db: Connection, ids: Collection[int], into: bool, at: int | None = None) -> set[tuple[int, int]]:
    """(upstream, downstream) for the edges that carry tags: between two columns, or two things that are not."""
    edges = [edge for edge in lineage_edges(db, ids, into, at) if not edge.masks]
    shown = shown_nodes(db, {id_ for edge in edges for id_ in edge.nodes}, at)
    pairs = {
        (up, down)
        for up, down, origin, _ in edges
        if up in shown and down in shown and origin in shown
        if (shown[up].kind == urns.COLUMN) == (shown[down].kind == urns.COLUMN)
    }
    return pairs - blocks(db, {down for _, down in pairs}, at)


def flowing_tags(db: Connection) -> set[int]:
    return set(db.column("SELECT tag FROM flowing_tags"))


def reached(db: Connection, ids: Collection[int], at: int | None = None) -> set[Pair]:
    """The tags that lineage has carried to some nodes."""
    return (
        {(node, tag) for node, tag in _held(db, "node, tag", "flows", "node IN ?list", at, list(ids))} if ids else set()
    )


def only_reached(db: Connection, ids: Collection[int]) -> set[Pair]:
    """The same, without those that are attached there too. Each change to these is in the log."""
    pairs = reached(db, ids) if flowing_tags(db) else set()
    return pairs - sources(db, {node for node, _ in pairs}, {tag for _, tag in pairs})


def reached_above_columns(db: Connection, tags: Collection[int]) -> set[int]:
    """The nodes, other than columns, to which lineage has carried one of the tags."""
    where = "tag IN ?list AND (SELECT kind FROM nodes WHERE id = flows.node) <> 'schemaField'"
    return {row[0] for row in db.many("node", f"flows WHERE {where}", list(tags))} if tags else set()


def reached_columns(db: Connection, tables: Collection[int]) -> set[int]:
    """Those of some tables' columns to which lineage has carried any tag."""
    where = "parent IN ?list AND kind || '' = 'schemaField' AND EXISTS (SELECT 1 FROM flows WHERE node = nodes.id)"
    return {row[0] for row in db.many("id", f"nodes WHERE {where}", list(tables))}


def sources(db: Connection, ids: Collection[int], tags: Collection[int], at: int | None = None) -> set[Pair]:
    """Which of the tags the nodes carry directly."""
    where = f"source IN ?list AND role = {EdgeKind.TAG}"
    rows = _held(db, "source, target", "edges", where, at, list(ids)) if ids else ()
    return {(node, tag) for node, tag in rows if tag in tags}


def holders(db: Connection, tags: Collection[int]) -> set[int]:
    """What carries one of the tags directly, in any state."""
    source = f"edges WHERE target IN ?list AND role = {EdgeKind.TAG}"
    return {row[0] for row in db.many("source", source, list(tags))} if tags else set()


def of_tags(db: Connection, tags: Collection[int]) -> set[Pair]:
    return (
        {(node, tag) for node, tag in db.many("node, tag", "flows WHERE tag IN ?list", list(tags))} if tags else set()
    )


def path_to(db: Connection, node: int, tag: int, at: int | None = None) -> list[int]:
    """A shortest way by which a tag has come: from where it is attached, to the last node before this one."""
    onward, level = {node: node}, [node]
    while level:
        steps = {up: down for up, down in sorted(open_edges(db, level, True, at), reverse=True) if up not in onward}
        onward.update(steps)
        if found := sources(db, steps, [tag], at):
            path = [min(found)[0]]
            while onward[path[-1]] != node:
                path.append(onward[path[-1]])
            return path
        level = [id_ for id_, one in reached(db, steps, at) if one == tag]
    return []


def has_tags(db: Connection, table: int) -> bool:
    """Whether a table or one of its columns has a tag of its own, or one that lineage brought."""
    ids = [table, *nodes.live_column_ids(db, [table])]
    return bool(graph.attachments(db, ids) or reached(db, ids))
