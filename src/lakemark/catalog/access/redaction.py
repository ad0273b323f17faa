"""Taking out of the values that a caller reads whatever names something hidden. Free text is not rewritten."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from msgspec import structs

from lakemark.catalog.access.authorizer import Authorizer
from lakemark.model import access, codec, urns
from lakemark.model.codec import Json
from lakemark.model.column_paths import ColumnFilter, is_path_field
from lakemark.model.columns import SCHEMA
from lakemark.model.definitions import Type
from lakemark.model.records import Aspect, Change, Transition
from lakemark.model.registry import AspectType, Registry
from lakemark.model.schema import shape_of
from lakemark.model.tag_changes import TAG_PROPAGATION, read_tag_change

_URN = re.compile(rb'("urn:li:([A-Za-z0-9_]+):[^"\\]*+(?:\\.[^"\\]*+)*+")')
# A platform's name is in the URN of each of its datasets.
_PLATFORM = frozenset({b"dataPlatform"})
_VOCABULARY = _PLATFORM | {kind.encode() for kind in access.VOCABULARY}
# Optional in the model, but an entry of column lineage says nothing without them.
_ESSENTIAL = ("upstreams", "downstreams")
_BLANK_SCHEMA = {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}}
_UNKNOWN_ACTOR = "urn:li:corpuser:unknown"
_LOST: Any = object()
# (node, aspect, value).
Value = tuple[int, str, bytes | None]


def redacted(authorizer: Authorizer, registry: Registry, values: Sequence[Value]) -> list[bytes | None]:
    """In a fixed number of statements. A value that makes no sense without its hidden part becomes None."""
    if authorizer.permissions is None or authorizer.sees_everything:
        return [body for _, _, body in values]
    always_open = _PLATFORM if authorizer.permissions.hides_vocabulary else _VOCABULARY
    named = [_named(body, always_open) if body else [] for _, _, body in values]
    hidden = authorizer.hidden_urns({urn for some in named for urn in some if "\x00" not in urn})
    columns = authorizer.column_filters({node for node, _, _ in values})
    if not (hidden or columns):
        return [body for _, _, body in values]
    bodies = []
    for (node, name, body), own in zip(values, named, strict=True):
        if body and (node in columns or not hidden.isdisjoint(own)) and not name.endswith("Key"):
            aspect = registry.aspects.get(name)
            body = _Redactor(aspect, hidden, columns.get(node)).whole(body) if aspect else None
        bodies.append(body)
    return bodies


def _named(body: bytes, always_open: Collection[bytes]) -> list[str]:
    found = [codec.decode(text) for text, kind in _URN.findall(body) if kind not in always_open]
    if b'"parentField"' in body:
        specs = codec.decode(body).get("foreignKeysSpecs", {}).values()
        found += filter(None, (_foreign_column(key) for spec in specs for key in spec["foreignKey"].values()))
    return found


def _foreign_column(record: Json) -> str | None:
    """The older form of a foreign key names another table's column in two fields."""
    table, path = record.get("parentDataset"), record.get("parentField")
    return urns.column(table, path) if isinstance(table, str) and isinstance(path, str) else None


def redact_aspects(authorizer: Authorizer, registry: Registry, held: dict[int, dict[str, Aspect]]) -> None:
    """In place, for what `aspects.of_nodes` gave."""
    if held and not authorizer.sees_everything:
        changes = [aspect.change for own in held.values() for aspect in own.values()]
        for change, body in zip(changes, redacted(authorizer, registry, list(map(_value_of, changes))), strict=True):
            change.value = body
            if body is None:
                del held[change.node][change.aspect]


def visible_changes(authorizer: Authorizer, registry: Registry, changes: list[Change]) -> list[Change]:
    visible = authorizer.visible_ids({change.node for change in changes})
    changes = [change for change in changes if change.node in visible]
    bodies = redacted(authorizer, registry, list(map(_value_of, changes)))
    return [structs.replace(change, value=body) for change, body in zip(changes, bodies, strict=True) if body]


