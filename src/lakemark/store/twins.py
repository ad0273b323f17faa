"""Reading twins, their wholes, and a whole's values with those of its twins."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from lakemark.model import codec, twins, urns
from lakemark.model.codec import Json
from lakemark.model.records import Aspect, Node
from lakemark.model.twin_values import SHARED, WHOLE_KINDS, combined
from lakemark.model.twins import Role
from lakemark.store import aspects, nodes, statements
from lakemark.store.database import Connection
from lakemark.store.tables import IS_TWIN_SQL, NODE_COLUMNS, TWIN_SEGMENTS_SQL

# Their words are about the whole. A partition's are about itself.
_SPEAKING = (Role.DBT, Role.DATABASE)


def of(db: Connection, ids: Collection[int], at: int | None = None, roles: Iterable[Role] = Role) -> list[Node]:
    """The twins of some nodes, oldest first. Soft-deleted ones count."""
    if not ids:
        return []
    where, params = "parent IN ?list AND segment IN ?list", (list(ids), [role.segment for role in roles])
    found = nodes.from_rows(db.many(NODE_COLUMNS, f"nodes WHERE {where}", *params))
    if at is not None:
        past = db.many(NODE_COLUMNS, f"past_nodes WHERE {where} AND since <= ? AND until > ?", *params, at, at)
        found = [node for node in found if node.since <= at] + nodes.from_rows(past)
    return sorted(found, key=lambda node: node.id)


def below(db: Connection, ids: Collection[int], at: int | None = None) -> list[Node]:
    """Their twins, and the twins of those: dbt can describe a partition."""
    found: dict[int, Node] = {}
    while ids := {node.id: node for node in of(db, ids, at) if node.id not in found}:
        found |= ids
    return list(found.values())


def wholes(db: Connection, found: Collection[Node], at: int | None = None) -> dict[int, Node]:
    """By id, what the twins and the twins' columns among some nodes stand for, if that has a row."""
    known = {node.id: node for node in found}
    level = list(found)
    while wanted := {n.parent for n in level if n.kind == urns.COLUMN or twins.is_twin(n)} - {*known, None}:
        known |= (rows := nodes.by_ids(db, list(filter(None, wanted)), at))
        level = list(rows.values())
    named = twins.whole_urns(known, found, lambda tables: nodes.columns_of(db, [table.id for table in tables]))
    rows_of = nodes.by_urns(db, set(named.values()), at) if named else {}
    return {id_: rows_of[urn] for id_, urn in named.items() if urn in rows_of}


def parts_of(db: Connection, node: Node) -> list[Node]:
    """A node's twins, or for a column its columns in the twins of its table."""
    return parts_of_each(db, [node]).get(node.id, [])


def parts_of_each(db: Connection, found: Collection[Node]) -> dict[int, list[Node]]:
    """The same by id. The twins of a table are read once for all of its columns."""
    parts = {node.id: below(db, [node.id]) for node in found if node.kind != urns.COLUMN}
    tables = below(db, {node.parent or 0 for node in found if node.kind == urns.COLUMN})
    columns = nodes.columns_of(db, [table.id for table in tables]) if tables else []
    meant = wholes(db, columns)
    for column in columns:
        if column.id in meant:
            parts.setdefault(meant[column.id].id, []).append(column)
    return parts


def wholes_of(db: Connection, ids: Collection[int]) -> list[int]:
    """The parents of the twins among some nodes."""
    return db.column(f"SELECT parent FROM nodes WHERE id IN ?list AND {IS_TWIN_SQL}", list(ids))


def former_wholes(db: Connection, first: int, last: int) -> list[int]:
    """Of the twins whose rows were replaced in a range of revisions."""
    sql = f"SELECT parent FROM past_nodes WHERE until >= ? AND until <= ? AND segment IN {TWIN_SEGMENTS_SQL}"
    return db.column(sql, first, last)


def borrowed_schema(candidates: Iterable[Node], schema_of: Callable[[Node], Json]) -> Json:
    """Until a table has a schema of its own, its columns are those of its oldest dbt twin that has one."""
    lenders = sorted((node for node in candidates if twins.role_of(node) is Role.DBT), key=lambda node: node.id)
    return next(filter(None, map(schema_of, lenders)), {})


def combined_values(
    db: Connection,
    found: Iterable[Node],
    at: int | None = None,
    visible: Callable[[list[Node]], list[Node]] = list,
    names: Collection[str] | None = None,
) -> Iterator[tuple[Node, Mapping[str, Json], Aspect]]:
    """For each whole: those of its values that its twins change, and an aspect of a twin, for who wrote it and when."""
    wanted = SHARED if names is None else SHARED.intersection(names)
    candidates = {node.id: node for node in found if node.kind in WHOLE_KINDS} if wanted else {}
    twins_of: dict[int, list[Node]] = defaultdict(list)
    for twin in visible(of(db, candidates, at, _SPEAKING)):
        twins_of[twin.parent or 0].append(twin)
    if not twins_of:
        return
    held = aspects.of_nodes(db, [*twins_of, *(twin.id for own in twins_of.values() for twin in own)], SHARED, at)
    renamed = statements.renamed_columns(db, twins_of)
    for id_, own in twins_of.items():
        values, changed = _decoded(held[id_]), dict[str, Json]()
        for twin in own:
            changed |= combined(candidates[id_], values | changed, twin, _decoded(held[twin.id]), renamed.get(id_, {}))
        if changed := {name: value for name, value in changed.items() if name in wanted}:
            newest = max((one for twin in own for one in held[twin.id].values()), key=lambda one: one.change.revision)
            yield candidates[id_], changed, newest


def _decoded(held: Mapping[str, Aspect]) -> dict[str, Json]:
    return {name: codec.decode(aspect.change.value) for name, aspect in held.items() if aspect.change.value}
