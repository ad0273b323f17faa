"""The metadata that bears on access: who owns what, what carries a tag, and what a query or a run is about."""

from array import array
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from lakemark.model.records import EdgeKind, State
from lakemark.model.twins import COPY
from lakemark.store.database import Connection
from lakemark.store.nodes import existing_of_kind
from lakemark.store.tables import EXISTING_SQL, PRESENT_SQL, TWIN_SEGMENTS_SQL

DEFAULT_METALAKE_ID = 1
_PLACES_AT_ONCE = 5000
# An owner's role is named by an edge of the same aspect.
_OWNS = f"e.aspect = 'ownership' AND e.relationship IN ('OwnedBy', '{COPY}OwnedBy')"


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
    source = f"nodes o CROSS JOIN edges e WHERE o.urn IN ?list AND e.target = o.id AND {_OWNS}"
    return {row[0] for row in db.many("e.source", source, list(owners))}


def owned_among(db: Connection, owners: Collection[str], ids: Collection[int]) -> set[int]:
    source = f"edges e CROSS JOIN nodes o WHERE e.source IN ?list AND o.id = e.target + 0 AND {_OWNS}"
    return {id_ for id_, owner in db.many("e.source, o.urn", source, list(ids)) if owner in owners}


def owners_changed(db: Connection, after: int) -> set[int]:
    """The nodes whose `ownership` has changed since a revision."""
    return {row[0] for row in db.many("node", "changes WHERE revision > ? AND aspect || '' = 'ownership'", after)}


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


def places_of_kind(db: Connection, kind: str) -> Iterator[Sequence[Sequence[Any]]]:
    """In pages, oldest first: (id, parent, kind) for those that exist."""
    ids = array("q", sorted(row[0] for row in db.many("id", f"nodes WHERE {existing_of_kind(kind)}", kind)))
    for start in range(0, len(ids), _PLACES_AT_ONCE):
        yield sorted(places(db, ids[start : start + _PLACES_AT_ONCE]), key=lambda row: row[0])


def places_among(db: Connection, kind: str, ids: Collection[int]) -> Sequence[Sequence[Any]]:
    """(id, parent, kind) for those of the nodes that exist and are of a type."""
    source = f"nodes WHERE id IN ?list AND kind || '' = ? AND state IN {EXISTING_SQL}"
    return db.many("id, parent, kind", source, list(ids), kind)


def count_by_parent(db: Connection, kind: str) -> dict[int, int]:
    """0 stands for having no parent."""
    children = f"nodes WHERE {existing_of_kind(kind)}"
    counts = f"(SELECT coalesce(parent, 0) AS up, count(*) AS n FROM {children} GROUP BY 1) AS counts"
    return {row[0]: row[1] for row in db.many("up, n", counts, kind)}


def page_of_kind(
    db: Connection, kind: str, parents: Collection[int], also: list[int], but: list[int], start: int, count: int
) -> list[int]:
    """Oldest first, the ids of some parents' children of a type, with some others and without some."""
    chosen = "(coalesce(parent, 0) IN ?list AND NOT (id + 0 IN ?list) OR id + 0 IN ?list)"
    sql = f"SELECT id FROM nodes WHERE {existing_of_kind(kind)} AND {chosen} ORDER BY id LIMIT ? OFFSET ?"
    return db.column(sql, kind, list(parents), but, also, count, start)
