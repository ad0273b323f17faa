"""Keeping checks' results in step with the values, points and edges that give them."""

from lakemark.model.health import ASSERTION, ASSERTION_RUN, INCIDENT, JOB_RUN, TEST_RESULTS
from lakemark.store import check_results
from lakemark.store.commit.workspace import Workspace

_ASPECTS = frozenset({ASSERTION, ASSERTION_RUN, INCIDENT, JOB_RUN, TEST_RESULTS})


def update_check_results(work: Workspace) -> None:
    """After the commit's rows are stored."""
    ids = {id_ for id_, changed in work.logged().items() if not _ASPECTS.isdisjoint(changed)}
    ids |= {e.source for e in (*work.added_edges, *work.ended_edges) if e.relationship in check_results.RELATIONSHIPS}
    ids |= {id_ for id_, old in work.replaced.items() if old.is_present != work.by_id[id_].is_present}
    if ids:
        check_results.refresh(work.db, ids)
