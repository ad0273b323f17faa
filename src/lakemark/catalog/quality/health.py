"""Whether to trust an entity: what its own checks say, and what fails upstream of it.

Lineage is followed when somebody asks. Deleted and hidden entities end a path. Health is today's, and has no past.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.lineage.edges import shown_edges
from lakemark.catalog.quality.checks import Check, all_with, checks_of, status_of
from lakemark.model import limits
from lakemark.model.health import UPSTREAM_FAILING, Status
from lakemark.model.records import Node
from lakemark.store import check_results, twins


class Failure(NamedTuple):
    """Something upstream that is failing."""

    node: Node
    checks: list[Check]
    # A shortest way from it down to the entity, with both ends. Only the nearest `FAILURE_PATHS` have one.
    path: list[Node]


class Health(NamedTuple):
    status: Status
    checks: list[Check]
    # Nearest first. What fails only by checks that are the entity's own too, as its job does, is left out.
    upstream: list[Failure]


class _Reach:
    """All that lies up or down from some nodes."""

    def __init__(self, snapshot: Snapshot, starts: Iterable[Node], upstream: bool) -> None:
        self.nodes = {node.id: node for node in starts}
        self.onward: dict[int, list[int]] = defaultdict(list)
        level = set(self.nodes)
        while level:
            edges, shown = shown_edges(snapshot, level, into=upstream)
            steps = sorted({edge.ends[::-1] if upstream else edge.ends for edge in edges})
            for near, far in steps:
                self.onward[near].append(far)
            level = {far for _, far in steps} - self.nodes.keys()
            self.nodes |= {id_: shown[id_] for id_ in level}


def _spread(starts: Iterable[int], onward: Mapping[int, list[int]]) -> dict[int, int | None]:
    """Breadth first: each node that is reached, with the one before it."""
    before: dict[int, int | None] = dict.fromkeys(starts)
    waiting = deque(before)
    while waiting:
        for far in onward.get(near := waiting.popleft(), ()):
            if far not in before:
                before[far] = near
                waiting.append(far)
    return before


class _Upstream:
    """What fails above some nodes."""

    def __init__(self, snapshot: Snapshot, starts: Collection[Node]) -> None:
        reach = _Reach(snapshot, starts if check_results.any_fails(unfiltered(snapshot)) else (), upstream=True)
        checks = checks_of(snapshot, reach.nodes.values(), only_failing=True) if reach.onward else {}
        self._nodes, self._failing = reach.nodes, {id_: own for id_, own in checks.items() if own}
        below = defaultdict(list)
        for near, some in reach.onward.items():
            for far in some:
                below[far].append(near)
        # What fails, and all that lies between that and the starts.
        self.affected = _spread(self._failing, below).keys()
        self._above = {id_: [up for up in reach.onward[id_] if up in self.affected] for id_ in self.affected}

    def failures(self, start: Node) -> list[Failure]:
        before, found = _spread([start.id], self._above), list[Failure]()
        own = {check.node.id for check in self._failing.get(start.id, ())}
        for id_ in before:
            if any(check.node.id not in own for check in self._failing.get(id_, ())):
                path: list[Node] = []
                step = id_ if len(found) < limits.FAILURE_PATHS else None
                while step is not None:
                    path.append(self._nodes[step])
                    step = before[step]
                found.append(Failure(self._nodes[id_], self._failing[id_], path))
        return found


def _wholes(snapshot: Snapshot, found: Collection[Node]) -> dict[int, Node]:
    """By id. A twin has its whole's health, also for DataHub's clients, as dbt's tests are about the table."""
    shown = snapshot.authorizer.visible(found)
    meant = snapshot.authorizer.visible_values(twins.wholes(unfiltered(snapshot), shown))
    return {node.id: meant.get(node.id, node) for node in shown}


def health_of(snapshot: Snapshot, found: Collection[Node]) -> dict[int, Health]:
    """By id."""
    wholes = _wholes(snapshot, found)
    checks, upstream = checks_of(snapshot, wholes.values()), _Upstream(snapshot, wholes.values())
    return {id_: Health(status_of(checks[n.id]), checks[n.id], upstream.failures(n)) for id_, n in wholes.items()}


def states_of(snapshot: Snapshot, found: Collection[Node]) -> dict[int, str]:
    """By id, for a badge: the first of `STATES` that holds."""
    wholes = _wholes(snapshot, found)
    checks, affected = checks_of(snapshot, wholes.values()), _Upstream(snapshot, wholes.values()).affected
    statuses = {id_: status_of(checks[node.id]) for id_, node in wholes.items()}
    return {
        id_: UPSTREAM_FAILING if status is not Status.FAILING and wholes[id_].id in affected else status.value
        for id_, status in statuses.items()
    }


def all_in_state(snapshot: Snapshot, state: str) -> list[Node]:
    """Everything that is passing, failing, or only downstream of a failure."""
    if state != UPSTREAM_FAILING:
        return all_with(snapshot, Status(state))
    failing = {node.id: node for node in all_with(snapshot, Status.FAILING)}
    return [
        node for id_, node in _Reach(snapshot, failing.values(), upstream=False).nodes.items() if id_ not in failing
    ]
