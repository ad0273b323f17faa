"""The test results and statistics in an event, as assertions, profiles and operations."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.statements import Source
from lakemark.catalog.ingestion.openlineage.datasets import column_speller
from lakemark.catalog.ingestion.openlineage.optional import Part
from lakemark.catalog.quality.assertions import dbt_test_name
from lakemark.catalog.quality.checks import checks_of
from lakemark.catalog.quality.profiles import PROFILE
from lakemark.formats.openlineage import Dataset, Event
from lakemark.formats.openlineage_quality import Assertion, ColumnMetrics, Metrics, Written
from lakemark.model import sources, urns
from lakemark.model.codec import Json, compact
from lakemark.model.columns import SCHEMA
from lakemark.model.errors import clip
from lakemark.model.health import ASSERTION, ASSERTION_RUN
from lakemark.model.minting import guid
from lakemark.model.writes import upsert

# After these, what a run wrote is all that the table holds.
_REPLACING = ("CREATE", "OVERWRITE")
_PART = {"type": "PARTITION", "partition": "subset"}


def quality_parts(event: Event, urn: str, dataset: Dataset, is_written: bool) -> Iterator[Part]:
    quality, state = dataset.quality, event.run.state if event.run else None
    point: Json = {"timestampMillis": round(event.time.timestamp() * 1000), "messageId": sources.EVENTS}
    if quality.assertions and state != "START":
        run = event.run.id if event.run else str(point["timestampMillis"])
        change = partial(_report, urn, quality.assertions, point["timestampMillis"], run)
        yield Part(f"the assertions of {clip(urn)} were left out", change)
    point |= {"partitionSpec": _PART} if quality.is_partial else {}
    if quality.metrics:
        yield Part(f"the metrics of {clip(urn)} were left out", partial(_profile, urn, quality.metrics, point))
    # A streaming job never completes.
    if is_written and quality.written and (event.is_done or (state == "RUNNING" and quality.written.row_count)):
        is_whole = event.is_done and dataset.lifecycle.change in _REPLACING
        yield Part(
            f"the statistics of {clip(urn)} were left out", partial(_note, urn, quality.written, point, is_whole)
        )


def _report(table: str, stated: list[Assertion], time: int, run: str, edit: Editor) -> None:
    speaker, spell = Source(edit, sources.EVENTS), column_speller(edit.current(table, SCHEMA))
    known, seen, keys = _dbt_tests(edit, table), Counter[tuple[str, ...]](), []
    for one in stated:
        # Two of one kind on one column, with no names, are told apart by their order.
        seen[key := (one.name or "", one.assertion, (one.column or "").lower())] += 1
        keys.append(urns.make("assertion", guid({"table": table, "assertion": key, "number": seen[key]})))
    speaker.preload(keys)
    for one, own in zip(stated, keys, strict=True):
        if (urn := known.get(one.name or "", own)) == own:
            speaker.say(
                own, ASSERTION, _definition(one, table, urns.column(table, spell(one.column)) if one.column else None)
            )
        elif speaker.said(own, ASSERTION):
            speaker.say(own, "status", {"removed": True})
        if one.result:
            native = {"status": one.outcome, "severity": one.severity, "expected": one.expected, "actual": one.actual}
            result = {"type": one.result, "nativeResults": {name: str(v) for name, v in compact(native).items()}}
            event = {"timestampMillis": time, "runId": run, "status": "COMPLETE", "result": result}
            edit.state(upsert(urn, ASSERTION_RUN, {**event, "assertionUrn": urn, "asserteeUrn": table}))


def _dbt_tests(edit: Editor, table: str) -> dict[str, str]:
    """By name, those that a load of the project or DataHub's connector has defined. Events report on the same ones."""
    node = edit.named(table)
    checks = {check.node.id: check.node for check in checks_of(edit, [node])[node.id]}
    infos = edit.values(list(checks.values()), ASSERTION)
    return {name: checks[id_].urn for (id_, _), info in infos.items() if (name := dbt_test_name(info))}


def _definition(stated: Assertion, table: str, column: str | None) -> Json:
    is_generic = stated.column or not stated.name
    custom = {
        "type": stated.assertion,
        "entity": table,
        "nativeType": stated.assertion if is_generic else stated.name,
        "logic": stated.content,
        **({"field": column, "fields": [column]} if column else {}),
    }
    return compact(
        {"type": "CUSTOM", "entityUrn": table, "description": stated.description, "customAssertion": compact(custom)}
    )


def _profile(table: str, metrics: Metrics, point: Json, edit: Editor) -> None:
    spell = column_speller(edit.current(table, SCHEMA))
    columns = [_of_column(spell(name), one) for name, one in metrics.columns.items() if name.strip()]
    point = point | compact({"timestampMillis": metrics.captured})
    if figures := compact({"rowCount": metrics.rows, "sizeInBytes": metrics.bytes, "fieldProfiles": columns}):
        edit.state(upsert(table, PROFILE, point | figures))
    if metrics.updated is not None:
        times = {"timestampMillis": metrics.updated, "lastUpdatedTimestamp": metrics.updated}
        edit.state(upsert(table, "operation", {**point, **times, "operationType": "UNKNOWN"}))


def _of_column(path: str, metrics: ColumnMetrics) -> Json:
    ends = {name: str(value) for name, value in compact({"min": metrics.min, "max": metrics.max}).items()}
    quantiles = [{"quantile": share, "value": str(value)} for share, value in (metrics.quantiles or {}).items()]
    counts = {"nullCount": metrics.null_count, "uniqueCount": metrics.distinct_count}
    return compact({"fieldPath": path, **counts, **ends, "quantiles": quantiles})


def _note(table: str, written: Written, point: Json, is_whole: bool, edit: Editor) -> None:
    operation = {"operationType": "UPDATE" if is_whole else "INSERT", "sourceType": "DATA_PROCESS"}
    operation |= compact({"lastUpdatedTimestamp": point["timestampMillis"], "numAffectedRows": written.row_count})
    edit.state(upsert(table, "operation", point | operation))
    if is_whole and (figures := compact({"rowCount": written.row_count, "sizeInBytes": written.size})):
        edit.state(upsert(table, PROFILE, {**point, "messageId": "written", **figures}))
