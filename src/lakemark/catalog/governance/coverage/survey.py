"""The tables in each state, and their numbers by system and by domain. The page and the search share these sets."""

from collections.abc import Callable, Set
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.governance.coverage.measures import Measures
from lakemark.model.coverage import ALL, COVERAGE, MEASURE_OF, MEASURES, NO_DOMAIN, NO_SYSTEM
from lakemark.model.records import Node, now_millis
from lakemark.store import roles, suggestions

T = TypeVar("T")
_CALLERS_REMEMBERED = 8


class CoverageRow(Struct):
    # None for all tables, and for those that are in no system, or no domain.
    urn: str | None
    name: str
    tables: int
    # By state.
    counts: dict[str, int]


class Coverage(Struct):
    total: CoverageRow
    # Each by name, and only those that have tables. The row with no URN comes last.
    systems: list[CoverageRow]
    domains: list[CoverageRow]


class Survey:
    """Each measure is worked out when it is first needed, and kept until the next write."""

    def __init__(self, snapshot: Snapshot) -> None:
        db, authorizer, caller = unfiltered(snapshot), snapshot.authorizer, replace(snapshot.caller, sees_twins=False)
        self._measures, self._now = Measures(Snapshot(db, snapshot.registry, caller, authorizer)), now_millis()
        # Suggestions are not in the log.
        moment = snapshot.head(), suggestions.summary(db)
        kept_at, kept = db.memo.get(COVERAGE, (None, {}))
        permissions = None if authorizer.sees_everything else authorizer.permissions
        key = permissions and (caller, roles.stamp(db).epoch)
        if kept_at != moment or (key not in kept and len(kept) >= _CALLERS_REMEMBERED):
            db.memo[COVERAGE] = moment, (kept := {})
        self._kept: dict[Callable[[Measures], Any], Any] = kept.setdefault(key, {})

    def measured(self, measure: Callable[[Measures], T]) -> T:
        if measure not in self._kept:
            self._kept[measure] = measure(self._measures)
        found: T = self._kept[measure]
        return found

    def tables(self, state: str) -> Set[int]:
        """The ids of those in one of `COVERAGE_VALUES`."""
        every = self.measured(Measures.tables)
        if state == ALL:
            return every
        if state == NO_SYSTEM:
            return every.difference(*self.measured(Measures.systems).values())
        if state == NO_DOMAIN:
            return every.difference(*self.measured(Measures.domains).values())
        having, judged = self._verdicts(measure := MEASURE_OF[state])
        if state == measure:
            return every & having
        return judged - having if state == MEASURES[measure][1] else every - judged

    def _verdicts(self, measure: str) -> tuple[Set[int], Set[int]]:
        """The tables of which it holds, and those of which that can be told."""
        if measure == "stale":
            due = self.measured(Measures.due)
            return {id_ for id_, time in due.items() if time < self._now}, due.keys()
        if measure == "unused":
            used = self.measured(Measures.used)
            return {id_ for id_, is_used in used.items() if not is_used}, used.keys()
        return self.measured(getattr(Measures, measure)), self.measured(Measures.tables)


def coverage_of(snapshot: Snapshot) -> Coverage:
    survey = Survey(snapshot)
    in_state = {state: survey.tables(state) for state in MEASURE_OF}

    def row(urn: str | None, name: str, ids: Set[int]) -> CoverageRow:
        return CoverageRow(urn, name, len(ids), {state: len(ids & some) for state, some in in_state.items()})

    def listed(groups: list[tuple[Node, set[int]]], rest: str, rest_name: str) -> list[CoverageRow]:
        groups.sort(key=lambda pair: (pair[0].name.casefold(), pair[0].urn))
        rows = [*(row(node.urn, node.name, ids) for node, ids in groups), row(None, rest_name, survey.tables(rest))]
        return [one for one in rows if one.tables]

    systems, domains = survey.measured(Measures.systems), survey.measured(Measures.domains)
    return Coverage(
        row(None, "All tables", survey.tables(ALL)),
        listed([(node, systems[id_]) for id_, node in snapshot.by_ids(systems).items()], NO_SYSTEM, "No system"),
        listed([(node, domains[urn]) for urn, node in snapshot.by_urns(domains).items()], NO_DOMAIN, "No domain"),
    )
