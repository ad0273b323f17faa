"""What a load says of the project that it has read."""

from collections import Counter
from collections.abc import Iterator, Mapping

import msgspec

from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.ingestion.dbt.aspects import bare_fields
from lakemark.catalog.ingestion.dbt.job_state import DBT, DbtReport, DbtState, Untraced
from lakemark.catalog.ingestion.dbt.lineage import Traced
from lakemark.catalog.ingestion.dbt.plan import Plan
from lakemark.catalog.ingestion.job_records import JobRecord, is_as_seen_by
from lakemark.catalog.lineage.gate import Gate, Proposed
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.errors import clip
from lakemark.model.records import Caller, State
from lakemark.model.verdicts import Verdict

_LISTED = 1000
_UNNAMED = "not all of its columns are known; catalog.json or a crawl would name them"


def summary(snapshot: Snapshot, plan: Plan, traced: Mapping[str, Traced]) -> DbtReport:
    project, untraced = plan.project, dict[str, Untraced]()
    for urn, tables in plan.tables.items():
        lineage, label = traced[urn].lineage, ".".join(tables[0].path)
        reasons = lineage.untraced | ({"*": _UNNAMED} if lineage.is_partial else {})
        untraced |= {urns.column(urn, name): Untraced(label, name, reason) for name, reason in reasons.items()}
    hidden = snapshot.authorizer.hidden_urns(untraced)
    kinds = Counter(table.id.partition(".")[0] for table in project.tables)
    checks = {check.id: check for check in project.checks if check.subject in plan.urns}.values()
    freshness = sum(check.kind == "freshness" for check in checks)
    columns = [name not in one.lineage.untraced for one in traced.values() for name in one.lineage.columns]
    return DbtReport(
        plan.name,
        project.adapter.platform,
        models=kinds["model"],
        seeds=kinds["seed"],
        snapshots=kinds["snapshot"],
        sources=kinds["source"],
        exposures=len(project.exposures),
        tests=len(checks) - freshness,
        freshness_checks=freshness,
        results=dict(Counter(check.outcome.type for check in checks if check.outcome)),
        columns=len(columns),
        traced_columns=sum(columns),
        untraced_count=len(untraced),
        untraced=[one for urn, one in untraced.items() if urn not in hidden][:_LISTED],
    )


def warnings(plan: Plan, traced: Mapping[str, Traced]) -> Iterator[str]:
    """For what the project says and no entity can hold, and for what could not be read."""
    for urn, tables in plan.tables.items():
        own = traced[urn]
        for column in (column for table in tables for column in table.documented if column.tags):
            if column.name not in own.columns and own.spellings.get(column.name.lower()) not in own.columns:
                yield f'{clip(tables[0].id)} has no column "{clip(column.name)}", so its tags were left out'
    if ephemeral := [check.id for check in plan.project.checks if check.subject not in plan.urns]:
        yield f"tests of ephemeral models have no table to be on, and were left out: {clip(', '.join(ephemeral))}"
    yield from plan.project.notes
    if uncompiled := [table.name for table in plan.project.tables if table.code and not table.compiled]:
        yield (
            f"the columns of {len(uncompiled):,} of the models were not read, as the manifest lacks their compiled SQL;"
            f" `dbt compile` writes all of it: {clip(', '.join(uncompiled))}"
        )


def verdict(snapshot: Snapshot, plan: Plan, traced: Mapping[str, Traced]) -> Verdict:
    """Of what the project builds. A model that goes is a drop, though a crawl may go on listing its table."""
    gate = Gate()
    proposed = [
        Proposed(urn, ".".join(table.path), _schema(traced[urn]), is_partial=not traced[urn].is_whole)
        for urn, (table, *_) in plan.tables.items()
        if table.is_built
    ]
    for some in in_batches(proposed):
        gate.compare(snapshot, plan.source, some)
    built = (one.node for one in plan.earlier if one.record.get("built") and one.node.state == State.LIVE)
    gate.drop(snapshot, [node for node in built if node.urn not in plan.tables])
    return gate.verdict(snapshot)


def _schema(traced: Traced) -> Json:
    """dbt does not say which columns allow nulls."""
    return {"fields": bare_fields(traced)} if traced.columns else {}


def report_of(caller: Caller, job: JobRecord) -> DbtReport | None:
    if job.kind != DBT:
        return None
    report = msgspec.convert(job.state, DbtState).dbt
    return report if is_as_seen_by(caller, job) else msgspec.structs.replace(report, untraced=[])
