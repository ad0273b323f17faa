"""Finding by coverage, which the index does not hold: it depends on ancestors, on the caller and on the clock."""

from collections.abc import Callable, Sequence

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance.coverage.survey import Survey
from lakemark.model.coverage import COVERAGE, COVERAGE_VALUES
from lakemark.model.errors import Invalid, clip
from lakemark.search.clauses import NOTHING, Clause, Terms, any_of


def coverage_field(snapshot: Snapshot) -> dict[str, Callable[[Sequence[str]], Clause]]:
    """The tables that are in one of some states."""
    known: dict[str, Clause] = {}

    def in_state(state: str) -> Clause:
        if state not in COVERAGE_VALUES:
            raise Invalid(f'coverage is one of {", ".join(COVERAGE_VALUES)}, not "{clip(state)}"')
        # One search plans its text several times.
        if state not in known:
            ids = Survey(snapshot).tables(state)
            known[state] = Terms("id", tuple(ids)) if ids else NOTHING
        return known[state]

    return {COVERAGE: lambda states: any_of(*map(in_state, {state.lower() for state in states}))}
