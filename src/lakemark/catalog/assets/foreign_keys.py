"""The tables that foreign keys join to a table, in both directions. A twin's keys are its whole's."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from lakemark.catalog.core.relations import pointing_at
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import limits, urns
from lakemark.model.codec import Json
from lakemark.model.columns import SCHEMA, column_name
from lakemark.model.records import Node

# Partitions repeat each other's keys, so a few speak for all.
_TWINS_READ = 10
_SCHEMAS_READ = 4 * limits.LISTED_ON_PAGE


class Join(NamedTuple):
    source: Node
    source_columns: tuple[str, ...]
    target: Node
    target_columns: tuple[str, ...]


class Joins(NamedTuple):
    # The table's own keys, and those of other tables that refer to it.
    outward: list[Join]
    inward: list[Join]
    has_more: bool


def joins_of(snapshot: Snapshot, table: Node, at: int | None) -> Joins:
    """The past has only the table's own keys."""
    parts, most = [table, *snapshot.twins_of(table, at)], limits.LISTED_ON_PAGE
    outward = list(islice(_joins(snapshot, parts[: _TWINS_READ + 1], None, at), most + 1))
    others = islice(pointing_at(snapshot, parts, "ForeignKeyToDataset"), _SCHEMAS_READ if at is None else 0)
    referring = (one for one in _joins(snapshot, others, {part.id for part in parts}, at) if one.source.id != table.id)
    inward = list(islice(referring, most + 1))
    return Joins(outward[:most], inward[:most], max(len(outward), len(inward)) > most)


def _joins(snapshot: Snapshot, tables: Iterable[Node], targets: set[int] | None, at: int | None) -> Iterator[Join]:
    """One schema at a time, as each can be megabytes long."""
    seen = set()
    for table in tables:
        keys = [key for one in snapshot.load([table], [SCHEMA], at) for key in one.value(SCHEMA).get("foreignKeys", ())]
        named = {urn for key in keys for urn in (key["foreignDataset"], *key["sourceFields"], *key["foreignFields"])}
        known = snapshot.by_urns(named, at) if named else {}
        for key in keys:
            target = known.get(key["foreignDataset"])
            if target is None or not target.is_present or (targets is not None and target.id not in targets):
                continue
            source, target = snapshot.whole(table, at), snapshot.whole(target, at)
            own, theirs = _names(key, "sourceFields", known), _names(key, "foreignFields", known)
            if (identity := (source.id, own, target.id, theirs)) not in seen:
                seen.add(identity)
                yield Join(source, own, target, theirs)


def _names(key: Json, side: str, known: dict[str, Node]) -> tuple[str, ...]:
    """A column that has been renamed goes by its new name."""
    return tuple(
        known[urn].name if urn in known else column_name(urns.unescape((urns.split_column(urn) or ("", urn))[1]))
        for urn in key[side]
    )
