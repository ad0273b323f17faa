"""An entity's checks: its assertions, test results and incidents, and the last run of each job that writes it."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from lakemark.catalog.core.relations import as_wholes
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.lineage.edges import shown_edges
from lakemark.model import urns
from lakemark.model.health import CheckKind, Status
from lakemark.model.records import Node
from lakemark.store import check_results, nodes, twins

JOB = "dataJob"


class Check(NamedTuple):
    # The assertion, the test, the incident or the run.
    node: Node
    kind: CheckKind
    status: Status
    # Of its newest result.
    time: int | None
    # What it was reported on: the entity itself, a twin of it, or a job that writes it.
    subject: Node

    @property
    def counts(self) -> bool:
        """An incident that is over says nothing about today."""
        return self.kind is not CheckKind.INCIDENT or self.status is Status.FAILING


def status_of(checks: Iterable[Check]) -> Status:
    found = {check.status for check in checks if check.counts}
    return next((one for one in (Status.FAILING, Status.PASSING) if one in found), Status.UNKNOWN)


def checks_of(snapshot: Snapshot, subjects: Collection[Node], only_failing: bool = False) -> dict[int, list[Check]]:
    """By the id of each subject, oldest first, in a fixed number of statements. Hidden checks are left out."""
    parts, writers = parts_of(snapshot, subjects), writers_of(snapshot, subjects)
    known = {node.id: node for own in (*parts.values(), *writers.values()) for node in own}
    rows = check_results.about(unfiltered(snapshot), known, only_failing) if known else []
    shown = snapshot.by_ids({row.node for row in rows}) if rows else {}
    on: dict[int, list[Check]] = defaultdict(list)
    for row in rows:
        if (node := shown.get(row.node)) and node.is_present:
            on[row.subject].append(Check(node, CheckKind(row.kind), Status(row.status), row.time, known[row.subject]))
    found = {}
    for id_, own in parts.items():
        runs = (check for job in writers[id_] for check in on[job.id] if check.kind is CheckKind.RUN)
        every = (*(check for part in own for check in on[part.id]), *runs)
        # Of a test that a table and its twin both list, the failure stays.
        distinct = {check.node.id: check for check in sorted(every, key=lambda one: one.status is Status.FAILING)}
        found[id_] = [distinct[key] for key in sorted(distinct)]
    return found


def parts_of(snapshot: Snapshot, subjects: Collection[Node]) -> dict[int, list[Node]]:
    """By id: each node with its twins, or a column with its columns in the twins of its table."""
    db, found = unfiltered(snapshot), {node.id: [node] for node in subjects}
    of_columns = {node.parent or 0 for node in subjects if node.kind == urns.COLUMN}
    tables = [twin for twin in twins.below(db, {*found, *of_columns}) if twin.is_present]
    columns = nodes.columns_of(db, [twin.id for twin in tables]) if tables and of_columns else []
    parts = {node.id: node for node in snapshot.authorizer.visible([*tables, *columns]) if node.is_present}
    for id_, whole in twins.wholes(db, parts.values()).items():
        if whole.id in found:
            found[whole.id].append(parts[id_])
    return found


def writers_of(snapshot: Snapshot, subjects: Collection[Node]) -> dict[int, list[Node]]:
    """By id, the jobs that write each. A job that another only waits for does not."""
    edges, shown = shown_edges(snapshot, [node.id for node in subjects if node.kind not in (JOB, urns.COLUMN)], True)
    found: dict[int, list[Node]] = {node.id: [] for node in subjects}
    for up, down in sorted({edge.ends for edge in edges if shown[edge.upstream].kind == JOB}):
        found[down].append(shown[up])
    return found


def subjects_of(snapshot: Snapshot, node: Node) -> list[Node]:
    """What an assertion or an incident is about, or the job of a run."""
    db = unfiltered(snapshot)
    ids = [row.subject for row in check_results.from_origins(db, [node.id])]
    ids += [row.job for row in check_results.stored_runs(db, [node.id])]
    return as_wholes(snapshot, [one for _, one in sorted(snapshot.by_ids(ids).items()) if one.is_present])


def all_with(snapshot: Snapshot, status: Status) -> list[Node]:
    """Everything that the caller sees to be passing, or failing. Twins are in their wholes."""
    candidates = _with_results(snapshot, [status])
    checks = checks_of(snapshot, candidates, only_failing=status is Status.FAILING)
    return [node for node in candidates if status_of(checks[node.id]) is status]


def all_checked(snapshot: Snapshot) -> list[Node]:
    """Everything that the caller sees to have a check, even one with no result yet. An incident tests nothing."""
    candidates = _with_results(snapshot, Status)
    checks = checks_of(snapshot, candidates)
    return [node for node in candidates if any(one.kind is not CheckKind.INCIDENT for one in checks[node.id])]


def _with_results(snapshot: Snapshot, statuses: Iterable[Status]) -> list[Node]:
    """What a check in one of the statuses may count for. That check can be hidden."""
    db = unfiltered(snapshot)
    named = nodes.by_ids(db, {row.subject for status in statuses for row in check_results.with_status(db, status)})
    wholes = twins.wholes(db, named.values())
    _, written = shown_edges(snapshot, [id_ for id_, node in named.items() if node.kind == JOB], into=False)
    every = {node.id: node for node in (*(wholes.get(id_, node) for id_, node in named.items()), *written.values())}
    return [node for node in snapshot.authorizer.visible(every.values()) if node.is_present]
