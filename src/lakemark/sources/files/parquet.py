"""The columns of Parquet files. Only their footers are read."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from lakemark.model import limits
from lakemark.model.addresses import Address
from lakemark.model.column_types import common_name
from lakemark.model.errors import Invalid, clip
from lakemark.model.source_tables import NestedColumn, SourceColumn, SourceTable, flattened
from lakemark.sources.connector import FATAL, Advance, cause, printable
from lakemark.sources.files.layout import FileTable
from lakemark.sources.files.storage import Storage

_COMMON = (
    (pa.types.is_struct, "struct"),
    (pa.types.is_map, "map"),
    (pa.types.is_nested, "list"),
    (pa.types.is_int8, "byte"),
    (pa.types.is_unsigned_integer, "long"),
    (pa.types.is_float32, "float"),
    (pa.types.is_float16, "float"),
    (pa.types.is_decimal, "decimal"),
    (pa.types.is_date, "date"),
    (pa.types.is_time, "time"),
    (pa.types.is_duration, "interval_day"),
    (pa.types.is_fixed_size_binary, "binary"),
)


def describe(table: SourceTable, found: FileTable, storage: Storage, address: Address, advance: Advance) -> None:
    """It has the columns of all its files, in the types of the newest."""
    newest = sorted(found.files, key=lambda file: (file.modified, file.path))[-limits.PARQUET_FOOTERS :]
    schemas, rows, damaged = [], 0, []
    for number, file in enumerate(newest):
        advance(number / len(newest))
        try:
            with storage.open(file.path, file.size) as opened:
                footer = pq.ParquetFile(opened)
                schemas.append(flattened([_column(field) for field in footer.schema_arrow]))
                rows += footer.metadata.num_rows
        except FATAL:
            raise
        except Exception as error:
            damaged.append((printable(file.path), cause(error, address)))
    if damaged:
        table.warning = f"cannot read {clip(', '.join(path for path, _ in damaged), 1000)}: {damaged[0][1]}"
    if not schemas:
        raise Invalid(table.warning or "it has no files")
    table.columns = _united(schemas)
    known = {column.name for column in table.columns}
    # A partition's value is only in the name of its folder.
    table.columns += [SourceColumn(key, "string", "string", True, None) for key in found.keys if key not in known]
    table.rows = rows if len(schemas) == len(found.files) else None
    table.size, table.written = sum(file.size for file in found.files), newest[-1].modified


def _united(schemas: Sequence[Sequence[SourceColumn]]) -> list[SourceColumn]:
    """In the order of the last, and then those that only earlier ones have."""
    united: dict[str, SourceColumn] = {}
    for column in (column for schema in reversed(schemas) for column in schema):
        united.setdefault(column.name, column).nullable |= column.nullable
    return list(united.values())


def _column(field: Any) -> NestedColumn:
    type_ = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    # Writers differ in how they lay the same values out in memory.
    native = str(type_).replace("large_", "").replace("_view", "") if not pa.types.is_nested(type_) else str(type_)
    common = next((name for fits, name in _COMMON if fits(type_)), None) or common_name(native)
    return NestedColumn(SourceColumn(field.name, native, common, field.nullable, None), _fields(type_))


def _fields(type_: Any) -> list[NestedColumn]:
    if pa.types.is_struct(type_):
        return [_column(field) for field in type_]
    if pa.types.is_map(type_):
        return _fields(type_.item_type) + _fields(type_.key_type)
    return _fields(type_.value_type) if pa.types.is_nested(type_) else []
