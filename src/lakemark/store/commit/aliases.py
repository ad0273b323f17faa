"""Keeping a row for each alias, so that finding an entity by one costs other reads nothing."""

from lakemark.model import urns
from lakemark.model.access import OWNER_KINDS
from lakemark.model.placement import ALIASES
from lakemark.model.records import Node, State
from lakemark.store import graph, nodes, tables
from lakemark.store.commit.workspace import Workspace


def update_aliases(work: Workspace) -> None:
    changed = {id_: touched for id_, touched in work.touched.items() if ALIASES in touched.changed}
    if not changed:
        return
    wanted = {id_: work.value(touched.node, ALIASES).get("urns", ()) for id_, touched in changed.items()}
    stored = nodes.aliases_of(work.db, changed)
    work.load([*(row.urn for row in stored), *(urn for listed in wanted.values() for urn in listed)])
    for row in stored:
        if row.parent is not None and row.urn not in wanted[row.parent]:
            work.change(work.by_id[row.id], changed[row.parent].changed[ALIASES], state=State.UNDECLARED, parent=None)
            work.meant.pop(row.urn, None)
            if row.kind in OWNER_KINDS:
                _restate_edges_to(work, row.parent, changed[row.parent].changed[ALIASES])
    for id_, listed in wanted.items():
        node, revision = changed[id_].node, changed[id_].changed[ALIASES]
        for urn in listed:
            if urn not in work.meant and urns.kind_of(urn) == node.kind != urns.COLUMN:
                _claim(work, work.node(urn, revision), node, revision)


def _claim(work: Workspace, alias: Node, node: Node, revision: int) -> None:
    """An alias never hides an entity, nor a parent that others wait for."""
    if alias.exists or alias.id in work.touched or alias.segment is not None:
        return
    work.change(alias, revision, state=State.ALIAS, parent=node.id)
    work.meant[alias.urn] = node.urn
    # Edges that named the URN before anything had it now mean this entity.
    if ended := graph.rows_where(work.db, "target = ?", alias.id):
        work.db.insert(tables.PAST_EDGES, [(*row, revision) for row in ended])
        work.db.rows("UPDATE edges SET target = ?, since = ? WHERE target = ?", node.id, revision, alias.id)
        work.ended_edges += ended


def _restate_edges_to(work: Workspace, owner: int, revision: int) -> None:
    """Whoever gives up another's name gives back what is owned under that name."""
    edges = graph.rows_where(work.db, "target = ?", owner)
    work.adopt(nodes.by_ids(work.db, {edge.origin for edge in edges}).values())
    work.load_aspects([work.by_id[edge.origin] for edge in edges])
    work.restated.update({(edge.origin, edge.aspect): revision for edge in edges})
