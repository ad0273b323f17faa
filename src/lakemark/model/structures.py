"""Structures: anything in a system, as a bulk load describes it under the source's own id."""

from msgspec import UNSET, Struct, UnsetType

from lakemark.model import urns
from lakemark.model.codec import Json

# The class that marks a structure as a column of its parent.
FIELD = "field"
DEFAULT_RELATION = "default"
RECORD, MUTABLE, OTHER_PARENTS = "sourceRecord", "mutableMetadata", "otherParents"
CONFIDENTIALITY, NOTES = "confidentiality", "structureNotes"
STRUCTURE = "structure"
# External ids are unique within a space.
_SPACES = {"dataPlatform": "system", "dataPlatformInstance": "system", "domain": "domain", "source": "source"}
_USUAL_TYPES = {"dataset": "Table", "container": "Container", urns.COLUMN: "Column"}


def space_of(kind: str) -> str:
    return _SPACES.get(kind, STRUCTURE)


def type_of(kind: str, record: Json, sub_types: Json) -> str:
    """For an entity from any door."""
    named = record.get("type") or next(iter(sub_types.get("typeNames", ())), None)
    return named or _USUAL_TYPES.get(kind) or kind[0].upper() + kind[1:]


def metadata_of(record: Json, field: Json) -> Json:
    """`field` is a column's entry in its table's schema, which is all that other doors say of one."""
    if record or not field:
        metadata = record.get("metadata")
        return metadata if isinstance(metadata, dict) else {}
    return {"type": field["nativeDataType"], "nullable": field.get("nullable", False)}


class StructureRow(Struct, omit_defaults=True, gc=False):
    """A row of the structures file or, with `field_of`, of the fields file."""

    line: int
    external_id: str
    name: str
    # Both are empty for a row of the fields file, until its parent is known.
    group: str
    type: str
    class_: str | None = None
    # UNSET where the input cannot express one, so that the stored one stays.
    description: str | UnsetType | None = UNSET
    metadata: Json = {}
    # None where the input cannot express any.
    mutable: Json | None = None
    # The `system` column.
    system: str | None = None
    # The external id of the structure that this is a field of.
    field_of: str | None = None


class RelationRow(Struct, array_like=True, gc=False):
    line: int
    parent: str
    child: str
    type: str = DEFAULT_RELATION


class Fault(Struct):
    """Something wrong with an upload. The line is the one on which the row begins, counted from 1."""

    file: str
    line: int | None
    message: str


def filter_text(value: object) -> str:
    """A value as filters compare it, so that `true` and `"true"` are the same."""
    return value if isinstance(value, str) else str(value).lower()