def visible_transitions(authorizer: Authorizer, registry: Registry, found: list[Transition]) -> list[Transition]:
    """Without those of hidden nodes, and those that changed only hidden parts."""
    if authorizer.sees_everything:
        return found
    places = {one.change.revision: place for place, one in enumerate(found)}
    seen = authorizer.visible_ids({one.change.node for one in found})
    found = [one for one in found if one.change.node in seen]
    of_tags = _visible_tag_changes(authorizer, [one.change for one in found if one.change.aspect == TAG_PROPAGATION])
    found = [one for one in found if one.change.aspect != TAG_PROPAGATION]
    pairs = [(one.change.node, one.change.aspect, body) for one in found for body in (one.change.value, one.before)]
    bodies = redacted(authorizer, registry, pairs)
    of_aspects = [
        Transition(structs.replace(one.change, value=value), before)
        for one, value, before in zip(found, bodies[::2], bodies[1::2], strict=True)
        if (value, before) == (one.change.value, one.before) or _decoded(value) != _decoded(before)
    ]
    return sorted(of_aspects + of_tags, key=lambda one: places[one.change.revision])


def _visible_tag_changes(authorizer: Authorizer, changes: list[Change]) -> list[Transition]:
    """A cause that names anything hidden is left out whole, with its writer and its run."""
    values = [read_tag_change(change.value or b"") for change in changes]
    hidden = authorizer.hidden_urns(
        {urn for one in values for urn in (one.tag, *(one.cause.urns if one.cause else ()))}
    )
    found = []
    for change, value in zip(changes, values, strict=True):
        if value.cause is None or not hidden.isdisjoint(value.cause.urns):
            value.cause = None
            change = structs.replace(change, value=codec.encode(value), actor=_UNKNOWN_ACTOR, run=None)
        if value.tag not in hidden:
            found.append(Transition(change, None))
    return found


def _value_of(change: Change) -> Value:
    return change.node, change.aspect, change.value


def _decoded(body: bytes | None) -> Any:
    return body and codec.decode(body)


class _Redactor:
    """Drops the nearest array entry or optional field around each hidden URN and column name."""

    def __init__(self, aspect: AspectType, hidden: Collection[str], columns: ColumnFilter | None) -> None:
        self._aspect, self._hidden, self._columns = aspect, hidden, columns

    def whole(self, body: bytes) -> bytes | None:
        value = self._kept(self._aspect.record, codec.decode(body), "", "", in_entry=False)
        if value is _LOST:
            return None
        if self._columns and self._aspect.name == SCHEMA:
            # These spell out what a table, or a struct, has inside.
            value.update(platformSchema=_BLANK_SCHEMA, hash="")
            for field in value["fields"]:
                if self._columns.holds_closed(field["fieldPath"]):
                    field["nativeDataType"] = field["nativeDataType"].partition("<")[0].partition("(")[0]
                    field.pop("jsonProps", None)
        return codec.encode(value)

    def _hides(self, text: str, name: str, holder: str) -> bool:
        if text in self._hidden or self._columns is None:
            return text in self._hidden
        # The samples of a struct have the values of its parts.
        has_values = self._aspect.timeseries and is_path_field(name, holder)
        return self._columns.hides_text(text, name, holder) or (has_values and self._columns.holds_closed(text))

    def _kept(self, type_: Type | None, value: Any, name: str, holder: str, in_entry: bool) -> Any:
        schema = self._aspect.schema
        if isinstance(value, str):
            return _LOST if self._hides(value, name, holder) else value
        if isinstance(value, list):
            inner = schema.child(type_, "*")
            items = [kept for item in value if (kept := self._kept(inner, item, name, holder, True)) is not _LOST]
            return _LOST if in_entry and value and not items else items
        if not isinstance(value, dict):
            return value
        if _foreign_column(value) in self._hidden:
            return _LOST
        fields, result = schema.fields_of(type_) or {}, {}
        for key, item in value.items():
            kept = _LOST if key in self._hidden else self._kept(schema.child(type_, key), item, key, name, in_entry)
            if kept is not _LOST:
                result[key] = kept
            elif (
                shape_of(type_, "union")
                or (key in fields and fields[key].required)
                or key in _ESSENTIAL
                or is_path_field(key, name)
            ):
                return _LOST
        return result
