"""Keeping a row for each alias, so that finding an entity by one costs other reads nothing."""

from collections.abc import Collection, Sequence

from lakemark.model import urns
from lakemark.model.access import OWNER_KINDS
from lakemark.model.placement import ALIASES
from lakemark.model.records import Node, State
from lakemark.store import graph, nodes
from lakemark.store.commit.workspace import Workspace


def update_aliases(work: Workspace) -> None:
    changed = {id_: t for id_, t in work.touched.items() if ALIASES in t.changed and t.node.state != State.ALIAS}
    if not changed:
        return
    wanted = {id_: work.value(touched.node, ALIASES).get("urns", ()) for id_, touched in changed.items()}
    stored = nodes.aliases_of(work.db, [id_ for id_, touched in changed.items() if not work.is_new(touched.node)])
    work.load([*(row.urn for row in stored), *(urn for listed in wanted.values() for urn in listed)])
    for row in (work.by_id[row.id] for row in stored):
        # A column of a table's alias goes with the table's.
        is_own = row.parent in changed and _table_of(row.urn) == _table_of(changed[row.parent].node.urn)
        if row.parent and is_own and row.state == State.ALIAS and row.urn not in wanted[row.parent]:
            release(work, row, changed[row.parent].changed[ALIASES])
    claims: dict[int, list[tuple[Node, Node]]] = {}
    for id_, listed in wanted.items():
        node, revision = changed[id_].node, changed[id_].changed[ALIASES]
        for urn in listed:
            if urn not in work.meant and urns.kind_of(urn) == node.kind and _table_of(urn) == _table_of(node.urn):
                alias = work.node(urn, revision)
                # An alias never hides an entity, nor a parent that others wait for.
                if not (alias.exists or alias.id in work.touched or alias.segment is not None):
                    work.meant[urn] = node.urn
                    claims.setdefault(revision, []).append((alias, node))
    work.load_columns([alias for pairs in claims.values() for alias, _ in pairs if alias.kind != urns.COLUMN])
    for revision, pairs in claims.items():
        redirect(work, [*pairs, *(pair for old, new in pairs for pair in _columns(work, old, new, revision))], revision)


def redirect(work: Workspace, pairs: Sequence[tuple[Node, Node]], revision: int) -> None:
    """Make the first of each pair an alias of the second. What named it, or was in it, now means that one."""
    moves = {old.id: new for old, new in pairs}
    stored = [old.id for old, _ in pairs if not work.is_new(old)]
    if stored:
        restate(work, stored, revision)
        children = nodes.by_ids(work.db, [child for _, child in nodes.child_ids(work.db, stored)])
        work.adopt([*nodes.aliases_of(work.db, stored), *children.values()])
        work.load_aspects([work.by_id[id_] for id_ in children])
        work.orphaned |= dict.fromkeys(children, revision)
        aliases = [node for node in work.by_id.values() if node.state == State.ALIAS and node.parent in moves]
        pairs = [*pairs, *((alias, moves[alias.parent or 0]) for alias in aliases)]
    for old, new in pairs:
        work.columns.get(old.parent or 0, {}).pop(old.urn, None)
        work.change(old, revision, state=State.ALIAS, parent=new.id, segment=None)
        work.meant[old.urn] = new.urn


def release(work: Workspace, alias: Node, revision: int) -> None:
    """Edges stay with the entity, except that a person's name takes back what it owns, and a column's its lineage."""
    owner = work.by_id[alias.parent or 0]
    if alias.kind in (*OWNER_KINDS, urns.COLUMN):
        restate(work, [owner.id], revision)
    _free(work, alias, owner.parent if alias.kind == urns.COLUMN else None, revision)
    own = [column.id for column in nodes.columns_of(work.db, [owner.id])] if alias.kind != urns.COLUMN else []
    columns = [row for row in nodes.aliases_of(work.db, own) if _table_of(row.urn) == alias.urn] if own else []
    work.adopt(columns)
    for column in columns:
        _free(work, work.by_id[column.id], alias.id, revision)


def _free(work: Workspace, alias: Node, parent: int | None, revision: int) -> None:
    work.change(alias, revision, state=State.UNDECLARED, parent=parent)
    work.meant.pop(alias.urn, None)
    if parent in work.columns:
        work.columns[parent][alias.urn] = alias


def _columns(work: Workspace, old: Node, new: Node, revision: int) -> list[tuple[Node, Node]]:
    """Lineage can name the columns of a table that nothing has declared."""
    olds = [column for column in work.columns.get(old.id, {}).values() if not column.exists]
    wanted = [urns.column(new.urn, parts[1]) for column in olds if (parts := urns.split_column(column.urn))]
    work.load(wanted)
    return [(column, work.node(urn, revision)) for column, urn in zip(olds, wanted, strict=True)]


def restate(work: Workspace, ids: Collection[int], revision: int) -> None:
    """Have the edges from and to some nodes worked out again."""
    mentions = graph.mentions(work.db, ids)
    work.adopt(nodes.by_ids(work.db, {origin for origin, _ in mentions}).values())
    work.load_aspects([work.by_id[origin] for origin, _ in mentions])
    work.restated |= dict.fromkeys(mentions, revision)


def _table_of(urn: str) -> str | None:
    parts = urns.split_column(urn)
    return parts[0] if parts else None
