"""What a change means: the tags, owners, columns and so on that differ between an aspect's two values."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from msgspec import Struct

from lakemark.model import codec, urns
from lakemark.model.codec import Json
from lakemark.model.column_types import type_key
from lakemark.model.columns import COLUMN_ARRAYS, SCHEMA, column_name, renamed
from lakemark.model.errors import clip
from lakemark.model.records import Transition
from lakemark.model.tag_changes import TAG_PROPAGATION, read_tag_change, reason

Impact = Literal["NONE", "PATCH", "MINOR", "MAJOR"]
IMPACTS: tuple[Impact, ...] = ("NONE", "PATCH", "MINOR", "MAJOR")


class ChangeEvent(Struct, rename="camel", omit_defaults=True):
    entity_urn: str
    category: str
    operation: str
    sem_ver_change: Impact
    description: str
    modifier: str | None = None
    parameters: dict[str, Any] | None = None


Differ = Callable[[str, Json, Json], Iterator[ChangeEvent]]


@dataclass(frozen=True)
class _Members:
    """An array whose entries each name something."""

    category: str
    noun: str
    array: str
    # The field of an entry that holds the URN; None where the entries are URNs.
    field: str | None
    parameter: str

    def __call__(self, urn: str, before: Json, after: Json) -> Iterator[ChangeEvent]:
        old, new = self._entries(before), self._entries(after)
        for key in {**old, **new}:
            if key not in old or key not in new:
                operation, verb = ("ADD", "added") if key in new else ("REMOVE", "removed")
            elif old[key] != new[key]:
                operation, verb = "MODIFY", "changed"
            else:
                continue
            target, role = key
            parameters = {self.parameter: target, **({"ownerType": role} if role else {})}
            text = f"The {self.noun} '{urns.short_name(target)}' was {verb}."
            yield ChangeEvent(urn, self.category, operation, "MINOR", text, target, parameters)

    def _entries(self, value: Json) -> dict[tuple[str, str | None], Any]:
        entries = value.get(self.array, ())
        if self.field is None:
            return {(entry, None): None for entry in entries}
        # One owner can hold several roles, and a structured property has values that can change.
        return {(entry[self.field], entry.get("type")): entry.get("values") for entry in entries}


_TAGS = _Members("TAG", "tag", "tags", "tag", "tagUrn")
_TERMS = _Members("GLOSSARY_TERM", "term", "terms", "urn", "termUrn")


def _text(field: str, urn: str, before: Json, after: Json) -> Iterator[ChangeEvent]:
    old, new = before.get(field) or None, after.get(field) or None
    if old != new:
        operation = "ADD" if old is None else "REMOVE" if new is None else "MODIFY"
        text = f"The description is now '{clip(new)}'." if new else "The description was removed."
        impact: Impact = "PATCH" if operation == "MODIFY" else "MINOR"
        yield ChangeEvent(urn, "DOCUMENTATION", operation, impact, text, None, {"description": new or old})


def _columns(aspect: str, urn: str, before: Json, after: Json, renames: dict[str, str] | None) -> Iterator[ChangeEvent]:
    old, new = (
        {column["fieldPath"]: column for column in value.get(COLUMN_ARRAYS[aspect], ())} for value in (before, after)
    )
    formers = renamed(old, new, renames)
    old.update({path: old.pop(former) for path, former in formers.items()})
    for path in {**old, **new}:
        was, now, column = old.get(path, {}), new.get(path, {}), urns.column(urn, path)
        if was == now:
            continue
        if aspect == SCHEMA and (change := _structural_change(was, now)):
            operation, impact, what = change
            facts = {"fieldUrn": column, "fieldPath": path, "nullable": (now or was).get("nullable", False)}
            if path in formers:
                facts |= {"modificationCategory": "RENAME", "previousFieldPath": formers[path]}
            text = f"The column '{column_name(path)}' {what}."
            yield ChangeEvent(urn, "TECHNICAL_SCHEMA", operation, impact, text, column, facts)
        events = _annotations(column, was, now)
        if path in formers:
            # A consumer has not heard of the new URN, so it is told of all that the column has kept.
            events = [*_annotations(column, {}, now), *(one for one in events if one.operation == "REMOVE")]
        for event in events:
            event.parameters = {**(event.parameters or {}), "fieldPath": path, "parentUrn": urn}
            yield event


def _annotations(column: str, was: Json, now: Json) -> list[ChangeEvent]:
    return [
        *_text("description", column, was, now),
        *_TAGS(column, was.get("globalTags", {}), now.get("globalTags", {})),
        *_TERMS(column, was.get("glossaryTerms", {}), now.get("glossaryTerms", {})),
    ]


def _propagated_tag(urn: str, body: bytes) -> ChangeEvent:
    value = read_tag_change(body)
    # DataHub's own propagation marks a tag with this context, which is JSON in a string.
    parameters: Json = {"tagUrn": value.tag, "propagated": True, "context": '{"propagated":"true"}'}
    if value.cause:
        parameters["cause"] = value.cause
    if column := urns.split_column(urn):
        parameters |= {"fieldPath": urns.unescape(column[1]), "parentUrn": column[0]}
    text = (
        f"The propagated tag '{urns.short_name(value.tag)}' was {value.change}, {reason(value.cause, value.is_added)}."
    )
    return ChangeEvent(urn, "TAG", "ADD" if value.is_added else "REMOVE", "MINOR", text, value.tag, parameters)


def _structural_change(was: Json, now: Json) -> tuple[str, Impact, str] | None:
    if not was:
        return "ADD", "MINOR", "was added"
    if not now:
        return "REMOVE", "MAJOR", "was dropped"
    if was["fieldPath"] != now["fieldPath"]:
        return "MODIFY", "MAJOR", f"was renamed from '{column_name(was['fieldPath'])}'"
    if _type_of(was) != _type_of(now):
        return "MODIFY", "MAJOR", f"changed type from {was['nativeDataType']} to {now['nativeDataType']}"
    for flag, meaning in (("nullable", "nullable"), ("isPartOfKey", "part of the key")):
        if was.get(flag, False) != now.get(flag, False):
            return "MODIFY", "MAJOR", f"is {'now' if now.get(flag) else 'no longer'} {meaning}"
    return None


def _type_of(column: Json) -> object:
    return type_key(column["nativeDataType"]) if column["nativeDataType"] else column["type"]


def _version(urn: str, before: Json, after: Json) -> Iterator[ChangeEvent]:
    old, new = (value.get("version", {}).get("versionTag") for value in (before, after))
    if (old, before.get("versionSet")) != (new, after.get("versionSet")):
        operation = "ADD" if not before else "MODIFY" if after else "REMOVE"
        text = f"The version is now '{new}'." if after else "It left its version set."
        yield ChangeEvent(urn, "VERSIONING", operation, "MINOR", text, (after or before)["versionSet"])


_DESCRIBED = (
    "chartInfo containerProperties dashboardInfo dataFlowInfo dataJobInfo dataProductProperties "
    "datasetProperties domainProperties applicationProperties editableChartProperties "
    "editableContainerProperties editableDashboardProperties editableDataFlowProperties "
    "editableDataJobProperties editableDatasetProperties editableMlModelProperties mlModelProperties "
    "tagProperties"
)
_COLUMN_CATEGORIES = ("TECHNICAL_SCHEMA", "DOCUMENTATION", "TAG", "GLOSSARY_TERM")
_MEMBERS = {
    "globalTags": _TAGS,
    "glossaryTerms": _TERMS,
    "ownership": _Members("OWNERSHIP", "owner", "owners", "owner", "ownerUrn"),
    "domains": _Members("DOMAIN", "domain", "domains", None, "domainUrn"),
    "applications": _Members("APPLICATION", "application", "applications", None, "applicationUrn"),
    "structuredProperties": _Members("STRUCTURED_PROPERTY", "property", "properties", "propertyUrn", "propertyUrn"),
    "dataProductProperties": _Members("ASSET_MEMBERSHIP", "asset", "assets", "destinationUrn", "assetUrn"),
}
# The aspect, the categories that it can give, and how to find its events.
_RULES: list[tuple[str, tuple[str, ...], Differ]] = [
    *((aspect, (members.category,), members) for aspect, members in _MEMBERS.items()),
    *((aspect, ("DOCUMENTATION",), partial(_text, "description")) for aspect in _DESCRIBED.split()),
    ("glossaryTermInfo", ("DOCUMENTATION",), partial(_text, "definition")),
    ("glossaryNodeInfo", ("DOCUMENTATION",), partial(_text, "definition")),
    ("versionProperties", ("VERSIONING",), _version),
]
_DIFFERS: dict[str, list[Differ]] = defaultdict(list)
ASPECTS_BY_CATEGORY = {category: set(COLUMN_ARRAYS) for category in _COLUMN_CATEGORIES}
ASPECTS_BY_CATEGORY["TAG"].add(TAG_PROPAGATION)
for _aspect, _categories, _differ in _RULES:
    _DIFFERS[_aspect].append(_differ)
    for _category in _categories:
        ASPECTS_BY_CATEGORY.setdefault(_category, set()).add(_aspect)


def events_of(transition: Transition) -> list[ChangeEvent]:
    change = transition.change
    if change.aspect == TAG_PROPAGATION:
        return [_propagated_tag(change.urn, change.value or b"")]
    if change.is_purged or transition.successor or not (change.aspect in _DIFFERS or change.aspect in COLUMN_ARRAYS):
        return []
    before, after = codec.decode(transition.before or b"{}"), change.decoded() or {}
    if change.aspect in COLUMN_ARRAYS:
        return list(_columns(change.aspect, change.urn, before, after, transition.renames))
    return [event for differ in _DIFFERS[change.aspect] for event in differ(change.urn, before, after)]
