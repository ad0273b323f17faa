"""Two values of an aspect, compared as a person would: columns added, dropped and retyped, tags, owners, fields."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal

from msgspec import Struct

from lakemark.model import codec, urns
from lakemark.model.codec import Json
from lakemark.model.column_types import type_key
from lakemark.model.columns import COLUMN_ARRAYS, SCHEMA, SUSPECTED_RENAME, column_name, renamed
from lakemark.model.errors import clip
from lakemark.model.lineage import DETAILS as LINEAGE_DETAILS
from lakemark.model.owner_roles import role_label
from lakemark.model.placement import ALIASES
from lakemark.model.propagation import BLOCKS
from lakemark.model.retention import CLOCK
from lakemark.model.tag_changes import TAG_PROPAGATION, Cause, TagChange, read_tag_change, reason

Verb = Literal["added", "dropped", "changed", "retyped", "renamed", "merged"]
# Who wrote a value, and when, is said by the change itself.
_STAMPS = frozenset({"created", "lastModified", "auditStamp", "attribution", "createdOn", "updatedOn", "hash"})
_BOOKKEEPING = frozenset(
    {CLOCK, "browsePaths", "browsePathsV2", "dataPlatformInstance", "crawlRecord", "dbtRecord", ALIASES}
)
# The aspects that list other entities: what each entry is called, the array, and the field with the entry's URN.
_LISTS: dict[str, list[tuple[str, str, str | None]]] = {
    "globalTags": [("tag", "tags", "tag")],
    "glossaryTerms": [("term", "terms", "urn")],
    "ownership": [("owner", "owners", "owner")],
    "domains": [("domain", "domains", None)],
    "upstreamLineage": [("upstream", "upstreams", "dataset")],
    "dataJobInputOutput": [("input", "inputDatasets", None), ("output", "outputDatasets", None)],
    BLOCKS: [("tag block", "blocks", "upstream")],
}
_SUBJECTS = {"description": "description", "name": "name", "container": "parent", "typeNames": "type", "title": "title"}
_FIELDS_IN_WORDS = {
    **{f"{aspect}.definition": "definition" for aspect in ("glossaryTermInfo", "glossaryNodeInfo")},
    **{f"{aspect}.parentNode": "group" for aspect in ("glossaryTermInfo", "glossaryNodeInfo")},
    "domainProperties.parentDomain": "parent domain",
}
# Of a value that a sentence quotes.
QUOTED_CHARS = 80
_OWNER_ROLE = "role of owner"


class Difference(Struct):
    aspect: str
    change: Verb
    # "column", "tag", "owner", "description", "property" and so on; "field" for any other part of the aspect.
    subject: str
    # A column's name, a tag's URN, a property's key, a field's name.
    name: str
    # The column that it is said of.
    column: str | None
    before: Any
    after: Any
    # All of that as a short sentence.
    text: str = ""
    # For a propagated tag, unless the reader may not see it.
    cause: Cause | None = None


def differences(
    aspect: str, before: bytes | None, after: bytes | None, renames: Mapping[str, str] | None = None
) -> list[Difference]:
    """`renames` has the new paths of columns, by their old ones."""
    if before == after or aspect.endswith("Key") or aspect in _BOOKKEEPING:
        return []
    if aspect == TAG_PROPAGATION:
        value = read_tag_change(after or b"")
        # The rename is told, and the tag has not moved.
        return [] if value.cause and value.cause.kind == "rename" else [of_tag(value)]
    names = {column_name(old): column_name(new) for old, new in (renames or {}).items()}
    return list(_compare(aspect, codec.decode(before or b"{}"), codec.decode(after or b"{}"), names))


def of_tag(value: TagChange) -> Difference:
    change: Verb = "added" if value.is_added else "dropped"
    return Difference(TAG_PROPAGATION, change, "propagated tag", value.tag, None, None, None, cause=value.cause)


def of_merge(other: str) -> Difference:
    return Difference(ALIASES, "merged", "entity", other, None, None, None)


def urns_in(found: Iterable[Difference]) -> set[str]:
    """Those that `put_in_words` would like the names of."""
    values = (value for one in found for value in (one.name, *_values(one)))
    return {value for value in values if isinstance(value, str) and urns.is_reference(value)}


def put_in_words(found: Iterable[Difference], names: Mapping[str, str], plainly: bool = False) -> None:
    """`plainly` has words for some fields, where the API has their paths."""
    for one in found:
        one.text = _sentence(one, names, _FIELDS_IN_WORDS if plainly else {})


def heading_of(one: Difference) -> str:
    """Its sentence without the values, which that has only in part."""
    return re.split(r' (?:from|to) ["\[{]', one.text, maxsplit=1)[0]


def _values(one: Difference) -> list[Any]:
    return [*one.before, *one.after] if one.subject == _OWNER_ROLE else [one.before, one.after]


def _compare(aspect: str, old: Json, new: Json, renames: Mapping[str, str]) -> Iterator[Difference]:
    if aspect == "status" and bool(old.get("removed")) != bool(new.pop("removed", False)):
        was = bool(old.get("removed"))
        yield Difference(aspect, "changed", "removed", "", None, was, not was)
    if aspect in COLUMN_ARRAYS:
        yield from _columns(aspect, old.pop(COLUMN_ARRAYS[aspect], ()), new.pop(COLUMN_ARRAYS[aspect], ()), renames)
    # The first schema's other fields are boilerplate, and the raw schema says again what the columns say.
    if aspect == SCHEMA and not (old and new):
        return
    skipped = {"status": ("removed",), SCHEMA: ("platformSchema", "version")}.get(aspect, ())
    if aspect == "ownership":
        yield from _changed_roles(aspect, _roles(old), _roles(new))
    yield from _lists(aspect, aspect, None, old, new)
    yield from _members(aspect, "column lineage", None, _column_edges(old), _column_edges(new))
    if aspect == LINEAGE_DETAILS:
        yield from _members(aspect, "indirect source", None, _indirect_sources(old), _indirect_sources(new))
    yield from _mapped(aspect, lambda _: "property", None, *(v.pop("customProperties", {}) for v in (old, new)))
    if aspect == "structuredProperties":
        yield from _mapped(aspect, lambda _: "property", None, _assigned(old), _assigned(new))
    yield from _fields(aspect, None, *({k: v for k, v in value.items() if k not in skipped} for value in (old, new)))


def _columns(aspect: str, before: list[Json], after: list[Json], renames: Mapping[str, str]) -> Iterator[Difference]:
    olds, news = ({column_name(entry.pop("fieldPath")): entry for entry in entries} for entries in (before, after))
    for name, former in renamed(olds, news, renames).items():
        olds[name] = olds.pop(former)
        if aspect == SCHEMA:
            yield Difference(aspect, "renamed", "column", name, name, former, name)
    for name in {**news, **olds}:
        old, new = olds.get(name, {}), news.get(name, {})
        old_type, new_type = (_type_of(entry) for entry in (old, new))
        if aspect == SCHEMA and not (name in olds and name in news):
            yield Difference(aspect, "added" if name in news else "dropped", "column", name, name, old_type, new_type)
            if name in olds:
                continue
            new = {part: new[part] for part in _LISTS if part in new}
        elif old_type != new_type and type_key(old_type or "") != type_key(new_type or ""):
            yield Difference(aspect, "retyped", "column", name, name, old_type, new_type)
        for part in ("globalTags", "glossaryTerms"):
            yield from _lists(aspect, part, name, old.pop(part, {}), new.pop(part, {}))
        yield from _fields(aspect, name, old, new)


def _type_of(entry: Json) -> str | None:
    general = next(iter(entry.pop("type", {}).get("type", ())), "").rpartition(".")[2].removesuffix("Type").lower()
    native: str | None = entry.pop("nativeDataType", None)
    return native or general or None


def _lists(aspect: str, shape: str, column: str | None, old: Json, new: Json) -> Iterator[Difference]:
    for subject, array, key in _LISTS.get(shape, ()):
        olds, news = ([entry[key] if key else entry for entry in value.pop(array, ())] for value in (old, new))
        yield from _members(aspect, subject, column, olds, news)


def _roles(ownership: Json) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for entry in ownership.get("owners", ()):
        label = role_label(entry.get("type", ""), entry.get("typeUrn"))
        found.setdefault(entry["owner"], set()).update([label] if label else ())
    return found


def _changed_roles(aspect: str, old: dict[str, set[str]], new: dict[str, set[str]]) -> Iterator[Difference]:
    for owner, roles in new.items():
        if old.get(owner, roles) != roles:
            yield Difference(aspect, "changed", _OWNER_ROLE, owner, None, sorted(old[owner]), sorted(roles))


def _assigned(value: Json) -> Json:
    entries = value.pop("properties", ())
    return {entry["propertyUrn"]: [one for union in entry["values"] for one in union.values()] for entry in entries}


def _column_edges(value: Json) -> list[str]:
    return [
        f"{_short(upstream)} → {_short(downstream)}"
        for entry in value.pop("fineGrainedLineages", ())
        for downstream in entry.get("downstreams", ())
        for upstream in entry.get("upstreams", ())
    ]


def _indirect_sources(value: Json) -> list[str]:
    return [_short(entry["upstream"]) for entry in value.pop("indirect", ())]


def _members(aspect: str, subject: str, column: str | None, old: list[str], new: list[str]) -> Iterator[Difference]:
    olds, news = dict.fromkeys(old), dict.fromkeys(new)
    yield from (Difference(aspect, "added", subject, name, column, None, None) for name in news if name not in olds)
    yield from (Difference(aspect, "dropped", subject, name, column, None, None) for name in olds if name not in news)


def _fields(aspect: str, column: str | None, old: Json, new: Json) -> Iterator[Difference]:
    return _mapped(aspect, lambda name: _SUBJECTS.get(name, "field"), column, _unstamped(old), _unstamped(new))


def _mapped(
    aspect: str, subject: Callable[[str], str], column: str | None, old: Json, new: Json
) -> Iterator[Difference]:
    for name in {**new, **old}:
        before, after = (None if value.get(name) in ([], {}) else value.get(name) for value in (old, new))
        if before != after:
            change: Verb = "added" if before is None else "dropped" if after is None else "changed"
            yield Difference(aspect, change, subject(name), name, column, before, after)


def _unstamped(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _unstamped(item) for name, item in value.items() if name not in _STAMPS}
    return [_unstamped(item) for item in value] if isinstance(value, list) else value


def _short(urn: str) -> str:
    if column := urns.split_column(urn):
        return f"{urns.label(column[0])}.{column_name(urns.unescape(column[1]))}"
    return urns.label(urn) if urns.is_reference(urn) else urn


def _quoted(value: Any, names: Mapping[str, str]) -> str:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, str):
        return f'"{clip(names.get(value, value), QUOTED_CHARS)}"'
    return clip(codec.encode(value).decode(), QUOTED_CHARS)


def _sentence(one: Difference, names: Mapping[str, str], fields: Mapping[str, str]) -> str:
    if one.subject == "removed":
        return "soft-deleted" if one.after else "restored"
    if one.aspect == TAG_PROPAGATION:
        why = reason(one.cause, is_added=one.change == "added")
        return f"{one.subject} {names.get(one.name) or _short(one.name)} {one.change}, {why}"
    if one.aspect == SUSPECTED_RENAME:
        return f"suspected to be a rename of {one.after}" if one.after else "no longer a suspected rename"
    if one.change == "merged":
        return f"{_short(one.name)} merged into it"
    if one.change == "renamed":
        return f"column renamed from {one.before} to {one.after}"
    if one.subject == "column":
        types = f"from {one.before} to {one.after}" if one.change == "retyped" else f"({one.before or one.after})"
        return f"column {one.name} {one.change} {types}"
    if one.subject == _OWNER_ROLE:
        was, now = (
            " and ".join(names.get(role) or _short(role) for role in roles) or "none"
            for roles in (one.before, one.after)
        )
        return f"{one.subject} {names.get(one.name) or _short(one.name)} changed from {was} to {now}"
    if one.subject == "field":
        what = one.name if one.column else fields.get(path := f"{one.aspect}.{one.name}", path)
    else:
        what = (
            one.subject
            if one.subject in _SUBJECTS.values()
            else f"{one.subject} {names.get(one.name) or _short(one.name)}"
        )
    what += f" on column {one.column}" if one.column else ""
    if one.change == "changed":
        return f"{what} changed from {_quoted(one.before, names)} to {_quoted(one.after, names)}"
    return f"{what} set to {_quoted(one.after, names)}" if one.after is not None else f"{what} {one.change}"
