"""All that depends on a table or a column, through column lineage, indirect use and lineage that names no columns."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import urns
from lakemark.model.lineage import UNTRACED
from lakemark.model.records import Node
from lakemark.store import nodes, tag_propagation
from lakemark.store.tag_propagation import LineageStep


class Reach(NamedTuple):
    depth: int
    # False if every way to it passes something that does not say which columns it reads.
    is_certain: bool
    # Whether it is only joined, filtered or grouped by what comes before it.
    is_indirect: bool = False


class _Step(NamedTuple):
    to: int
    is_certain: bool
    is_indirect: bool = False


class Dependents:
    """Deleted and hidden entities end a path. What has been read serves every further start."""

    def __init__(self, snapshot: Snapshot, starts: Collection[Node], at: int | None) -> None:
        self._snapshot, self._db, self._at = snapshot, unfiltered(snapshot), at
        self.nodes = {node.id: node for node in starts}
        self._steps: dict[int, list[_Step]] = {}
        # By table, what reads it without saying which columns.
        self._vague: dict[int, list[_Step]] = {}
        self._read(self.nodes)

    def of(self, start: Node, limit: int) -> tuple[dict[int, Reach], bool]:
        """By id, the certain ones first and each kind by depth, and whether there are more than the limit."""
        found = {start.id: Reach(0, True)}
        for is_certain in (True, False):
            level, depth = [start.id], 0
            by_depth = defaultdict[int, list[int]](list)
            for id_, reach in found.items():
                by_depth[reach.depth].append(id_)
            while level:
                self._read(level)
                depth, steps = depth + 1, sorted(step for id_ in level for step in self._steps[id_])
                level = by_depth[depth]
                for step in steps:
                    if step.to not in found and (step.is_certain or not is_certain):
                        if len(found) > limit:
                            return _without(found, start), True
                        found[step.to] = Reach(depth, is_certain, step.is_indirect)
                        level.append(step.to)
        return _without(found, start), False

    def _read(self, ids: Collection[int]) -> None:
        if not (missing := [id_ for id_ in ids if id_ not in self._steps]):
            return
        columns = {id_: self.nodes[id_].parent or 0 for id_ in missing if self.nodes[id_].kind == urns.COLUMN}
        self._read_vague(set(columns.values()) - self._vague.keys())
        self._steps |= {id_: list(self._vague[columns[id_]]) if id_ in columns else [] for id_ in missing}
        for edge in self._shown(tag_propagation.lineage_edges(self._db, missing, False, self._at)):
            self._steps[edge.upstream].append(_Step(edge.downstream, edge.transformation != UNTRACED))
        for edge in self._shown(tag_propagation.indirect_edges(self._db, columns, self._at)):
            self._steps[edge.upstream].append(_Step(edge.downstream, True, True))

    def _read_vague(self, tables: set[int]) -> None:
        db, at = self._db, self._at
        readers: dict[int, set[int]] = {id_: set() for id_ in tables}
        for edge in self._shown(tag_propagation.lineage_edges(db, tables, False, at)):
            readers[edge.upstream].add(edge.downstream)
        read = [id_ for id_, found in readers.items() if found]
        table_of = {column.id: column.parent or 0 for column in nodes.columns_of(db, read)} if read else {}
        fine = [
            *tag_propagation.lineage_edges(db, table_of, False, at),
            *tag_propagation.indirect_edges(db, table_of, at),
        ]
        ends, exact = nodes.by_ids(db, {edge.downstream for edge in fine}, at), defaultdict[int, set[int]](set)
        for edge in fine:
            exact[table_of[edge.upstream]] |= {edge.origin, _table_id(ends[edge.downstream])}
        jobs = {id_ for table in read for id_ in readers[table] & exact[table] if self.nodes[id_].kind == "dataJob"}
        unexplained = self._unexplained(jobs)
        for table in read:
            behind = {output for job in readers[table] & exact[table] & jobs for output in unexplained[job]}
            readers[table] = (readers[table] | behind) - exact[table] - {table}
        self._vague |= {id_: [_Step(reader, False) for reader in found] for id_, found in readers.items()}

    def _unexplained(self, jobs: set[int]) -> dict[int, set[int]]:
        """By job, the outputs for which it states no column lineage."""
        db, at, found = self._db, self._at, defaultdict[int, set[int]](set)
        for edge in self._shown(tag_propagation.lineage_edges(db, jobs, False, at)) if jobs else ():
            found[edge.upstream].add(edge.downstream)
        outputs = {id_ for some in found.values() if len(some) > 1 for id_ in some}
        table_of = {column.id: column.parent or 0 for column in nodes.columns_of(db, outputs)} if outputs else {}
        for edge in tag_propagation.lineage_edges(db, table_of, True, at):
            found[edge.origin].discard(table_of[edge.downstream])
        return defaultdict(set, {job: some & outputs for job, some in found.items()})

    def _shown(self, edges: list[LineageStep]) -> list[LineageStep]:
        named = {id_ for edge in edges for id_ in (edge.downstream, edge.origin)}
        shown = tag_propagation.shown_nodes(self._db, named, self._at)
        visible = {node.id: node for node in self._snapshot.authorizer.visible(shown.values(), self._at)}
        self.nodes |= visible
        return [edge for edge in edges if edge.downstream in visible and edge.origin in visible]


def _table_id(node: Node) -> int:
    return node.parent or 0 if node.kind == urns.COLUMN else node.id


def _without(found: dict[int, Reach], start: Node) -> dict[int, Reach]:
    return {id_: reach for id_, reach in found.items() if id_ != start.id}
