"""A whole's aspects with what is said on its twins taken in. They are worked out when read, and never stored."""

from collections.abc import Mapping

from lakemark.model.codec import Json
from lakemark.model.column_paths import column_key
from lakemark.model.columns import COLUMN_ARRAYS, EDITS, SCHEMA
from lakemark.model.descriptions import homes_of
from lakemark.model.records import Node, State

# By aspect: its array, and the fields that tell the entries apart.
_SETS = {
    "globalTags": ("tags", ("tag",)),
    "glossaryTerms": ("terms", ("urn",)),
    "ownership": ("owners", ("owner", "type", "typeUrn")),
    "institutionalMemory": ("elements", ("url",)),
    "structuredProperties": ("properties", ("propertyUrn",)),
}
_UNLESS_OWN = ("domains", "deprecation")
WHOLE_KINDS = ("dataset", "dataPlatform", "dataPlatformInstance")
_DESCRIBING = {aspect for kind in (*WHOLE_KINDS, "container") for aspect in homes_of(kind).aspects}
# The aspects that are read from a twin, or that differ on its whole.
SHARED = frozenset({*_SETS, *_UNLESS_OWN, *_DESCRIBING, SCHEMA, EDITS})
Values = Mapping[str, Json]


def combined(whole: Node, own: Values, twin: Node, said: Values, renamed: Mapping[str, str]) -> dict[str, Json]:
    """The whole's values that one twin changes. `renamed` has today's path for each old path of a column.

    A soft-deleted twin has no more words. Its tags and owners still decide who has access, so they still show.
    """
    is_live = twin.state == State.LIVE
    found = _unions(own, said) | _columns(own, said, renamed, is_live)
    if is_live:
        found |= {name: said[name] for name in _UNLESS_OWN if name in said and name not in own}
        found |= _descriptions(whole, own, twin, said)
    return {name: value for name, value in found.items() if value != own.get(name)}


def _unions(own: Values, said: Values) -> dict[str, Json]:
    found = {}
    for name, (array, key) in _SETS.items():
        if said.get(name, {}).get(array):
            entries = own.get(name, {}).get(array, [])
            known = {tuple(map(entry.get, key)) for entry in entries}
            added = [entry for entry in said[name][array] if tuple(map(entry.get, key)) not in known]
            found[name] = {**own.get(name, said[name]), array: entries + added}
    return found


def _descriptions(whole: Node, own: Values, twin: Node, said: Values) -> dict[str, Json]:
    """dbt's docs are curated, so they come before the database's comment. What a person wrote comes before both."""
    ours, theirs = homes_of(whole.kind), homes_of(twin.kind)
    base, edited = said.get(theirs.base, {}), said.get(theirs.edited or "", {})
    if ours.edited is None:
        text = edited.get("description", base.get("description"))
        is_wanted = text and not own.get(ours.base, {}).get("description")
        return {ours.base: {**own.get(ours.base, {}), "description": text}} if is_wanted else {}
    value, found = dict(own.get(ours.base, {})), {}
    if base.get("description"):
        value["description"] = base["description"]
    if base.get("customProperties"):
        value["customProperties"] = base["customProperties"] | value.get("customProperties", {})
    if "description" in edited and "description" not in own.get(ours.edited, {}):
        found[ours.edited] = {**own.get(ours.edited, {}), "description": edited["description"]}
    return found | ({ours.base: value} if value else {})


def _columns(own: Values, said: Values, renamed: Mapping[str, str], has_words: bool) -> dict[str, Json]:
    """The whole says which columns there are. Until it does, its twin's are its own."""
    if not (schema := own.get(SCHEMA) or said.get(SCHEMA)):
        return {}
    paths = {field["fieldPath"] for field in schema["fields"]}
    by_key = {column_key(path): path for path in sorted(paths)}
    found = {SCHEMA: schema}
    for aspect, array in COLUMN_ARRAYS.items():
        value = schema if aspect == SCHEMA else own.get(aspect, {})
        entries = list(value.get(array, ()))
        places = {entry["fieldPath"]: at for at, entry in enumerate(entries)}
        for entry in said.get(aspect, {}).get(array, ()):
            given = entry["fieldPath"]
            if (path := given if given in paths else by_key.get(column_key(renamed.get(given, given)))) is None:
                continue
            if places.setdefault(path, len(entries)) == len(entries):
                entries.append({"fieldPath": path})
            ours = entries[places[path]]
            has_say = entry.get("description") if aspect == SCHEMA else "description" in entry.keys() - ours.keys()
            words = {"description": entry["description"]} if has_words and has_say else {}
            entries[places[path]] = ours | _unions(ours, entry) | words
        if entries:
            found[aspect] = {**value, array: entries}
    return found
