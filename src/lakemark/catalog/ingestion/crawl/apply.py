"""Comparing a chunk of a crawl with what is stored, and storing it. Doing it again changes nothing."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.ingestion.crawl.aspects import Current, dropped_columns, schema_aspects, table_aspects
from lakemark.catalog.ingestion.crawl.identity import RECORD, CrawlIdentity, Match
from lakemark.catalog.ingestion.csv.apply import Outcome
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.columns import SCHEMA
from lakemark.model.records import Node, State, Stored
from lakemark.model.source_tables import SourceTable
from lakemark.store import aspects, nodes


class TableChange(NamedTuple):
    table: SourceTable
    outcome: Outcome
    dropped: list[Node]


def _differing(wanted: Mapping[str, Json], current: Current) -> dict[str, Json]:
    return {aspect: value for aspect, value in wanted.items() if value != current(aspect)}


def _stored(snapshot: Snapshot, spots: Sequence[Match]) -> Iterator[Current]:
    """Unredacted, as a hidden column must not pass for a new one."""
    held = aspects.of_nodes(snapshot.db, [spot.node.id for spot in spots if spot.node])
    return (Stored(spot.node, held[spot.node.id]).value if spot.node else lambda _: {} for spot in spots)


def differences(snapshot: Snapshot, placement: CrawlIdentity, tables: Sequence[SourceTable]) -> list[TableChange]:
    spots, found = [placement.spots[table.key] for table in tables], []
    for table, spot, current in zip(tables, spots, _stored(snapshot, spots), strict=True):
        if spot.node is None or spot.node.state != State.LIVE:
            found.append(TableChange(table, "added", []))
            continue
        lost = [urns.column(spot.urn, field["fieldPath"]) for field in dropped_columns(table, current(SCHEMA))]
        is_changed = _differing(table_aspects(placement, table, current, drop=True), current)
        dropped = sorted(nodes.by_urns(snapshot.db, lost).values(), key=lambda node: node.id)
        found.append(TableChange(table, "changed" if is_changed else "unchanged", dropped))
    return found


def _put(edit: Editor, urn: str, wanted: Mapping[str, Json]) -> None:
    for aspect, value in _differing(wanted, partial(edit.current, urn)).items():
        edit.put(urn, aspect, value or None)


def _preload(edit: Editor, spots: Sequence[Match]) -> None:
    wanted = [spot.urn for spot in spots]
    edit.preload(nodes.by_urns(edit.db, wanted).values(), wanted)


def store_schemas(edit: Editor, placement: CrawlIdentity, schemas: Sequence[tuple[str, str | None]]) -> None:
    _preload(edit, [placement.spots[name,] for name, _ in schemas])
    for name, comment in schemas:
        urn = placement.spots[name,].urn
        _put(edit, urn, schema_aspects(placement, name, comment, partial(edit.current, urn)))


def store_tables(edit: Editor, placement: CrawlIdentity, tables: Sequence[SourceTable], drop: bool) -> None:
    _preload(edit, [placement.spots[table.key] for table in tables])
    for table in tables:
        urn = placement.urn(table.key)
        _put(edit, urn, table_aspects(placement, table, partial(edit.current, urn), drop))


def remove(edit: Editor, doomed: Sequence[Node]) -> None:
    """Softly. A schema stays while it holds something that no crawl brought."""
    for node in doomed:
        if edit.current(node.urn, RECORD) and (node.kind == "dataset" or edit.is_empty(node)):
            edit.update(node.urn, "status", removed=True)
