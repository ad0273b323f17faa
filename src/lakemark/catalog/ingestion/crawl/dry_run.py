"""What a crawl would say of its tables, for the gate to judge."""

from collections.abc import Sequence

from lakemark.catalog.core.identity import CRAWL_RECORD
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.statements import Source
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.crawl import aspects as stating
from lakemark.catalog.ingestion.crawl.identity import CrawlIdentity
from lakemark.catalog.lineage.gate import Gate, Proposed
from lakemark.model import sources
from lakemark.model.columns import SCHEMA
from lakemark.model.records import Stored
from lakemark.model.source_tables import SourceTable
from lakemark.store import aspects


def compare(snapshot: Snapshot, gate: Gate, identity: CrawlIdentity, tables: Sequence[SourceTable]) -> None:
    crawl, wanted = Source(snapshot, sources.CRAWL), [identity.urn(table.key) for table in tables]
    crawl.preload(wanted)
    known = [*snapshot.by_urns(wanted).values()]
    held = aspects.of_nodes(unfiltered(snapshot), [node.id for node in known], [CRAWL_RECORD])
    records = {node.urn: Stored(node, held[node.id]).value(CRAWL_RECORD) for node in known}
    proposed = [
        Proposed(
            urn,
            f"{identity.system.name}.{table.label}",
            stating.table_statements(identity, table)[SCHEMA],
            stating.column_renames(table, records.get(urn, {}), crawl.said(urn, SCHEMA)),
        )
        for urn, table in zip(wanted, tables, strict=True)
    ]
    gate.compare(snapshot, sources.CRAWL, proposed)
