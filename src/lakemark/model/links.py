"""The edges that an aspect's value states, and how to take a reference out of a value."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from lakemark.model import limits, urns
from lakemark.model.codec import Json
from lakemark.model.columns import COLUMN_ARRAYS
from lakemark.model.definitions import Type
from lakemark.model.errors import TooLarge
from lakemark.model.lineage import DETAILS
from lakemark.model.paths import Path
from lakemark.model.propagation import BLOCKS
from lakemark.model.records import EdgeKind
from lakemark.model.registry import AspectType
from lakemark.model.structures import CONFIDENTIALITY

TAGGED_WITH = "TaggedWith"
_DOWNSTREAM_OF = "DownstreamOf"
_INPUT_FIELDS = "inputFields"
_SUBJECTS = "querySubjects"
_FINE_GRAINED = "fineGrainedLineages"
_LOST: Any = object()


class Link(NamedTuple):
    """An edge between URNs. `note` is a column edge's transformation, or a tag's attribution source."""

    source: str
    relationship: str
    target: str
    kind: EdgeKind
    via: str | None = None
    note: str | None = None


def has_links(aspect: AspectType) -> bool:
    return bool(aspect.relationships) or aspect.name in (_INPUT_FIELDS, _SUBJECTS, CONFIDENTIALITY, DETAILS)


def links_of(aspect: AspectType, urn: str, value: Json) -> dict[Link, None]:
    """An ordered set of the edges that an aspect of `urn` states."""
    links: dict[Link, None] = {}
    for relationship, target, holder in aspect.edge_paths.find(value):
        for one in target if isinstance(target, list) else (target,):
            if not (isinstance(one, str) and urns.is_reference(one)):
                continue
            kind, via, note = EdgeKind.PLAIN, None, None
            if relationship.is_lineage:
                kind = EdgeKind.FROM_TARGET if relationship.is_upstream else EdgeKind.TO_TARGET
            elif aspect.name == "globalTags":
                kind, note = EdgeKind.TAG, _attribution(holder)
            elif aspect.name == BLOCKS:
                kind = EdgeKind.BLOCK
            if relationship.via:
                via = holder.get(relationship.via.rpartition("/")[2])
                via = via if isinstance(via, str) and urns.is_reference(via) else None
            links[Link(urn, relationship.name, _column(one) or one, kind, via, note)] = None
    if aspect.name in COLUMN_ARRAYS:
        links.update(dict.fromkeys(_column_tags(urn, value[COLUMN_ARRAYS[aspect.name]])))
    elif aspect.name == CONFIDENTIALITY and value["confidential"]:
        links[Link(urn, "ConfidentialIn", urns.DEFAULT_METALAKE, EdgeKind.CONFIDENTIAL)] = None
    elif aspect.name == _SUBJECTS:
        # DataHub keeps no edge for these. They decide who sees the query's SQL.
        named = (entry["entity"] for entry in value["subjects"])
        links.update({Link(urn, "HasSubject", _column(one) or one, EdgeKind.PLAIN): None for one in named})
    elif aspect.name == DETAILS:
        uses = ((use["downstream"], _column(use["upstream"])) for use in value.get("indirect", ()))
        links.update({Link(table, "ShapedBy", column, EdgeKind.INDIRECT): None for table, column in uses if column})
    elif aspect.name == _INPUT_FIELDS:
        links.update(dict.fromkeys(_input_fields(urn, value["fields"])))
    elif _FINE_GRAINED in value and _FINE_GRAINED in aspect.schema.records[aspect.record]:
        links.update(dict.fromkeys(_column_lineage(urn, aspect, value[_FINE_GRAINED])))
    _check_count(len(links))
    return links


def _check_count(edges: int) -> None:
    if edges > limits.ASPECT_EDGES:
        raise TooLarge(f"the value states {edges:,} edges; the limit is {limits.ASPECT_EDGES:,}")


def _attribution(entry: Json) -> str | None:
    source: str | None = entry["attribution"].get("source") if "attribution" in entry else None
    return source


def _column(urn: str) -> str | None:
    """A column's URN as its table's schema would spell it; None for any other URN."""
    parts = urns.split_column(urn)
    return urns.column(*parts) if parts else None


def _column_tags(urn: str, columns: list[Json]) -> Iterator[Link]:
    for column in columns:
        if "globalTags" in column and column["fieldPath"]:
            source = urns.column(urn, column["fieldPath"])
            for entry in column["globalTags"]["tags"]:
                yield Link(source, TAGGED_WITH, entry["tag"], EdgeKind.TAG, None, _attribution(entry))


def _input_fields(urn: str, fields: list[Json]) -> Iterator[Link]:
    for field in fields:
        upstream, path = _column(field["schemaFieldUrn"]), field.get("schemaField", {}).get("fieldPath")
        # A computed field names itself.
        if upstream and path and upstream != urns.column(urn, path):
            yield Link(urns.column(urn, path), _DOWNSTREAM_OF, upstream, EdgeKind.FROM_TARGET)


def _column_lineage(urn: str, aspect: AspectType, entries: list[Json]) -> Iterator[Link]:
    _check_count(sum(len(e.get("upstreams", ())) * len(e.get("downstreams", ())) for e in entries))
    job = None if aspect.name == "upstreamLineage" else urn
    kind = EdgeKind.FROM_TARGET
    for entry in entries:
        upstreams = [found for found in map(_column, entry.get("upstreams", ())) if found]
        via = entry.get("query", job)
        transform = entry["transformOperation"][:200].replace("\x00", "") if "transformOperation" in entry else None
        for downstream in map(_column, entry.get("downstreams", ())):
            if downstream:
                for upstream in upstreams:
                    yield Link(downstream, _DOWNSTREAM_OF, upstream, kind, via, transform)


def with_urns_replaced(value: Any, replacements: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {name: with_urns_replaced(item, replacements) for name, item in value.items()}
    if isinstance(value, list):
        return [with_urns_replaced(item, replacements) for item in value]
    return replacements.get(_column(value) or value, value) if isinstance(value, str) else value


def without_reference(aspect: AspectType, value: Json, urn: str) -> Json | None:
    """Drop the nearest array entry or optional field around each reference; None if that is the aspect."""
    paths = list(aspect.relationships)
    if aspect.name == "domains":
        paths.append(("domainAssociations", "*", "domain"))
    for path in paths:
        value = _without(aspect, aspect.record, value, path, urn)
        if value is _LOST:
            return None
    return value


def _without(aspect: AspectType, type_: Type | None, value: Any, path: Path, urn: str) -> Any:
    if not path and not isinstance(value, list):
        return _LOST if value == urn else value
    step, rest = (path[0], path[1:]) if path else ("*", ())
    inner = aspect.schema.child(type_, step)
    if isinstance(value, list):
        return [kept for item in value if (kept := _without(aspect, inner, item, rest, urn)) is not _LOST]
    if not isinstance(value, dict):
        return value
    fields = aspect.schema.fields_of(type_)
    result = {}
    for name, item in value.items():
        kept = _without(aspect, inner, item, rest, urn) if step in ("*", name) else item
        if kept is not _LOST:
            result[name] = kept
        elif step != "*" and (fields is None or fields[name].required):
            return _LOST
    return result
