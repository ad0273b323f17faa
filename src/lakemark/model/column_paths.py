"""Telling which column a path means. Tools spell one column in many ways, and name it in many aspects."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from lakemark.model import urns

# The fields, in any aspect, that hold a column's path or a list of them.
_PATH_FIELDS = frozenset(
    {"fieldPath", "fieldPaths", "primaryKeys", "fieldName", "fieldNames", "nestedIn", "commentedColumns"}
    | {"currentFieldPath", "currentFieldPaths", "sourceField", "destinationField"}
)
# Annotations such as `[type=string]`, the subscripts of arrays, and quotes.
_DECORATION = re.compile(r"""\[[A-Za-z]+=[^\]]*\]+|\[(?:\*|[0-9]*)\]|[`"]""")
# The columns in the name of a partition, such as `day=1/region=eu`.
_PARTITION_KEY = re.compile(r"(?:^|[/,(&])\s*([^=/,()&]+)=")


def column_key(path: str) -> str:
    """The same for every spelling: `[version=2.0].[type=struct].Card.[type=int].no` and `"card".NO` give `card.no`."""
    parts = _DECORATION.sub("", urns.unescape(path)).casefold().split(".")
    return ".".join(filter(None, map(str.strip, parts))) or path


def key_and_parents(key: str) -> Iterator[str]:
    """`card.no`, then `card`."""
    while key:
        yield key
        key = key.rpartition(".")[0]


def is_path_field(name: str, holder: str) -> bool:
    """`holder` is the name of the field that holds the record."""
    return name in _PATH_FIELDS or (holder, name) == ("field", "path")


class ColumnFilter:
    """Which paths mean a table's closed columns."""

    def __init__(self, closed: Iterable[str], others: Iterable[str]) -> None:
        self._closed = set(map(column_key, closed))
        self._others = set(map(column_key, others))
        self._around = {parent for key in self._closed for parent in key_and_parents(key)}

    def covers(self, path: str) -> bool:
        """It is a closed column, or is nested in one."""
        return not self._closed.isdisjoint(key_and_parents(column_key(path)))

    def hides(self, path: str) -> bool:
        """A path that means no known column could be any, and so counts as closed."""
        return bool(path) and (column_key(path) not in self._others or self.covers(path))

    def holds_closed(self, path: str) -> bool:
        """It is a closed column, or a struct with one inside."""
        return column_key(path) in self._around

    def hides_text(self, text: str, name: str, holder: str) -> bool:
        """For any text in an aspect, given the names of its field and of the field around that."""
        if is_path_field(name, holder):
            return self.hides(text)
        if name == "partition":
            return any(map(self.covers, _PARTITION_KEY.findall(text)))
        return holder == "nativeParameters" and self.covers(text)

    def hides_part_of(self, value: Any, name: str = "", holder: str = "") -> bool:
        if isinstance(value, dict):
            return any(self.hides_part_of(item, key, name) for key, item in value.items())
        if isinstance(value, list):
            return any(self.hides_part_of(item, name, holder) for item in value)
        return isinstance(value, str) and self.hides_text(value, name, holder)
