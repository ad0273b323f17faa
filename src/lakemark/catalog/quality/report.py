"""An entity's health in words: its checks with their results, its incidents, and what fails upstream."""

from collections import Counter
from typing import NamedTuple

from lakemark.catalog.core.paging import Window
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.quality.check_names import names_of_checks
from lakemark.catalog.quality.checks import Check
from lakemark.catalog.quality.health import Failure, health_of
from lakemark.catalog.quality.incidents import Incident, described_incidents
from lakemark.catalog.quality.results import Result, results_of
from lakemark.catalog.quality.series import DAY
from lakemark.model import limits
from lakemark.model.health import UPSTREAM_FAILING, CheckKind, Status
from lakemark.model.records import Node, now_millis

_WORST_FIRST = (Status.FAILING, Status.PASSING, Status.UNKNOWN)
_FAILURES, _REASONS = 20, 3
_RESOLVED, _RESOLVED_DAYS = 5, 30


class NamedCheck(NamedTuple):
    check: Check
    name: str
    # Newest first. Only an assertion has them.
    results: list[Result]


class NamedFailure(NamedTuple):
    failure: Failure
    # The names of its first few failing checks.
    reasons: list[str]


class Report(NamedTuple):
    # One of `model.health.STATES`.
    state: str
    # By status, how many checks there are besides incidents; then one page of them, worst first.
    counts: Counter[str]
    checks: list[NamedCheck]
    # The newest that are open, then some that were resolved lately.
    incidents: list[Incident]
    open_incidents: int
    # The nearest.
    upstream: list[NamedFailure]
    all_upstream: int


def report_on(snapshot: Snapshot, node: Node, window: Window) -> Report:
    """`window` chooses the checks."""
    health = health_of(snapshot, [node])[node.id]
    checks = [one for one in health.checks if one.kind is not CheckKind.INCIDENT]
    shown = window.of(sorted(checks, key=lambda one: _WORST_FIRST.index(one.status)))
    nearest = health.upstream[:_FAILURES]
    names = names_of_checks(snapshot, [*shown, *(check for one in nearest for check in one.checks[:_REASONS])])
    assertions = [one.node for one in shown if one.kind is CheckKind.ASSERTION]
    results = results_of(snapshot, assertions, limits.RECENT_RESULTS)
    incidents = sorted((one for one in health.checks if one.kind is CheckKind.INCIDENT), key=lambda c: -(c.time or 0))
    open_, since = [one.node for one in incidents if one.counts], now_millis() - _RESOLVED_DAYS * DAY
    resolved = [one.node for one in incidents if not one.counts and (one.time or 0) >= since]
    return Report(
        UPSTREAM_FAILING if nearest and health.status is not Status.FAILING else health.status.value,
        Counter(one.status.value for one in checks),
        [NamedCheck(one, names[one.node.id], results.get(one.node.id, [])) for one in shown],
        described_incidents(snapshot, open_[: limits.LISTED_ON_PAGE] + resolved[:_RESOLVED]),
        len(open_),
        [NamedFailure(one, [names[check.node.id] for check in one.checks[:_REASONS]]) for one in nearest],
        len(health.upstream),
    )
