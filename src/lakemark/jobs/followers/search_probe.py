"""A trial search for /health, as a shared engine can give its position and yet refuse to search."""

import logging

from lakemark.catalog.search.index_state import IndexState
from lakemark.jobs.runner import BackgroundLoop
from lakemark.model.errors import LakemarkError
from lakemark.search.clauses import Near, Plan
from lakemark.search.fields import NAME
from lakemark.store.store import Store

log = logging.getLogger(__name__)
_PAUSE_SECONDS = 2.0
# A prefix, as in every search for text, that few names have.
_TRIAL = Plan(Near(NAME, "lakemarkprobe", 0, True))


class SearchProbe(BackgroundLoop):
    name = "search-probe"

    def __init__(self, store: Store, state: IndexState) -> None:
        super().__init__(store)
        self._state = state
        self._has_failed = False

    def step(self) -> None:
        cause = self._try()
        # One refusal by a busy engine must not take every server out of service.
        refusal = cause if self._has_failed else None
        if refusal is not None and self._state.refusal is None:
            log.error("the search engine refuses searches", extra={"cause": refusal})
        self._state.refusal, self._has_failed = refusal, cause is not None
        self.stopping.wait(_PAUSE_SECONDS)

    def _try(self) -> str | None:
        try:
            # A missing index and an outage are the watcher's to report.
            if self._state.is_usable and (index := self._state.current) is not None:
                index.search(_TRIAL, 0)
        except LakemarkError as error:
            return str(error)
        return None
