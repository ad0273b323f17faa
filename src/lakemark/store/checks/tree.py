"""The tree by itself, and against the values that place things in it."""

from collections import defaultdict

from lakemark.model import placement, urns
from lakemark.model.codec import Json
from lakemark.model.columns import SCHEMA, column_name
from lakemark.model.errors import LakemarkError
from lakemark.model.findings import Report
from lakemark.model.placement import Place
from lakemark.model.records import Node, State
from lakemark.model.structures import RECORD
from lakemark.model.twins import role_of
from lakemark.store import nodes, twins
from lakemark.store.checks.stretch import Stretch, values_of
from lakemark.store.database import Connection
from lakemark.store.external_ids import key_of

_STATES = {
    State.LIVE: "live",
    State.SOFT_DELETED: "soft-deleted",
    State.DROPPED: "dropped",
    State.HARD_DELETED: "deleted",
}


def check_shape(db: Connection, report: Report) -> None:
    for urn in db.column("SELECT urn FROM nodes GROUP BY urn HAVING count(*) > 1"):
        report.add("tree", f"{urn} has more than one node")
    # Columns have a name space of their own, and what hangs on the side of the tree has none.
    clashes = db.rows(
        "SELECT segment, min(urn), max(urn) FROM nodes WHERE parent IS NOT NULL AND segment IS NOT NULL"
        " AND replace(segment, ':', '') = segment GROUP BY parent, segment, kind = 'schemaField' HAVING count(*) > 1"
    )
    for segment, one, other in clashes:
        report.add("tree", f'{one} and its sibling {other} both have the segment "{segment}"')


def check_places(stretch: Stretch) -> None:
    _check_cycles(stretch)
    places: dict[int, Place] = {}
    for node in stretch.nodes.values():
        typed = placement.typed_key(stretch.registry, node.urn) if node.kind != urns.COLUMN else None
        if typed is None or node.urn == urns.DEFAULT_METALAKE:
            continue
        values = stretch.values[node.id]
        if typed[0].key.name not in values:
            if node.exists:
                _fault(stretch, node, "is in the tree, but has no current values")
            continue
        _check_state(stretch, node, values)
        try:
            places[node.id] = placement.place_of(stretch.registry, *typed, defaultdict(dict, values).__getitem__)
        except (LakemarkError, AttributeError, TypeError):
            _fault(stretch, node, "has values that give it no place")
    meant = stretch.meanings({place.parent for place in places.values() if place.parent})
    for id_, place in places.items():
        node = stretch.nodes[id_]
        if node.name != place.name:
            _fault(stretch, node, f'is named "{node.name}" in the tree, but "{place.name}" by its values')
        if node.parent not in (meant[place.parent] if place.parent else {None}):
            _fault(stretch, node, f"is not where its values put it, under {place.parent or 'nothing'}")
        if node.segment is None:
            _fault(stretch, node, "has no segment")
        elif role_of(node) != place.role:
            _fault(stretch, node, "is a twin in the tree or by its values, but not alike in both")
    _check_columns(stretch)
    _check_external_ids(stretch)


def _fault(stretch: Stretch, node: Node, text: str) -> None:
    stretch.report.add("tree", f"{node.urn} {text}")


def _check_state(stretch: Stretch, node: Node, values: dict[str, Json]) -> None:
    should = State.SOFT_DELETED if values.get("status", {}).get("removed") else State.LIVE
    if node.state != should:
        has = _STATES.get(node.state, "undeclared")
        _fault(stretch, node, f"is {has} in the tree, but {_STATES[should]} by its values")


def _check_cycles(stretch: Stretch) -> None:
    known = nodes.with_ancestors(stretch.db, stretch.nodes.values())
    for node in stretch.nodes.values():
        above = node.parent
        for _ in known:
            if above == node.id or above not in known:
                break
            above = known[above].parent
        if above == node.id:
            _fault(stretch, node, "is inside itself")


def _check_columns(stretch: Stretch) -> None:
    """A column has a segment exactly while its table's schema lists it."""
    rows: dict[int | None, dict[str, Node]] = defaultdict(dict)
    for column in nodes.columns_of(stretch.db, stretch.nodes):
        if column.segment is not None:
            rows[column.parent][column.urn] = column
    values = values_of(stretch.db, [column.id for owned in rows.values() for column in owned.values()])
    borrowing = [id_ for id_, node in stretch.nodes.items() if node.exists and SCHEMA not in stretch.values[id_]]
    lenders = defaultdict(list)
    for twin in twins.of(stretch.db, borrowing):
        lenders[twin.parent].append(twin)
    values |= values_of(stretch.db, [twin.id for own in lenders.values() for twin in own])
    for node in stretch.nodes.values():
        borrowed = twins.borrowed_schema(lenders[node.id], lambda twin: values[twin.id].get(SCHEMA, {}))
        fields = stretch.values[node.id].get(SCHEMA, borrowed).get("fields", ())
        listed = {urns.column(node.urn, path): path for field in fields if (path := field.get("fieldPath"))}
        for urn, path in listed.items():
            if (found := rows[node.id].pop(urn, None)) is None:
                _fault(stretch, node, f'lists the column "{path}", which the tree does not have')
                continue
            _check_state(stretch, found, values[found.id])
            if found.name != placement.clean_name(column_name(path)):
                _fault(stretch, found, f'is named "{found.name}" in the tree')
        for column in rows[node.id].values():
            _fault(stretch, column, "is in the tree, but its table's schema does not list it")


def _check_external_ids(stretch: Stretch) -> None:
    """An id goes to whatever claimed it last, so an entity may rightly lack the row for its own."""
    for id_, key in stretch.db.many("node, key", "external_ids WHERE node IN ?list", list(stretch.nodes)):
        claimed = stretch.values[id_].get(RECORD, {}).get("externalId")
        if claimed is None or key_of(claimed) != key:
            _fault(stretch, stretch.nodes[id_], f'is found by the external id "{key}", which its values do not give')
