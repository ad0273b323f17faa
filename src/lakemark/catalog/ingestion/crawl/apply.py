"""Comparing a chunk of a crawl with what is stored, and storing it. Doing it again changes nothing."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from lakemark.catalog.core import deletion
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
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


def _stored(snapshot: Snapshot, matches: Sequence[Match]) -> Iterator[Current]:
    """Unredacted, as a hidden column must not pass for a new one."""
    held = aspects.of_nodes(unfiltered(snapshot), [match.node.id for match in matches if match.node])
    return (Stored(match.node, held[match.node.id]).value if match.node else lambda _: {} for match in matches)


def differences(snapshot: Snapshot, identity: CrawlIdentity, tables: Sequence[SourceTable]) -> list[TableChange]:
    matches, found = [identity.matches[table.key] for table in tables], []
    for table, match, current in zip(tables, matches, _stored(snapshot, matches), strict=True):
        if match.node is None or match.node.state != State.LIVE:
            found.append(TableChange(table, "added", []))
            continue
        lost = [urns.column(match.urn, field["fieldPath"]) for field in dropped_columns(table, current(SCHEMA))]
        is_changed = _differing(table_aspects(identity, table, current, drop=True), current)
        dropped = sorted(nodes.by_urns(unfiltered(snapshot), lost).values(), key=lambda node: node.id)
        found.append(TableChange(table, "changed" if is_changed else "unchanged", dropped))
    return found


def _put(edit: Editor, urn: str, wanted: Mapping[str, Json]) -> None:
    deletion.set_removed(edit, urn, False)
    for aspect, value in _differing(wanted, partial(edit.current, urn)).items():
        edit.put(urn, aspect, value or None)


def _preload(edit: Editor, matches: Sequence[Match]) -> None:
    wanted = [match.urn for match in matches]
    edit.preload(nodes.by_urns(unfiltered(edit), wanted).values(), wanted)


def store_schemas(edit: Editor, identity: CrawlIdentity, schemas: Sequence[tuple[str, str | None]]) -> None:
    _preload(edit, [identity.matches[name,] for name, _ in schemas])
    for name, comment in schemas:
        urn = identity.matches[name,].urn
        _put(edit, urn, schema_aspects(identity, name, comment, partial(edit.current, urn)))


def store_tables(edit: Editor, identity: CrawlIdentity, tables: Sequence[SourceTable], drop: bool) -> None:
    _preload(edit, [identity.matches[table.key] for table in tables])
    for table in tables:
        urn = identity.urn(table.key)
        _put(edit, urn, table_aspects(identity, table, partial(edit.current, urn), drop))


def remove(edit: Editor, doomed: Sequence[Node]) -> None:
    """A schema stays while it holds something that no crawl brought."""
    crawled = (node for node in doomed if edit.current(node.urn, RECORD))
    deletion.soft_delete(edit, [node for node in crawled if node.kind == "dataset" or edit.is_empty(node)])
