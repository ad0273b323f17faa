"""Comparing a chunk of a crawl with what is stored, and storing it. Doing it again changes nothing."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lakemark.catalog.core import merging, twins
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.identity import CRAWL_RECORD, Match, Path, claim, free_former_names
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.statements import Source
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.crawl import aspects as stating
from lakemark.catalog.ingestion.crawl.identity import CrawlIdentity
from lakemark.catalog.ingestion.crawl.job_state import ColumnChange
from lakemark.catalog.ingestion.csv.apply import Outcome
from lakemark.model import codec, sources, urns
from lakemark.model.codec import Json
from lakemark.model.column_types import type_key
from lakemark.model.columns import SCHEMA, SUSPECTED_RENAME, column_name
from lakemark.model.lineage import DETAILS
from lakemark.model.placement import ALIASES, INSTANCE, PLACEMENT
from lakemark.model.records import Node, State, Stored
from lakemark.model.source_tables import SourceTable
from lakemark.model.twins import TWIN_OF, Role, is_twin
from lakemark.model.writes import Proposal
from lakemark.store import aspects, nodes


class TableChange(NamedTuple):
    table: SourceTable
    outcome: Outcome
    # Whether there is anything to store, which there can be with no change to see.
    is_news: bool = True
    # The columns that go, also by being renamed.
    dropped: Sequence[Node] = ()
    columns: Sequence[ColumnChange] = ()
    has_new_columns: bool = False


def differences(snapshot: Snapshot, identity: CrawlIdentity, tables: Sequence[SourceTable]) -> list[TableChange]:
    matches, crawl = [identity.matches[table.key] for table in tables], Source(snapshot, sources.CRAWL)
    crawl.preload([match.urn for match in matches])
    held = aspects.of_nodes(unfiltered(snapshot), [match.node.id for match in matches if match.node])
    return [
        _difference(snapshot, crawl, identity, table, Stored(match.node, held[match.node.id]))
        if match.node and (match.node.state == State.LIVE or table.key in identity.renames)
        else TableChange(table, "added")
        for table, match in zip(tables, matches, strict=True)
    ]


def _difference(
    snapshot: Snapshot, crawl: Source, identity: CrawlIdentity, table: SourceTable, stored: Stored
) -> TableChange:
    urn, stated, record = stored.node.urn, stating.table_statements(identity, table), stored.value(CRAWL_RECORD)
    news = {name: value for name, value in stated.items() if crawl.is_news(urn, name, value)}
    before = {name: stored.value(name) for name in news}
    after = {name: crawl.outcome(urn, name, value, before[name]) for name, value in news.items()}
    is_changed = any(_shown(name, after[name]) != _shown(name, before[name]) for name in news)
    is_news = bool(news or identity.matches[table.key].aliases) or record != stating.table_record(table)
    is_news |= stored.value(TWIN_OF) != _twin_of(identity, table)
    old, new = (
        {f["fieldPath"]: f["nativeDataType"] for f in side.get(SCHEMA, {}).get("fields", ())}
        for side in (before, after)
    )
    renames = stating.column_renames(table, record, crawl.said(urn, SCHEMA)) or {}
    # Another source may have annotated the path of a column that is still there.
    lost = [path for path in old if path not in new and column_name(path) not in new]
    columns = [
        ColumnChange(table.label, path, "renamed" if path in renames else "dropped", renames.get(path)) for path in lost
    ]
    columns += [
        ColumnChange(table.label, path, "retyped", f"{old[path]} to {native}")
        for path, native in new.items()
        if path in old and type_key(old[path]) != type_key(native)
    ]
    dropped = nodes.by_urns(unfiltered(snapshot), [urns.column(urn, path) for path in lost])
    hidden = snapshot.authorizer.hidden_urns({urns.column(urn, change.column) for change in columns})
    return TableChange(
        table,
        "changed" if is_changed else "unchanged",
        is_news,
        sorted(dropped.values(), key=lambda node: node.id),
        [change for change in columns if urns.column(urn, change.column) not in hidden],
        bool(new.keys() - old.keys()),
    )


def _shown(aspect: str, value: Json) -> Json:
    """Without what follows from the rest: that it is live and in this system, its key, and what its SQL filters by."""
    return {} if aspect in ("status", INSTANCE, DETAILS) else {**value, "primaryKeys": None}


def _twin_of(identity: CrawlIdentity, table: SourceTable) -> Json:
    return {"entity": identity.urn(table.whole), "role": Role.PARTITION} if table.whole else {}


def store_schemas(edit: Editor, identity: CrawlIdentity, schemas: Sequence[tuple[str, str | None]]) -> None:
    paths = [(name,) for name, _ in schemas]
    crawl = _prepare(edit, identity, paths, [identity.system] * len(paths))
    for name, comment in schemas:
        match = identity.matches[name,]
        # A connector would move it into a container for the database, and so change its name in Gravitino.
        if not match.is_placed and (identity.minter.database or match.node):
            edit.update(match.urn, PLACEMENT, parent=identity.system.urn)
        _say(edit, crawl, match, stating.schema_statements(identity, name, comment), {"kind": "schema"})


def store_tables(edit: Editor, identity: CrawlIdentity, tables: Sequence[SourceTable]) -> None:
    for table in tables:
        if table.key in identity.renames:
            _rename(edit, identity, table)
    schemas = nodes.by_urns(unfiltered(edit), {identity.matches[table.schema,].urn for table in tables})
    parents = [schemas[identity.matches[table.schema,].urn] for table in tables]
    crawl = _prepare(edit, identity, [table.key for table in tables], parents)
    for table, parent in zip(tables, parents, strict=True):
        match = identity.matches[table.key]
        record = edit.current(match.urn, CRAWL_RECORD)
        renames = stating.column_renames(table, record, crawl.said(match.urn, SCHEMA))
        if identity.connector.holds_tables and not match.is_placed:
            edit.update(match.urn, PLACEMENT, parent=parent.urn)
        for aspect, point in stating.new_points(table, record).items():
            edit.state(Proposal(match.urn, aspect, codec.encode(point), source=sources.CRAWL))
        _say(edit, crawl, match, stating.table_statements(identity, table), stating.table_record(table), renames)
        twins.try_to_set(edit, match.urn, match.node, _twin_of(identity, table))


def _prepare(edit: Editor, identity: CrawlIdentity, paths: Sequence[Path], parents: Sequence[Node]) -> Source:
    matches = [identity.matches[path] for path in paths]
    adopted = [(m.node, parent) for m, parent in zip(matches, parents, strict=True) if m.node and not m.is_placed]
    merging.keep_inherited(edit, [move for move in adopted if not is_twin(move[0])])
    free_former_names(edit, [alias for match in matches for alias in match.aliases])
    crawl, wanted = Source(edit, sources.CRAWL), [match.urn for match in matches]
    crawl.preload(wanted)
    edit.preload(nodes.by_urns(unfiltered(edit), wanted).values(), wanted)
    return crawl


def _say(
    edit: Editor,
    crawl: Source,
    match: Match,
    stated: Mapping[str, Json],
    record: Json,
    renames: dict[str, str] | None = None,
) -> None:
    earlier = edit.current(match.urn, CRAWL_RECORD)
    for aspect, value in stated.items():
        claims = stating.own_part(aspect, crawl.unrecorded(match.urn, aspect), earlier)
        crawl.say(match.urn, aspect, value, claims, renames if aspect == SCHEMA else None)
    edit.ensure(match.urn, CRAWL_RECORD, record)
    claim(edit, match.urn, match.aliases)


def _rename(edit: Editor, identity: CrawlIdentity, table: SourceTable) -> None:
    match, rename = identity.matches[table.key], identity.renames[table.key]
    assert match.node is not None
    known = edit.current(match.urn, ALIASES).get("urns", [])
    current = identity.home.urns_of("dataset", table.key)
    edit.update(match.urn, ALIASES, urns=known, former=[urn for urn in (match.urn, *known) if urn not in current])
    edit.update(match.urn, SUSPECTED_RENAME, formerPath=rename.former if rename.is_suspected else None)
    # A merge holds a table in its schema, which it may now be leaving.
    if (schema := identity.matches[table.schema,].node) is None or schema.id != match.node.parent:
        edit.update(match.urn, PLACEMENT, parent=None)
    # Another source may have deleted it under its old name, and the crawl's own word has not changed.
    if match.node.state != State.LIVE:
        Source(edit, sources.CRAWL).say(match.urn, "status", {})
    edit.flush()
    if rename.double:
        merging.merge(edit, match.node, rename.double)


def remove(edit: Editor, doomed: Sequence[Node]) -> None:
    """A schema stays while it holds something that no crawl brought."""
    crawl = Source(edit, sources.CRAWL)
    crawl.preload([node.urn for node in doomed])
    for node in doomed:
        if edit.current(node.urn, CRAWL_RECORD) and (node.kind == "dataset" or edit.is_empty(node)):
            crawl.say(node.urn, "status", {"removed": True})
