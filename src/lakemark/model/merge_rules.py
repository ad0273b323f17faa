"""Which rule each part of each aspect is merged by, and when two facts say the same."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from lakemark.model import codec
from lakemark.model.column_types import type_class, type_key
from lakemark.model.columns import COLUMN_ARRAYS, EDITS, SCHEMA
from lakemark.model.facts import ColumnEdges, ColumnEdits, Columns, Entries, Fact, FactPath, Fields, Rule, Shape, Whole
from lakemark.model.lineage import DETAILS, NO_STAMP
from lakemark.model.placement import INSTANCE
from lakemark.model.registry import AspectType

_WORDS, _STRUCTURE, _FIRST, _STAMP = map(Whole, (Rule.WORDS, Rule.STRUCTURE, Rule.FIRST, Rule.STAMP))
_WORD_FIELDS = ("description", "definition", "name", "displayName", "title", "label", "colorHex")
_STAMP_FIELDS = ("auditStamp", "created", "createStamp", "lastModified")
# PostgreSQL names a schema or leaves it out, depending on the reader's search path.
_QUALIFIER = re.compile(r"\b\w{1,63}\.")
# DataHub's connectors give this actor to the time at which they ran.
_CONNECTOR = "urn:li:corpuser:_ingestion"
_STAMPS = dict.fromkeys(_STAMP_FIELDS, _STAMP)


def _by(*names: str) -> Callable[[Any], FactPath]:
    return lambda entry: tuple(entry.get(name, "") for name in names)


_TAGS = Fields({"tags": Entries(_by("tag"))})
_TERMS = Fields({"terms": Entries(_by("urn")), **_STAMPS}, required={"auditStamp": NO_STAMP})
_COLUMN: dict[str, Shape] = {"description": _WORDS, "label": _WORDS, "globalTags": _TAGS, "glossaryTerms": _TERMS}
_UNTYPED = {"type": ["", type_class(None)]}
_SHAPES: dict[str, Shape] = {
    "globalTags": _TAGS,
    "glossaryTerms": _TERMS,
    "ownership": Fields({"owners": Entries(_by("owner", "type", "typeUrn")), **_STAMPS}),
    "institutionalMemory": Fields({"elements": Entries(_by("url", "description"))}),
    "structuredProperties": Fields({"properties": Entries(_by("propertyUrn"), Rule.WORDS)}),
    SCHEMA: Fields(
        {
            COLUMN_ARRAYS[SCHEMA]: Columns(Fields(_COLUMN, _STRUCTURE, _UNTYPED)),
            **dict.fromkeys(("primaryKeys", "foreignKeys"), _STRUCTURE),
        },
        _FIRST,
    ),
    EDITS: Fields({COLUMN_ARRAYS[EDITS]: ColumnEdits(Fields(_COLUMN)), **_STAMPS}),
    DETAILS: Fields({"indirect": Entries(_by("downstream", "upstream")), "untraced": Entries(_by("fieldPath"))}),
    INSTANCE: Fields(),
    **dict.fromkeys(("status", "viewProperties"), Fields({}, _STRUCTURE)),
    **dict.fromkeys(("container", "subTypes", "browsePaths", "browsePathsV2"), _STRUCTURE),
    **dict.fromkeys(("domains", "deprecation"), _WORDS),
}


@cache
def shape_of(aspect: AspectType) -> Shape:
    """An aspect that has words, properties or lineage is merged by field. Any other is taken whole."""
    if aspect.name in _SHAPES:
        return _SHAPES[aspect.name]
    fields = aspect.schema.records[aspect.record]
    shapes: dict[str, Shape] = {name: _WORDS for name in _WORD_FIELDS if name in fields}
    if aspect.name in ("datasetProperties", "containerProperties"):
        shapes["name"] = _STRUCTURE
    if "customProperties" in fields:
        shapes["customProperties"] = Fields()
    for path, relationship in aspect.relationships.items():
        if relationship.is_lineage and path[1:2] == ("*",):
            shapes[path[0]] = Entries(_at(path[2:]))
    if "fineGrainedLineages" in fields:
        shapes["fineGrainedLineages"] = ColumnEdges()
    if is_editable(aspect):
        shapes |= _STAMPS
    return Fields(shapes) if shapes else Whole(Rule.LATEST)


def _at(steps: FactPath) -> Callable[[Any], FactPath]:
    def key(entry: Any) -> FactPath:
        for step in steps:
            entry = entry.get(step, entry) if isinstance(entry, dict) else entry
        return (entry if isinstance(entry, str) else codec.encode(entry).decode(),)

    return key


def is_editable(aspect: AspectType) -> bool:
    """DataHub keeps people's words in such aspects, apart from the database's."""
    return "editable" in aspect.name.lower()


def is_column(path: FactPath) -> bool:
    """Of a path in a table's schema: whether it is the fact that a column is there."""
    return len(path) == 2 and path[0] == COLUMN_ARRAYS[SCHEMA]


def content(fact: Fact | None) -> object:
    """What a fact says, apart from when it was said."""
    if fact is None or fact.rule is Rule.STAMP:
        return None
    if isinstance(fact.value, dict) and fact.value.keys() == {"time", "actor"} and fact.value["actor"] == _CONNECTOR:
        return _CONNECTOR
    if fact.rule is Rule.SET and isinstance(fact.value, dict):
        said = {name: item for name, item in fact.value.items() if name not in _STAMP_FIELDS}
        return said | {"attribution": said["attribution"] | {"time": 0}} if "attribution" in said else said
    return fact.value


def meaning(path: FactPath, fact: Fact) -> object:
    """The same for two sources' spellings of one piece of structure."""
    value = fact.value
    if is_column(path[:-1]) and path[-1] == "type":
        return type_key(value[0])
    if path == ("viewLogic",):
        return _QUALIFIER.sub("", value).strip().rstrip(";").split()
    if path == ("foreignKeys",):
        return sorted((key["sourceFields"], key["foreignFields"]) for key in value)
    return value
