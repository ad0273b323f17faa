"""Partitions. Each is an entity below its table, so adding one costs the same however many there are."""

from lakemark.api.call import Call
from lakemark.api.gravitino import fields
from lakemark.api.gravitino.errors import Exists, NoSuch
from lakemark.api.gravitino.expressions import read_partition
from lakemark.api.gravitino.lifecycle import require
from lakemark.api.gravitino.routing import body_of, editing, on, reading
from lakemark.api.gravitino.scopes import Scope
from lakemark.api.gravitino.tables import TABLES
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid
from lakemark.model.names import check_name
from lakemark.model.placement import PLACEMENT
from lakemark.model.records import Node, Stored

PARTITION, _DEFINITION = "partition", "partitionDefinition"
_ALL = TABLES.item + "/partitions"
_ONE = _ALL + "/{partition:str}"


def partition_urn(scope: Scope, table: Node, name: str) -> str:
    """For writing. A partition can have statistics without a definition."""
    check_name(name)
    urn = urns.make(PARTITION, table.urn, urns.escape(name.replace("%", "%25")))
    if "%" in name:
        scope.edit.update(urn, PLACEMENT, name=name)
    return urn


def _table(scope: Scope) -> Node:
    return require(TABLES.kind, scope, scope.call.segment("table"))


def _defined(scope: Scope, name: str) -> Stored | None:
    node = scope.view.attached(_table(scope), PARTITION, name)
    stored = scope.view.load_one(node, _DEFINITION) if node else None
    return stored if stored and stored.aspects else None


@on("GET", _ALL)
async def list_partitions(call: Call) -> Json:
    found = await reading(call, 3, lambda s: s.view.load(s.view.children([_table(s)], PARTITION), [_DEFINITION]))
    partitions = fields.each_readable(read_partition, [stored.value(_DEFINITION).get("definition") for stored in found])
    return {"partitions": partitions} if call.flag("details") else {"names": [one["name"] for one in partitions]}


@on("POST", _ALL)
async def add_partition(call: Call) -> Json:
    given = fields.items(await body_of(call), "partitions")
    if len(given) != 1:
        raise Invalid('"partitions" must hold exactly one partition')
    partition = read_partition(given[0])

    def work(scope: Scope) -> None:
        if _defined(scope, partition["name"]):
            raise Exists(PARTITION, partition["name"])
        scope.edit.put(partition_urn(scope, _table(scope), partition["name"]), _DEFINITION, {"definition": partition})

    await editing(call, 3, work)
    return {"partitions": [partition]}


@on("GET", _ONE)
async def load_partition(call: Call) -> Json:
    name = call.segment(PARTITION)
    if (stored := await reading(call, 3, lambda scope: _defined(scope, name), quick=True)) is None:
        raise NoSuch(PARTITION, name)
    return {PARTITION: stored.value(_DEFINITION)["definition"]}


@on("DELETE", _ONE)
async def drop_partition(call: Call) -> Json:
    def work(scope: Scope) -> bool:
        if stored := _defined(scope, call.segment(PARTITION)):
            scope.edit.hard_delete(stored.node)
        return stored is not None

    return {"dropped": await editing(call, 3, work)}


ROUTES = [list_partitions, add_partition, load_partition, drop_partition]
