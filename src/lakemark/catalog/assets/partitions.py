"""Partitions. Each is an entity below its table, so adding one costs the same however many there are."""

from lakemark.catalog.assets.lifecycle import name_taken
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import json_fields, urns
from lakemark.model.codec import Json
from lakemark.model.expressions import read_partition
from lakemark.model.names import check_name
from lakemark.model.placement import PLACEMENT
from lakemark.model.records import Node, Stored

PARTITION, _DEFINITION = "partition", "partitionDefinition"


def definitions(snapshot: Snapshot, table: Node) -> list[Json]:
    found = snapshot.load(snapshot.children([table], PARTITION), [_DEFINITION])
    return json_fields.each_readable(read_partition, [stored.value(_DEFINITION).get("definition") for stored in found])


def definition(snapshot: Snapshot, table: Node, name: str) -> Json | None:
    stored = _defined(snapshot, table, name)
    return stored.value(_DEFINITION)["definition"] if stored else None


@operation
def add(edit: Editor, table: Node, partition: Json) -> None:
    """`partition` is what `expressions.read_partition` gives."""
    if _defined(edit, table, partition["name"]):
        raise name_taken(partition["name"])
    edit.put(urn_to_write(edit, table, partition["name"]), _DEFINITION, {"definition": partition})


@operation
def drop(edit: Editor, table: Node, name: str) -> bool:
    """Says whether it was there."""
    if stored := _defined(edit, table, name):
        edit.hard_delete(stored.node)
    return stored is not None


def urn_to_write(edit: Editor, table: Node, name: str) -> str:
    """Records the name where the URN does not tell it."""
    check_name(name)
    urn = urns.make(PARTITION, table.urn, urns.escape(name.replace("%", "%25")))
    if "%" in name:
        edit.update(urn, PLACEMENT, name=name)
    return urn


def _defined(snapshot: Snapshot, table: Node, name: str) -> Stored | None:
    """A partition can have statistics without a definition."""
    node = snapshot.attached(table, PARTITION, name)
    stored = snapshot.load_one(node, _DEFINITION) if node else None
    return stored if stored and stored.aspects else None
