"""Sources' names for column types, and DataHub's classes of type. The common names are Gravitino's."""

import re

from lakemark.model.codec import Json

_SPELLINGS = {
    "boolean": "boolean bool",
    "byte": "byte tinyint byteint",
    "short": "short smallint int2 int16 smallserial",
    "integer": "integer int int4 int32 mediumint serial year",
    "long": "long bigint int8 int64 bigserial",
    "float": "float real float4 float32",
    "double": "double float8 float64",
    "decimal": "decimal numeric number bignumeric dec",
    "date": "date",
    "time": "time timetz",
    "timestamp": "timestamp datetime datetime2 smalldatetime timestamp_ntz",
    "timestamp_tz": "timestamp_tz timestamptz timestamp_ltz datetimeoffset",
    "string": "string text tinytext mediumtext longtext ntext clob citext json jsonb xml enum set",
    "varchar": "varchar nvarchar varchar2 nvarchar2",
    "char": "char nchar bpchar character",
    "uuid": "uuid uniqueidentifier",
    "binary": "binary varbinary bytea bytes blob tinyblob mediumblob longblob",
    "interval_day": "interval interval_day",
    "interval_year": "interval_year",
}
_NAMES = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings.split()}
CLASSES = {
    "Boolean": "boolean",
    "Number": "double byte short integer long float decimal",
    "String": "string varchar char uuid",
    "Enum": "string",
    "Date": "date",
    "Time": "timestamp time timestamp_tz interval_day interval_year",
    "Bytes": "binary",
    "Fixed": "binary fixed",
    "Array": "list",
    "Map": "map",
    "Record": "struct",
    "Union": "union",
}
_CLASS_OF = {name: class_ for class_, names in reversed(CLASSES.items()) for name in names.split()}
_SCHEMA = re.compile(r"^\w+\.")
_WORD = re.compile(r"[a-z][a-z0-9_]*")


def common_name(native: str) -> str | None:
    """`BIGINT(20) UNSIGNED` is a `long`."""
    return _NAMES.get(word[0]) if (word := _WORD.match(native.strip().lower())) else None


def type_key(native: str) -> tuple[object, ...]:
    """The same for `INTEGER` and `int4`, and for `VARCHAR(45)` and `character varying(45)`."""
    text = _SCHEMA.sub("", native.strip().lower()).replace("character varying", "varchar")
    if text.endswith("[]") or text.startswith("array"):
        return ("list",)
    return common_name(text) or text, "unsigned" in text, *re.findall(r"(?<=[(,])\s*([0-9]+)", text)


def signature(schema: Json) -> tuple[object, ...]:
    """The same for two schemas with the same columns."""
    return tuple((field["fieldPath"], type_key(field["nativeDataType"])) for field in schema.get("fields", ()))


def type_class(name: str | None) -> Json:
    """The `type` of a schema field."""
    return {"type": {f"com.linkedin.schema.{_CLASS_OF.get(name or '', 'Null')}Type": {}}}
