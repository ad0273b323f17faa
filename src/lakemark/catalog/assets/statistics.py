"""Statistics that engines keep on tables and their partitions."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from lakemark.catalog.assets.partitions import PARTITION, urn_to_write
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, clip
from lakemark.model.records import Node, Stored

_ASPECT = "statistics"


class Stamp(NamedTuple):
    actor: str
    time: int


class Statistic(NamedTuple):
    name: str
    value: Any
    created: Stamp
    modified: Stamp | None


def of_table(snapshot: Snapshot, table: Node) -> list[Statistic]:
    return _statistics_in(snapshot.load_one(table, _ASPECT))


def of_partitions(snapshot: Snapshot, table: Node, is_wanted: Callable[[str], bool]) -> dict[str, list[Statistic]]:
    """By the partitions' names, in their order."""
    nodes = [node for node in snapshot.children([table], PARTITION) if is_wanted(node.name)]
    found = snapshot.load(sorted(nodes, key=lambda node: node.name), [_ASPECT])
    return {stored.node.name: _statistics_in(stored) for stored in found if stored.aspects}


@operation
def update(edit: Editor, table: Node, values: Json) -> None:
    """Its other statistics stay."""
    _update(edit, table.urn, values)


@operation
def update_partitions(edit: Editor, table: Node, updates: Iterable[tuple[str, Json]]) -> None:
    """From pairs of a partition's name and its values."""
    for name, values in updates:
        _update(edit, urn_to_write(edit, table, name), values)


@operation
def drop(edit: Editor, node: Node, names: Collection[str]) -> bool:
    """Says whether any was there."""
    entries, unwanted = edit.current(node.urn, _ASPECT).get("entries", {}), set(names)
    kept = {name: entry for name, entry in entries.items() if name not in unwanted}
    if kept != entries:
        edit.put(node.urn, _ASPECT, {"entries": kept} if kept else None)
    return len(kept) < len(entries)


@operation
def drop_from_partitions(edit: Editor, table: Node, drops: Iterable[tuple[str, Collection[str]]]) -> bool:
    """From pairs of a partition's name and the names of statistics. Says whether any was there."""
    dropped = [drop(edit, node, names) for name, names in drops if (node := edit.attached(table, PARTITION, name))]
    return any(dropped)


def _update(edit: Editor, urn: str, values: Json) -> None:
    entries, stamp = dict(edit.current(urn, _ASPECT).get("entries", {})), edit.stamp
    for name, value in values.items():
        if value is None:
            raise Invalid(f'the statistic "{clip(name)}" has no value')
        if name not in entries:
            entries[name] = {"value": value, "created": stamp}
        elif repr(entries[name]["value"]) != repr(value):
            entries[name] = {**entries[name], "value": value, "lastModified": stamp}
    edit.put(urn, _ASPECT, {"entries": entries} if entries else None)


def _statistics_in(stored: Stored) -> list[Statistic]:
    def stamp(value: Json) -> Stamp:
        return Stamp(value["actor"], value["time"])

    return [
        Statistic(
            name, one["value"], stamp(one["created"]), stamp(one["lastModified"]) if "lastModified" in one else None
        )
        for name, one in stored.value(_ASPECT).get("entries", {}).items()
    ]
