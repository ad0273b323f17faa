"""The metadata that bears on access: who owns what, what carries a tag, and what a query or a run is about."""

from collections.abc import Collection, Sequence
from typing import Any

from lakemark.model.records import EdgeKind, State
from lakemark.model.twins import COPY
from lakemark.store.database import Connection
from lakemark.store.tables import EXISTING_SQL, PRESENT_SQL, TWIN_SEGMENTS_SQL

DEFAULT_METALAKE_ID = 1


def _sources(db: Connection, target: int, kind: EdgeKind, deleted_too: bool) -> set[int]:
    found = {row[0] for row in db.many("source", "edges WHERE target = ? AND role = ?", target, kind.value)}
    if deleted_too:
        found.update(_deleted(db, "past_edges", "source", "p.target = ? AND p.role = ?", target, kind.value))
    return found


def _deleted(db: Connection, table: str, column: str, condition: str, *params: object) -> list[int]:
    """Those of a table's nodes that are deleted, or are columns of something that is."""
    source = (
        f"{table} p CROSS JOIN nodes n WHERE {condition} AND n.id = p.{column} AND (n.state NOT IN {PRESENT_SQL} OR"
        f" n.kind = 'schemaField' AND (SELECT state FROM nodes WHERE id = n.parent) NOT IN {PRESENT_SQL})"
    )
    return [row[0] for row in db.many("n.id", source, *params)]


def tag_carriers(db: Connection, tag: int, deleted_too: bool) -> set[int]:
    """What has a tag, directly or by propagation.

    Deleting takes a thing's tags away. With `deleted_too` it still counts, so that its history stays closed.
    """
    found = _sources(db, tag, EdgeKind.TAG, deleted_too)
    found.update(row[0] for row in db.many("node", "flows WHERE tag = ?", tag))
    if deleted_too:
        found.update(_deleted(db, "past_flows", "node", "p.tag = ?", tag))
    return found


def confidential(db: Connection) -> set[int]:
    return _sources(db, DEFAULT_METALAKE_ID, EdgeKind.CONFIDENTIAL, deleted_too=True)


def owned_by(db: Connection, owners: Collection[str]) -> set[int]:
    # An owner's role is named by an edge of the same aspect.
    owns = f"e.aspect = 'ownership' AND e.relationship IN ('OwnedBy', '{COPY}OwnedBy')"
    source = f"nodes o CROSS JOIN edges e WHERE o.urn IN ?list AND e.target = o.id AND {owns}"
    return {row[0] for row in db.many("e.source", source, list(owners))}


def any_owned_or_confidential(db: Connection, nodes: Collection[int]) -> bool:
    sql = "SELECT 1 FROM aspects WHERE node IN ?list AND aspect IN ('ownership', 'confidentiality') LIMIT 1"
    return bool(db.rows(sql, list(nodes)))


def places(db: Connection, ids: Collection[int]) -> Sequence[Sequence[Any]]:
    """(id, parent, kind)."""
    return db.many("id, parent, kind", "nodes WHERE id IN ?list", list(ids)) if ids else []


def subjects(db: Connection, ids: Collection[int], at: int | None = None) -> list[Sequence[Any]]:
    """(node, then id, parent and kind) for everything that the nodes name, or once did.

    With `at`, what the nodes that had been written by that revision have named since is left out.
    """
    joined = "e CROSS JOIN nodes n WHERE e.source IN ?list AND n.id = e.target"
    if at is not None:
        was_written = f"EXISTS (SELECT 1 FROM aspects WHERE node = e.source AND created <= {at:d})"
        joined += f" AND (e.since <= {at:d} OR NOT {was_written})"
    columns = "e.source, n.id, n.parent, n.kind"
    return [row for table in ("edges", "past_edges") for row in db.many(columns, f"{table} {joined}", list(ids))]


def sibling_columns(db: Connection, columns: Collection[int]) -> Sequence[Sequence[Any]]:
    """(id, table, name) for the columns, and for all others of their tables."""
    tables = "SELECT parent FROM nodes WHERE id IN ?list AND kind = 'schemaField'"
    return db.many("id, parent, name", f"nodes WHERE parent IN ({tables}) AND kind = 'schemaField'", list(columns))


def twins_of(db: Connection, tables: Collection[int]) -> dict[int, int]:
    """By twin, the whole of each, and so on down. One deleted for good counts, so that its history stays closed."""
    is_twin = f"(segment IN {TWIN_SEGMENTS_SQL} OR segment IS NULL AND state = {State.HARD_DELETED})"
    found: dict[int, int] = {}
    while tables:
        rows = db.many("id, parent", f"nodes WHERE parent IN ?list AND {is_twin} AND kind || '' = 'dataset'", [*tables])
        tables = {row[0] for row in rows} - found.keys()
        found.update((id_, whole) for id_, whole in rows)
    return found


def may_have_restricted_columns(db: Connection, tables: Collection[int]) -> bool:
    """Whether a column of theirs has a grant, a tag or confidentiality, or had one until it was dropped."""
    tests = (
        f"SELECT 1 FROM edges WHERE source = n.id AND role IN ({EdgeKind.TAG}, {EdgeKind.CONFIDENTIAL})",
        "SELECT 1 FROM flows WHERE node = n.id",
        "SELECT 1 FROM grants WHERE node = n.id",
    )
    has_one = " OR ".join([f"n.state NOT IN {PRESENT_SQL}", *(f"EXISTS ({test})" for test in tests)])
    sql = f"SELECT 1 FROM nodes n WHERE n.parent IN ?list AND n.kind = 'schemaField' AND ({has_one}) LIMIT 1"
    return bool(db.rows(sql, list(tables)))


def metalakes(db: Connection) -> list[int]:
    """Deleted ones too, as their history remains."""
    return db.column("SELECT id FROM nodes WHERE kind = 'metalake' AND kind <> 'schemaField'")


def former_urns(db: Connection, ids: Collection[int]) -> list[tuple[int, str]]:
    return db.rows("SELECT DISTINCT id, urn FROM past_nodes WHERE id IN ?list", list(ids)) if ids else []


def places_of_kind(db: Connection, kind: str) -> Sequence[Sequence[Any]]:
    """(id, parent, kind) for those that exist, oldest first."""
    which = "kind = 'schemaField'" if kind == "schemaField" else "kind <> 'schemaField'"
    rows = db.many("id, parent, kind", f"nodes WHERE kind = ? AND {which} AND state IN {EXISTING_SQL}", kind)
    return sorted(rows, key=lambda row: row[0])
