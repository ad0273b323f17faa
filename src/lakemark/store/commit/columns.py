"""Keeping a tree row for each column. A column has a segment exactly while its table's schema lists it."""

from functools import lru_cache

from lakemark.model import placement, urns
from lakemark.model.codec import Json
from lakemark.model.columns import SCHEMA, column_name
from lakemark.model.errors import LakemarkError
from lakemark.model.records import Node, State
from lakemark.store.commit.twins import borrowed_schemas, borrowers
from lakemark.store.commit.workspace import Workspace


def update_columns(work: Workspace) -> list[int]:
    """Gives the tables whose columns may have changed."""
    owners = dict.fromkeys(borrowers(work), work.head)
    for touched in work.touched.values():
        node = touched.node
        if node.state == State.ALIAS:
            continue
        if SCHEMA in touched.changed and not _lists_the_same(work, node):
            owners[node.id] = max(owners.get(node.id, 0), touched.changed[SCHEMA])
        elif node.kind == urns.COLUMN and node.parent:
            own = [touched.changed[name] for name in ("status", touched.entity.key.name) if name in touched.changed]
            if own:
                owners[node.parent] = max(owners.get(node.parent, 0), *own)
    work.load_columns(work.by_id[id_] for id_ in owners)
    # A live column's own aspects cannot say "removed", but those of one that comes back may.
    work.load_aspects(
        [c for id_ in owners for c in work.columns[id_].values() if c.state in (State.SOFT_DELETED, State.DROPPED)]
    )
    borrowed = borrowed_schemas(work, owners)
    for id_, revision in owners.items():
        try:
            _update(work, work.by_id[id_], borrowed.get(id_) or work.value(work.by_id[id_], SCHEMA), revision)
        except LakemarkError as error:
            raise error.within(work.by_id[id_].urn) from None
    return list(owners)


def _lists_the_same(work: Workspace, table: Node) -> bool:
    edit = work.edit_of(table, SCHEMA)
    return edit is not None and edit.old_paths == edit.new_paths


def rename_columns(work: Workspace, renames: dict[str, str]) -> None:
    """Give rows new URNs, ahead of the commit that lists them under those. A URN that has a row keeps it."""
    work.load([*renames, *renames.values()])
    for old, new in renames.items():
        if old in work.nodes and new not in work.nodes:
            urns.check_length(new)
            work.change(work.nodes[old], work.head + 1, urn=new, segment=None)
    work.flush()


@lru_cache(maxsize=20_000)
def _spellings(field_path: str) -> tuple[str, str, str]:
    """A field path for the URN, as a name and as a segment. Column names repeat a great deal."""
    name = placement.clean_name(column_name(field_path))
    return f",{urns.escape(field_path)})", name, placement.plain_segment(name)


def _update(work: Workspace, owner: Node, schema: Json, revision: int) -> None:
    known = work.columns[owner.id]
    prefix = f"urn:li:{urns.COLUMN}:({owner.urn}"
    listed = {}
    for field in schema.get("fields", ()):
        if path := field["fieldPath"]:
            spellings = _spellings(path) if len(path) < 200 else _spellings.__wrapped__(path)
            listed[prefix + spellings[0]] = spellings
    taken = set()
    for old in known.values():
        if old.urn in listed:
            taken.add(old.segment)
        elif old.segment is not None:
            work.change(old, revision, state=State.DROPPED, segment=None)
        elif old.id in work.touched and work.aspects[old.id] and old.state != State.DROPPED:
            work.change(old, revision, state=_own_state(work, old))
    for urn, (_, name, segment) in listed.items():
        column = known.get(urn)
        if column is not None and column.segment is not None:
            segment = column.segment
        elif segment in taken:
            segment = placement.distinct_segment(name, urn)
        taken.add(segment)
        if column is None:
            column = work.add(urn, urns.COLUMN, owner.id, name, revision)
            column.state, column.segment = State.LIVE, segment
        else:
            work.change(column, revision, state=_own_state(work, column), name=name, segment=segment)


def _own_state(work: Workspace, column: Node) -> State:
    return State.SOFT_DELETED if work.value(column, "status").get("removed") else State.LIVE
