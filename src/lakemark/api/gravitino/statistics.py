"""Custom statistics of tables and their partitions."""

from typing import Annotated

from lakemark.api.call import Call
from lakemark.api.gravitino.errors import Illegal
from lakemark.api.gravitino.lifecycle import audit
from lakemark.api.gravitino.objects import locate
from lakemark.api.gravitino.routing import OBJECT, body_of, editing, on, reading
from lakemark.api.gravitino.scopes import Scope
from lakemark.catalog.assets import statistics
from lakemark.model import limits
from lakemark.model.bodies import Body, Text, at_most, read_with
from lakemark.model.codec import Json
from lakemark.model.errors import clip
from lakemark.model.records import Node

_PREFIX = "custom-"
_OF_TABLE = OBJECT + "/statistics"
_OF_PARTITIONS = _OF_TABLE + "/partitions"


def _table(scope: Scope) -> Node:
    return locate(scope, scope.call.segment("type"), scope.call.segment("full_name"), ("table",)).node


def _custom(values: Json) -> Json:
    for name in values:
        if not name.startswith(_PREFIX) or len(name) > limits.NAME_CHARS:
            rule = f'begin with "{_PREFIX}" and have at most {limits.NAME_CHARS} characters'
            raise Illegal("IllegalStatisticName", f'the name "{clip(name)}" must {rule}')
    return values


class UpdateRequest(Body):
    updates: Annotated[Json, read_with(_custom)]


class DropRequest(Body):
    names: list[str]


class PartitionUpdate(Body):
    partition_name: Text
    statistics: Annotated[Json, read_with(_custom)]


class PartitionsUpdateRequest(Body):
    updates: Annotated[list[PartitionUpdate], at_most(limits.BATCH_WRITES)]


class PartitionDrop(Body):
    partition_name: Text
    statistic_names: list[str]


class PartitionsDropRequest(Body):
    drops: Annotated[list[PartitionDrop], at_most(limits.BATCH_WRITES)]


def _shown(found: list[statistics.Statistic]) -> list[Json]:
    flags = {"reserved": False, "modifiable": True}
    return [{"name": one.name, "value": one.value, **flags, "audit": audit(one.created, one.modified)} for one in found]


@on("GET", _OF_TABLE)
async def list_of_table(call: Call) -> Json:
    found = await reading(call, 1, lambda scope: statistics.of_table(scope.snapshot, _table(scope)))
    return {"statistics": _shown(found)}


@on("PUT", _OF_TABLE)
async def update_of_table(call: Call) -> Json:
    values = (await body_of(call, UpdateRequest)).updates
    await editing(call, 1, lambda scope: statistics.update(scope.transaction, _table(scope), values))
    return {}


@on("POST", _OF_TABLE)
async def drop_of_table(call: Call) -> Json:
    names = (await body_of(call, DropRequest)).names
    return {"dropped": await editing(call, 1, lambda scope: statistics.drop(scope.transaction, _table(scope), names))}


@on("GET", _OF_PARTITIONS)
async def list_of_partitions(call: Call) -> Json:
    low, high = call.text("from"), call.text("to")
    with_low, with_high = call.flag("fromInclusive", True), call.flag("toInclusive")

    def in_range(name: str) -> bool:
        above = low is None or name > low or (with_low and name == low)
        return above and (high is None or name < high or (with_high and name == high))

    found = await reading(call, 1, lambda scope: statistics.of_partitions(scope.snapshot, _table(scope), in_range))
    return {"partitionStatistics": [{"partitionName": name, "statistics": _shown(one)} for name, one in found.items()]}


@on("PUT", _OF_PARTITIONS)
async def update_of_partitions(call: Call) -> Json:
    updates = [(one.partition_name, one.statistics) for one in (await body_of(call, PartitionsUpdateRequest)).updates]
    await editing(call, 1, lambda scope: statistics.update_partitions(scope.transaction, _table(scope), updates))
    return {}


@on("POST", _OF_PARTITIONS)
async def drop_of_partitions(call: Call) -> Json:
    drops = [(one.partition_name, one.statistic_names) for one in (await body_of(call, PartitionsDropRequest)).drops]

    def work(scope: Scope) -> bool:
        return statistics.drop_from_partitions(scope.transaction, _table(scope), drops)

    return {"dropped": await editing(call, 1, work)}


ROUTES = [
    list_of_table,
    update_of_table,
    drop_of_table,
    list_of_partitions,
    update_of_partitions,
    drop_of_partitions,
]
