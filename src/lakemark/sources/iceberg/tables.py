"""What an Iceberg table's metadata says of it. No manifest and no data file is read."""

from pyiceberg.table.metadata import TableMetadata
from pyiceberg.types import IcebergType, ListType, MapType, NestedField, StructType

from lakemark.model.column_types import common_name
from lakemark.model.source_tables import NestedColumn, SourceColumn, SourceTable, flattened, id_from

_COMMON = {"struct": "struct", "list": "list", "map": "map", "fixed": "fixed"}


def describe(table: SourceTable, metadata: TableMetadata) -> None:
    schema = metadata.schema()
    table.id, table.comment = id_from(str(metadata.table_uuid)), metadata.properties.get("comment")
    table.columns = flattened([_column(field) for field in schema.fields])
    table.primary_key = [column.name for column in table.columns if column.id in schema.identifier_field_ids]
    if (snapshot := metadata.current_snapshot()) is None:
        table.rows = table.size = 0
        return
    totals = snapshot.summary.additional_properties if snapshot.summary else {}
    table.written = snapshot.timestamp_ms
    table.size = int(totals["total-files-size"]) if "total-files-size" in totals else None
    # How many rows an equality delete removes, only a scan can tell.
    if "total-records" in totals and not int(totals.get("total-equality-deletes", 0)):
        table.rows = max(0, int(totals["total-records"]) - int(totals.get("total-position-deletes", 0)))


def _column(field: NestedField) -> NestedColumn:
    native = _spelt(field.field_type)
    word = native.partition("<")[0].partition("[")[0].removesuffix("_ns")
    column = SourceColumn(
        field.name, native, _COMMON.get(word) or common_name(word), field.optional, field.doc, field.field_id
    )
    return NestedColumn(column, _fields(field.field_type))


def _fields(type_: IcebergType) -> list[NestedColumn]:
    if isinstance(type_, StructType):
        return [_column(field) for field in type_.fields]
    if isinstance(type_, MapType):
        return _fields(type_.value_type) + _fields(type_.key_type)
    return _fields(type_.element_type) if isinstance(type_, ListType) else []


def _spelt(type_: IcebergType) -> str:
    """Without the ids and comments that PyIceberg prints in a struct."""
    if isinstance(type_, StructType):
        return f"struct<{', '.join(f'{field.name}: {_spelt(field.field_type)}' for field in type_.fields)}>"
    if isinstance(type_, MapType):
        return f"map<{_spelt(type_.key_type)}, {_spelt(type_.value_type)}>"
    return f"list<{_spelt(type_.element_type)}>" if isinstance(type_, ListType) else str(type_)
