"""A table's partitions."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Annotated

from lakemark.api.call import Call
from lakemark.api.gravitino.errors import NoSuch, refusing_taken
from lakemark.api.gravitino.lifecycle import require
from lakemark.api.gravitino.routing import body_of, editing, on, reading, seeking
from lakemark.api.gravitino.scopes import Scope
from lakemark.api.gravitino.tables import TABLES
from lakemark.catalog.assets import partitions
from lakemark.model import expressions
from lakemark.model.bodies import Body, each_read_with
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid
from lakemark.model.records import Node

_ALL = TABLES.item + "/partitions"
_ONE = _ALL + "/{partition:str}"


class PartitionsRequest(Body):
    partitions: Annotated[Sequence[Json], each_read_with(expressions.read_partition)] = ()


def _table(scope: Scope) -> Node:
    return require(TABLES.kind, scope, scope.call.segment("table"))


def _seeking_table(call: Call) -> AbstractContextManager[None]:
    return seeking(call, "table", call.segment("table"))


@on("GET", _ALL)
async def list_partitions(call: Call) -> Json:
    with _seeking_table(call):
        found = await reading(call, 3, lambda scope: partitions.definitions(scope.snapshot, _table(scope)))
    return {"partitions": found} if call.flag("details") else {"names": [one["name"] for one in found]}


@on("POST", _ALL)
async def add_partition(call: Call) -> Json:
    given = (await body_of(call, PartitionsRequest)).partitions
    if len(given) != 1:
        raise Invalid('"partitions" must hold exactly one partition')
    with refusing_taken("partition", given[0]["name"]), _seeking_table(call):
        await editing(call, 3, lambda scope: partitions.add(scope.transaction, _table(scope), given[0]))
    return {"partitions": given}


@on("GET", _ONE)
async def load_partition(call: Call) -> Json:
    name = call.segment("partition")
    with _seeking_table(call):
        found = await reading(
            call, 3, lambda scope: partitions.definition(scope.snapshot, _table(scope), name), quick=True
        )
    if found is None:
        raise NoSuch("partition", name)
    return {"partition": found}


@on("DELETE", _ONE)
async def drop_partition(call: Call) -> Json:
    name = call.segment("partition")
    with _seeking_table(call):
        dropped = await editing(call, 3, lambda scope: partitions.drop(scope.transaction, _table(scope), name))
    return {"dropped": dropped}


ROUTES = [list_partitions, add_partition, load_partition, drop_partition]
