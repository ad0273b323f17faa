"""What would change in a table's columns if a source described it anew."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from lakemark.model.codec import Json
from lakemark.model.column_paths import column_key, key_and_parents
from lakemark.model.columns import column_name
from lakemark.model.type_changes import type_change

ChangeKind = Literal["dropped", "renamed", "narrowed", "retyped", "nullable", "widened", "required", "added"]


class Alteration(NamedTuple):
    # The field path that is stored, unless the column is added.
    path: str
    change: ChangeKind
    # Names for a rename, and otherwise types.
    before: str | None = None
    after: str | None = None
    is_suspected: bool = False


class Schemas(NamedTuple):
    """Four values of one table's `schemaMetadata`. With one source, the first two are the same, as are the others."""

    stored: Json
    # What the source said last, and what it would say.
    said: Json
    saying: Json
    # What would then be stored.
    outcome: Json


def alterations(schemas: Schemas, renames: Mapping[str, str] | None, is_partial: bool) -> list[Alteration]:
    """A source drops what it listed and now leaves out, even if a source that outranks it would keep that stored.

    At its first word it drops all that it leaves out, unless it `is_partial`. `renames` is None if it cannot tell.
    """
    stored, said, saying, outcome = ({f["fieldPath"]: f for f in one.get("fields", ())} for one in schemas)
    own, now = _paired(stored, said), _paired(stored, saying)
    is_whole = not (said or is_partial)
    gone = dict.fromkeys(p for p in stored if p not in now and (is_whole or p in own or p not in outcome))
    came = dict.fromkeys(saying.keys() - set(now.values()) - (said.keys() - outcome.keys()))
    told = {old: new for old, new in (renames or {}).items() if old in gone and new in came}
    suspected = {} if renames is not None else dict(_in_place(stored, saying, gone, came))
    moved = suspected | told
    parents = {key for path in saying for key in key_and_parents(column_key(path).rpartition(".")[0])}
    found = []
    for path, field in stored.items():
        if (new := now.get(path) or moved.get(path)) is None:
            found += [Alteration(path, "dropped", field.get("nativeDataType") or None)] if path in gone else []
            continue
        # A source may have a spelling of its own, as long as that neither changes nor replaces the stored one.
        former = own.get(path, new) if path in outcome else path
        if path in moved or column_name(new) not in (column_name(former), column_name(path)):
            found.append(Alteration(path, "renamed", column_name(path), column_name(new), path in suspected))
        earlier = said[own[path]] if path in own else field
        found += _altered(path, field, earlier, saying[new], column_key(new) in parents)
    added = came.keys() - set(moved.values())
    return found + [
        Alteration(p, "added", None, f.get("nativeDataType") or None) for p, f in saying.items() if p in added
    ]


def _paired(stored: Json, other: Json) -> dict[str, str]:
    """By stored path, the path of the same column in the other schema, which may spell it in its own way."""
    pairs = {path: path for path in stored if path in other}
    for spelling in (column_name, column_key):
        taken = set(pairs.values())
        free = {spelling(path): path for path in other if path not in taken}
        for path in stored if free else ():
            if path not in pairs and spelling(path) in free:
                pairs[path] = free.pop(spelling(path))
    return pairs


def _in_place(stored: Json, saying: Json, gone: Json, came: Json) -> Iterator[tuple[str, str]]:
    for (old, before), (new, after) in zip(stored.items(), saying.items(), strict=False):
        if old in gone and new in came and not type_change(_type_of(before), _type_of(after)):
            yield old, new


def _altered(path: str, stored: Json, said: Json, saying: Json, has_members: bool) -> Iterator[Alteration]:
    """A source that only catches up with what is stored changes nothing. A struct is judged by its members."""
    before, after = _type_of(said) or _type_of(stored), _type_of(saying)
    change = type_change(before, after) if type_change(_type_of(stored) or before, after) else None
    if change and not has_members:
        yield Alteration(path, change, before, after)
    was, now = said.get("nullable"), saying.get("nullable")
    if None not in (was, now) and now != was and now != stored.get("nullable"):
        yield Alteration(path, "nullable" if now else "required")


def _type_of(field: Json) -> str:
    return str(field.get("nativeDataType") or "")
