"""What a load would say of its tables, for the gate to judge."""

from collections.abc import Sequence

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.statements import Source
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.csv.apply import as_they_are, stated_fields
from lakemark.catalog.ingestion.csv.upload import Unit
from lakemark.catalog.lineage.gate import Gate, Proposed
from lakemark.model import codec, sources
from lakemark.model.codec import Json
from lakemark.model.columns import SCHEMA
from lakemark.model.descriptions import homes_of
from lakemark.model.records import State
from lakemark.model.structures import RECORD, STRUCTURE
from lakemark.store import aspects, nodes


def compare(snapshot: Snapshot, gate: Gate, units: Sequence[Unit]) -> None:
    """External ids tell renames. A row with a new one has no URN yet, and is a new table if it has fields."""
    db, source = unfiltered(snapshot), Source(snapshot, sources.CSV)
    ids = [member.row.external_id for unit in units for member in (unit.head, *unit.fields)]
    known = snapshot.by_external_ids(STRUCTURE, ids)
    same, tables = as_they_are(snapshot, units, known), [node for node in known.values() if node.kind == "dataset"]
    columns = nodes.columns_of(db, [table.id for table in tables])
    rows = aspects.values_of(db, [node.id for node in (*tables, *columns)])
    values = {(id_, name): codec.decode(body) for id_, name, body in rows if name in (SCHEMA, RECORD)}
    records = {column.urn: values.get((column.id, RECORD), {}) for column in columns}
    source.preload([table.urn for table in tables])
    proposed = []
    for unit in units:
        row, table = unit.head.row, known.get(unit.head.row.external_id)
        if table is None and unit.fields:
            gate.add(row.external_id, row.external_id, _schema(stated_fields(source, "", unit.fields, {}, {}).fields))
        elif table and table.kind == "dataset" and not same >= {m.row.external_id for m in (unit.head, *unit.fields)}:
            stated = stated_fields(source, table.urn, unit.fields, values.get((table.id, SCHEMA), {}), records)
            proposed.append(Proposed(table.urn, row.external_id, _schema(stated.fields), stated.renames, True))
            former = source.said(table.urn, homes_of(table.kind).base).get("name", table.name)
            if table.state == State.LIVE and row.name not in (former, table.name):
                gate.rename(snapshot, table, row.name)
    gate.compare(snapshot, sources.CSV, proposed)


def _schema(fields: list[Json]) -> Json:
    return {"fields": fields} if fields else {}
