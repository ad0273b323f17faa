"""Operations: a tool's word that it has changed a table's data."""

from collections.abc import Mapping

from msgspec import Struct

from lakemark.catalog.core.editor import Editor, operation
from lakemark.model.records import Node

OPERATION = "operation"


class Operation(Struct, kw_only=True):
    type: str
    source: str
    custom_type: str | None = None
    # When the data changed, in epoch milliseconds; by default now.
    time: int | None = None
    partition: str | None = None
    rows: int | None = None
    properties: Mapping[str, str] | None = None


@operation
def report(edit: Editor, table: Node, done: Operation) -> None:
    now = edit.stamp["time"]
    point = {
        "timestampMillis": now,
        "lastUpdatedTimestamp": now if done.time is None else done.time,
        "actor": edit.caller.urn,
        "operationType": done.type,
        "customOperationType": done.custom_type,
        "sourceType": done.source,
        "numAffectedRows": done.rows,
        "customProperties": done.properties,
        "partitionSpec": {"type": "PARTITION", "partition": done.partition} if done.partition else None,
    }
    edit.put(table.urn, OPERATION, {name: value for name, value in point.items() if value is not None})
