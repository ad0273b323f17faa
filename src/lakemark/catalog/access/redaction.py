"""Taking out of the values that a caller reads whatever names something hidden. Free text is not rewritten."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from msgspec import structs

from lakemark.catalog.access.authorizer import Authorizer
from lakemark.model import access, codec, urns
from lakemark.model.columns import SCHEMA
from lakemark.model.definitions import Type
from lakemark.model.records import Aspect, Change, Transition
from lakemark.model.registry import AspectType, Registry

_URN = re.compile(rb'("urn:li:([A-Za-z0-9_]+):[^"\\]*+(?:\\.[^"\\]*+)*+")')
# A platform's name is in the URN of each of its datasets.
_PLATFORM = frozenset({b"dataPlatform"})
_VOCABULARY = _PLATFORM | {kind.encode() for kind in access.VOCABULARY}
_PATH_FIELDS = frozenset({"fieldPath", "fieldPaths", "primaryKeys", "fieldName", "fieldNames", "nestedIn"})
# Optional in the model, but an entry of column lineage says nothing without them.
_ESSENTIAL = ("upstreams", "downstreams")
_BLANK_SCHEMA = {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}}
_LOST: Any = object()
# (node, aspect, value).
Value = tuple[int, str, bytes | None]


def redacted(authorizer: Authorizer, registry: Registry, values: Sequence[Value]) -> list[bytes | None]:
    """In a fixed number of statements. A value that makes no sense without its hidden part becomes None."""
    if authorizer.permissions is None or authorizer.sees_everything:
        return [body for _, _, body in values]
    always_open = _PLATFORM if authorizer.permissions.hides_vocabulary else _VOCABULARY
    named = [
        [codec.decode(text) for text, kind in _URN.findall(body) if kind not in always_open] if body else []
        for _, _, body in values
    ]
    hidden = authorizer.hidden_urns({urn for some in named for urn in some if "\x00" not in urn})
    columns = (
        authorizer.hidden_columns({node for node, _, _ in values}) if authorizer.permissions.with_hidden_columns else {}
    )
    if not (hidden or columns):
        return [body for _, _, body in values]
    bodies = []
    for (node, name, body), own in zip(values, named, strict=True):
        if body and (node in columns or not hidden.isdisjoint(own)) and not name.endswith("Key"):
            aspect = registry.aspects.get(name)
            body = _Redactor(aspect, hidden, columns.get(node, ())).whole(body) if aspect else None
        bodies.append(body)
    return bodies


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
    seen = authorizer.visible_ids({one.change.node for one in found})
    found = [one for one in found if one.change.node in seen]
    pairs = [(one.change.node, one.change.aspect, body) for one in found for body in (one.change.value, one.before)]
    bodies = redacted(authorizer, registry, pairs)
    return [
        Transition(structs.replace(one.change, value=value), before)
        for one, value, before in zip(found, bodies[::2], bodies[1::2], strict=True)
        if (value, before) == (one.change.value, one.before) or _decoded(value) != _decoded(before)
    ]


def _value_of(change: Change) -> Value:
    return change.node, change.aspect, change.value


def _decoded(body: bytes | None) -> Any:
    return body and codec.decode(body)


class _Redactor:
    """Drops the nearest array entry or optional field around each hidden URN and column name."""

    def __init__(self, aspect: AspectType, hidden: Collection[str], paths: Collection[str]) -> None:
        self._aspect, self._hidden, self._paths = aspect, hidden, paths

    def whole(self, body: bytes) -> bytes | None:
        value = self._kept(self._aspect.record, codec.decode(body), "", in_entry=False)
        if value is _LOST:
            return None
        if self._paths and self._aspect.name == SCHEMA:
            value.update(platformSchema=_BLANK_SCHEMA, hash="")
        return codec.encode(value)

    def _kept(self, type_: Type | None, value: Any, name: str, in_entry: bool) -> Any:
        schema = self._aspect.schema
        if isinstance(value, str):
            is_hidden = value in self._hidden or (name in _PATH_FIELDS and urns.escape(value) in self._paths)
            return _LOST if is_hidden else value
        if isinstance(value, list):
            inner = schema.child(type_, "*")
            items = [kept for item in value if (kept := self._kept(inner, item, name, True)) is not _LOST]
            return _LOST if in_entry and value and not items else items
        if not isinstance(value, dict):
            return value
        fields, result = schema.fields_of(type_) or {}, {}
        for key, item in value.items():
            kept = _LOST if key in self._hidden else self._kept(schema.child(type_, key), item, key, in_entry)
            if kept is not _LOST:
                result[key] = kept
            elif (key in fields and fields[key].required) or key in _ESSENTIAL or key in _PATH_FIELDS:
                return _LOST
        return result
