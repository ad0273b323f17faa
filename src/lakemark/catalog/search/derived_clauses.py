"""Finding by what is derived for each read, and so is not in the index: open incidents, and latest versions."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.core.version_sets import latest_of
from lakemark.model.health import CheckKind, Status
from lakemark.model.version_sets import IS_LATEST, VERSION, VERSION_OF, VERSION_SET
from lakemark.search.clauses import NOTHING, Clause, Not, Terms, any_of
from lakemark.store import check_results, graph


def derived_fields(snapshot: Snapshot) -> dict[str, Callable[[Sequence[str]], Clause]]:
    return {
        "hasActiveIncidents": partial(_flag, partial(_failing, snapshot, CheckKind.INCIDENT)),
        "hasFailingAssertions": partial(_flag, partial(_failing, snapshot, CheckKind.ASSERTION)),
        IS_LATEST: partial(_versions, snapshot),
    }


def _flag(find: Callable[[], Collection[int]], values: Sequence[str]) -> Clause:
    having = Terms("id", tuple(ids)) if (ids := find()) else NOTHING
    clauses = {"true": having, "false": Not(having)}
    return any_of(*(clauses.get(value, NOTHING) for value in {value.lower() for value in values}))


def _failing(snapshot: Snapshot, kind: CheckKind) -> set[int]:
    rows = [row for row in check_results.with_status(unfiltered(snapshot), Status.FAILING) if row.kind == kind]
    seen = snapshot.authorizer.visible_ids({row.node for row in rows})
    return {row.subject for row in rows if row.node in seen}


def _versions(snapshot: Snapshot, values: Sequence[str]) -> Clause:
    """What is no version is neither the latest nor an earlier one."""
    sets, wanted = snapshot.of_kind(VERSION_SET), {value.lower() for value in values}
    latest = {one.node.id for one in latest_of(snapshot, sets).values()}
    pairs = graph.stated_in(unfiltered(snapshot), [VERSION], VERSION_OF, [node.id for node in sets])
    ids = tuple(id_ for _, id_ in pairs if str(id_ in latest).lower() in wanted)
    return Terms("id", ids) if ids else NOTHING
