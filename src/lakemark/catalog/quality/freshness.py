"""How often a table is expected to be written. Lakemark judges the freshness assertions that no tool reports on."""

from typing import NamedTuple

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.quality.checks import parts_of
from lakemark.catalog.quality.vitals import last_updated
from lakemark.model import limits, urns
from lakemark.model.access import Right
from lakemark.model.errors import Invalid
from lakemark.model.health import ASSERTION, ASSERTION_RUN, FRESHNESS_RUN, Status
from lakemark.model.minting import guid
from lakemark.model.records import Node, iso_time, now_millis
from lakemark.store import check_results, twins
from lakemark.store.check_results import CheckRow

_HOUR = 3_600_000


class Verdict(NamedTuple):
    assertion: Node
    table: Node
    updated: int
    # When the table will be, or became, too old.
    due: int
    # What is stored.
    was: str

    def status_at(self, now: int) -> Status:
        return Status.FAILING if now > self.due else Status.PASSING


def verdicts(snapshot: Snapshot, rows: list[CheckRow] | None = None) -> list[Verdict]:
    """For those of the checks, by default all, whose table has ever been seen to be written."""
    db = unfiltered(snapshot)
    rows = check_results.with_max_age(db) if rows is None else rows
    known = snapshot.by_ids({id_ for row in rows for id_ in (row.node, row.subject)})
    known |= twins.wholes(db, known.values())
    shown = [row for row in rows if row.node in known and row.subject in known and known[row.subject].is_present]
    times = last_updated(snapshot, [known[row.subject] for row in shown]) if shown else {}
    return [
        Verdict(known[row.node], known[row.subject], updated, updated + (row.max_age or 0), row.status)
        for row in shown
        if (updated := times.get(known[row.subject].id))
    ]


@operation
def judge(edit: Editor, assertions: list[int]) -> None:
    """A result is stored only when it differs from the last."""
    rows = [row for row in check_results.from_origins(unfiltered(edit), assertions) if row.max_age is not None]
    now = now_millis()
    for one in verdicts(edit, rows):
        if (status := one.status_at(now)) != one.was:
            result = {
                "type": "FAILURE" if status is Status.FAILING else "SUCCESS",
                "nativeResults": {"updated": iso_time(one.updated)},
            }
            event = {"timestampMillis": now, "runId": FRESHNESS_RUN, "status": "COMPLETE", "result": result}
            names = {"assertionUrn": one.assertion.urn, "asserteeUrn": one.table.urn}
            edit.put(one.assertion.urn, ASSERTION_RUN, event | names)


def expected_hours(snapshot: Snapshot, table: Node) -> int | None:
    return next((-(-(row.max_age or 0) // _HOUR) for row, _ in _set_by_people(snapshot, table)), None)


def _set_by_people(snapshot: Snapshot, table: Node) -> list[tuple[CheckRow, Node]]:
    """A table that others were merged into can have several."""
    parts = [part.id for part in parts_of(snapshot, [table])[table.id]]
    rows = [row for row in check_results.about(unfiltered(snapshot), parts) if row.max_age is not None]
    found = snapshot.by_ids([row.node for row in rows])
    infos = snapshot.values(list(found.values()), ASSERTION)
    native = {id_ for (id_, _), info in infos.items() if info.get("source", {}).get("type") == "NATIVE"}
    return [(row, found[row.node]) for row in sorted(rows) if row.node in native]


@operation
def expect(edit: Editor, table: Node, hours: int | None) -> None:
    """Expect a table to be written at least every so many hours, or with None no longer."""
    if table.kind != "dataset":
        raise Invalid(f"freshness is expected of a dataset, and this is a {table.kind}")
    if hours is not None and not 1 <= hours <= limits.FRESHNESS_HOURS:
        raise Invalid(f"hours must be from 1 to {limits.FRESHNESS_HOURS:,}")
    edit.authorizer.require(table, Right.WRITE, "change")
    urn = urns.make("assertion", guid({"freshness": table.urn}))
    for _, node in _set_by_people(edit, table):
        if hours is None or node.urn != urn:
            edit.put(node.urn, "status", {"removed": True})
    if hours is not None:
        unit, multiple = ("HOUR", hours) if hours % 24 else ("DAY", hours // 24)
        schedule = {"type": "FIXED_INTERVAL", "fixedInterval": {"unit": unit, "multiple": multiple}}
        definition = {"type": "DATASET_CHANGE", "entity": table.urn, "schedule": schedule}
        source = edit.current(urn, ASSERTION).get("source") or {"type": "NATIVE", "created": edit.stamp}
        edit.update(urn, ASSERTION, type="FRESHNESS", entityUrn=table.urn, freshnessAssertion=definition, source=source)
        edit.put(urn, "status", {"removed": False})
        edit.flush()
        # A limited caller may not see every job that writes the table, so the background job judges for it.
        if edit.authorizer.sees_everything:
            judge(edit, [edit.named(urn).id])
