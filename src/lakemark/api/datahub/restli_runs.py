"""Rest.li's /runs: what `datahub ingest list-runs`, `show` and `rollback` call."""

from msgspec import Struct

from lakemark.api.call import Call, Count, Start, Text
from lakemark.api.datahub.actions import Resource
from lakemark.api.datahub.envelopes import sent_metadata, value_of
from lakemark.catalog.history.rollback import Rollback
from lakemark.model import codec
from lakemark.model.codec import Json
from lakemark.model.records import Change
from lakemark.model.writes import NO_RUN

runs = Resource("/runs")
# The CLI prints a hundred rows and counts the rest.
_ROWS_SHOWN = 100


class _List(Struct, rename="camel"):
    page_offset: Start = 0
    page_size: Count = 100
    include_soft: bool = False


class _Describe(Struct, rename="camel"):
    run_id: Text
    start: Start = 0
    count: Count = 100
    include_soft: bool = False
    include_aspect: bool = False


class _Rollback(Struct, rename="camel"):
    run_id: Text
    dry_run: bool = False
    safe: bool = True
    hard_delete: bool = False


def _row(change: Change) -> Json:
    return {
        "runId": change.run or NO_RUN,
        "urn": change.urn,
        "aspectName": change.aspect,
        "timestamp": change.time,
        "version": 0,
        "keyAspect": change.aspect.endswith("Key"),
        "metadata": codec.encode(sent_metadata(change)).decode(),
    }


def rollback_report(report: Rollback) -> Json:
    return {
        "aspectRowSummaries": [_row(change) for change in report.undone[:_ROWS_SHOWN]],
        "entitiesAffected": report.entities,
        "entitiesDeleted": report.deleted_entities,
        "aspectsReverted": len(report.undone),
        # Upstream's name for the aspects that others wrote on entities which the run created.
        "aspectsAffected": sum(report.shared.values()),
        "unsafeEntitiesCount": len(report.shared),
        "unsafeEntities": [{"urn": urn} for urn in report.shared],
    }


@runs.action("list")
async def list_runs(call: Call, body: _List) -> list[Json]:
    found = await call.catalog.runs.recent(call.caller, body.page_offset, body.page_size, body.include_soft)
    return [{"runId": run.id, "timestamp": run.time, "rows": run.rows} for run in found]


@runs.action("describe")
async def describe(call: Call, body: _Describe) -> list[Json]:
    rows = await call.catalog.runs.rows(call.caller, body.run_id, body.start, body.count, body.include_soft)
    return [{**_row(row), **({"aspect": value_of(row)} if body.include_aspect else {})} for row in rows]


@runs.action("rollback")
async def roll_back(call: Call, body: _Rollback) -> Json:
    hard = body.hard_delete or not body.safe
    return rollback_report(await call.catalog.runs.roll_back(call.caller, body.run_id, hard, body.dry_run))


ROUTES = [runs.route]
