"""Kinds of data that users define. Each is kept on the tag that it suggests."""

from fnmatch import fnmatchcase
from typing import NamedTuple

import msgspec
from msgspec import Struct

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.governance import tags
from lakemark.catalog.governance.personal_data.by_values import Test, number_check, pattern_check
from lakemark.model import limits, urns
from lakemark.model.errors import Conflict, Invalid, NotFound, TooLarge, clip
from lakemark.model.names import check_name
from lakemark.model.personal_data import KINDS, Finding, Kind
from lakemark.model.records import Node
from lakemark.store import aspects


class Definition(Struct, omit_defaults=True):
    name: str
    # Wildcard patterns for a column's name, or with a dot for `table.column`.
    columns: list[str] = []
    # For sampled values: a regular expression, and python-stdnum's name for a number. Both must hold.
    values: str | None = None
    number: str | None = None


class OwnKind(NamedTuple):
    tag: Node
    definition: Definition

    def by_name(self, table: str, column: str) -> Finding | None:
        for pattern in self.definition.columns[: limits.KIND_PATTERNS]:
            name = f"{table}.{column}" if "." in pattern else column
            if fnmatchcase(name.casefold(), pattern[: limits.NAME_CHARS].casefold()):
                return Finding(self.definition.name, 0.9, f"its name matches {clip(pattern)}")
        return None

    def by_values(self) -> Test | None:
        return _test(self.definition)


def _test(kind: Definition) -> Test | None:
    checks = [make(text) for make, text in ((pattern_check, kind.values), (number_check, kind.number)) if text]
    return Test(kind.name, kind.name, lambda value: all(check(value) for check in checks)) if checks else None


def own_kinds(snapshot: Snapshot) -> list[OwnKind]:
    """Those of the tags that the caller sees, oldest tag first."""
    holders = snapshot.by_ids(aspects.holders(unfiltered(snapshot), KINDS))
    found = snapshot.load([tag for _, tag in sorted(holders.items()) if tag.is_present], [KINDS])
    every = [OwnKind(one.node, kind) for one in found for kind in _definitions(one.value(KINDS).get("kinds", []))]
    return every[: limits.OWN_KINDS]


def _definitions(stored: object) -> list[Definition]:
    return msgspec.convert(stored, list[Definition])


@operation
def define(edit: Editor, tag_name: str, kind: Definition) -> None:
    """Adds a kind, or replaces the one of its name. A tag that does not exist is created, and propagates."""
    check_name(kind.name)
    if kind.name in set(Kind):
        raise Conflict(f'"{kind.name}" is a built-in kind; choose another name')
    if len(kind.columns) > limits.KIND_PATTERNS or any(len(one) > limits.NAME_CHARS for one in kind.columns):
        raise TooLarge(f"a kind can have {limits.KIND_PATTERNS} patterns of columns, of {limits.NAME_CHARS} characters")
    if not (_test(kind) or any(kind.columns)):
        raise Invalid("a kind needs a pattern of columns, a pattern of values or a number")
    known = own_kinds(edit)
    if sum(one.definition.name != kind.name for one in known) >= limits.OWN_KINDS:
        raise TooLarge(f"a catalog can have {limits.OWN_KINDS} kinds of its own")
    for one in known:
        if one.definition.name == kind.name:
            _take_off(edit, one)
    metalake = edit.named(urns.DEFAULT_METALAKE)
    found = tags.named(edit, metalake, tag_name)
    urn = found[0].urn if found else tags.create(edit, metalake, tag_name, propagate=True)
    edit.put(urn, KINDS, {"kinds": [*edit.current(urn, KINDS).get("kinds", ()), msgspec.to_builtins(kind)]})


@operation
def remove(edit: Editor, name: str) -> None:
    if not (found := [one for one in own_kinds(edit) if one.definition.name == name]):
        raise NotFound(f'there is no kind "{clip(name)}" of this catalog\'s own')
    for one in found:
        _take_off(edit, one)


def _take_off(edit: Editor, kind: OwnKind) -> None:
    kept = [one for one in edit.current(kind.tag.urn, KINDS).get("kinds", ()) if one["name"] != kind.definition.name]
    edit.put(kind.tag.urn, KINDS, {"kinds": kept} if kept else None)
