"""Columns live inside their table's aspects, keyed by the raw `fieldPath`."""

import re
from collections.abc import Collection, Mapping

SCHEMA = "schemaMetadata"
EDITS = "editableSchemaMetadata"
# On a column: what a Gravitino client said of it that a schema field cannot hold.
COLUMN_DETAILS = "columnDetails"
# On a column that is taken for a dropped one under a new name, until a person says whether it is.
SUSPECTED_RENAME = "suspectedRename"
# The array of columns in each aspect that has one.
COLUMN_ARRAYS = {SCHEMA: "fields", EDITS: "editableSchemaFieldInfo"}

_ANNOTATION = re.compile(r"\[[A-Za-z]+=[^\]]*\]+\.?")


def blank_schema(table: str, platform: str) -> dict[str, object]:
    """The required parts of a `schemaMetadata`, besides its fields."""
    other = {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}}
    return {"schemaName": table.split(",")[1], "platform": platform, "version": 0, "hash": "", "platformSchema": other}


def renamed(before: Collection[str], after: Collection[str], renames: Mapping[str, str] | None) -> dict[str, str]:
    """The old name by the new, for those of the renames that show between two lists of columns."""
    pairs = renames.items() if renames else ()
    return {new: old for old, new in pairs if old in before and old not in after and new in after and new not in before}


def column_name(field_path: str) -> str:
    """A field path as people read it: `[version=2.0].[type=struct].a.[type=int].b` is `a.b`."""
    if field_path.startswith("[version=2.0]"):
        return _ANNOTATION.sub("", field_path).rstrip(".") or field_path
    return field_path
