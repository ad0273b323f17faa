"""What follows in a commit from an entity being a twin: its whole's columns, copies of its edges, and warnings."""

from collections.abc import Collection, Iterable, Iterator

from lakemark.model import twins, urns
from lakemark.model.codec import Json
from lakemark.model.columns import SCHEMA
from lakemark.model.errors import clip
from lakemark.model.records import Node, State
from lakemark.store import graph, nodes, roles
from lakemark.store import twins as stored_twins
from lakemark.store.commit.aliases import restate
from lakemark.store.commit.workspace import Workspace


def repaired(work: Workspace) -> Iterator[tuple[Node, int | None, int | None]]:
    """The entities that became twins, stopped being so or have another whole, with the old whole and the new."""
    for id_, touched in work.touched.items():
        node, was = touched.node, work.replaced.get(id_)
        if twins.is_twin(node) or (was and twins.is_twin(was)):
            was = None if work.is_new(node) else was or node
            if was is None or (was.parent, was.segment) != (node.parent, node.segment):
                old, new = (row.parent if row and twins.is_twin(row) else None for row in (was, node))
                yield node, old, new


def load_wholes(work: Workspace, found: Iterable[Node]) -> None:
    """Read the tables of columns, and the wholes of twins, all the way up."""
    while ids := {n.parent for n in found if n.parent and (n.kind == urns.COLUMN or twins.is_twin(n))}:
        work.adopt(nodes.by_ids(work.db, ids - work.by_id.keys()).values())
        found = [work.by_id[id_] for id_ in ids]


def borrowers(work: Workspace) -> set[int]:
    """The tables whose twins' schemas have come, gone or changed."""
    ids = {whole for _, *wholes in repaired(work) for whole in wholes if whole}
    ids |= {t.node.parent or 0 for t in work.touched.values() if SCHEMA in t.changed and twins.is_twin(t.node)}
    work.adopt(nodes.by_ids(work.db, ids - work.by_id.keys()).values())
    work.load_aspects([work.by_id[id_] for id_ in ids])
    return {id_ for id_ in ids if work.by_id[id_].exists and SCHEMA not in work.aspects[id_]}


def borrowed_schemas(work: Workspace, tables: Collection[int]) -> dict[int, Json]:
    """For those of the tables that have no schema of their own."""
    lenders: dict[int | None, list[Node]] = {
        id_: [] for id_ in tables if work.by_id[id_].exists and not work.value(work.by_id[id_], SCHEMA)
    }
    if not lenders:
        return {}
    work.adopt(stored_twins.of(work.db, list(filter(None, lenders))))
    found = [node for node in work.by_id.values() if node.parent in lenders and twins.is_twin(node)]
    work.load_aspects(found)
    for twin in found:
        lenders[twin.parent].append(twin)
    return {
        id_ or 0: stored_twins.borrowed_schema(own, lambda twin: work.value(twin, SCHEMA))
        for id_, own in lenders.items()
    }


def restate_copies(work: Workspace, relisted: Collection[int]) -> None:
    """Edges that name a twin are worked out again when its whole, or the columns of that, have changed."""
    moved = [node.id for node, _, _ in repaired(work) if not work.is_new(node)]
    wholes = [id_ for id_ in relisted if not work.is_new(work.by_id[id_])]
    if ids := [*moved, *(twin.id for twin in stored_twins.below(work.db, [*moved, *wholes]))]:
        restate(work, [*ids, *(column.id for column in nodes.columns_of(work.db, ids))], work.head)


def wholes_of(work: Workspace, ends: Collection[Node]) -> dict[int, str]:
    """By id, the URNs that the twins and the twins' columns among some nodes stand for. They are loaded."""
    load_wholes(work, ends)

    def columns_of(tables: Collection[Node]) -> list[Node]:
        work.load_columns(tables)
        return [column for table in tables for column in work.columns[table.id].values()]

    found = twins.whole_urns(work.by_id, ends, columns_of)
    work.load(found.values())
    return found


def warn_of_lost_rules(work: Workspace) -> None:
    """An entity that moves to its whole, or away from it, leaves the tags and rules of its old place behind."""
    moves = [(node, work.replaced[node.id]) for node, _, _ in repaired(work) if node.id in work.replaced]
    moves = [(node, was) for node, was in moves if was.exists and node.state == State.LIVE]
    if not moves:
        return
    known = nodes.with_ancestors(work.db, [row for move in moves for row in move][::-1]) | work.by_id
    above = {node.id: [{up.id for up in nodes.ancestors_in(known, row)} for row in (was, node)] for node, was in moves}
    left = {id_ for old, new in above.values() for id_ in old - new}
    guarded = {grant.node for grant in roles.grants_on(work.db, left)}
    guarded |= {one.holder for one in graph.attachments(work.db, left)}
    for node, was in moves:
        if twins.is_twin(was) and not twins.is_twin(node):
            text = "is no longer part of another entity, and no longer has the tags and rules of that"
        elif not guarded.isdisjoint(above[node.id][0] - above[node.id][1]):
            text = "is now part of another entity, and has the tags and rules of that in place of those above it"
        else:
            continue
        work.warnings.append(
            (max(work.touched[node.id].changed.values(), default=work.head), f"{clip(node.urn)} {text}")
        )
