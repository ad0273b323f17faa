"""One application of retention, as a series of short transactions."""

from collections.abc import Callable, Mapping
from functools import partial

from lakemark.catalog.core.snapshot import Transaction
from lakemark.catalog.history.retention import runs, series
from lakemark.catalog.history.retention.series import Cutoff, Verdict
from lakemark.model import limits
from lakemark.model.records import Caller, now_millis
from lakemark.model.registry import Registry
from lakemark.model.retention import HOUR, KINDS, RUN_KEY
from lakemark.store import expiries, followers, log, stubs
from lakemark.store.database import Connection
from lakemark.store.expiries import Entry

Step = Callable[[Connection], None]
_CALLER = Caller.unlimited("lakemark")
_FOLLOWED_AT_ONCE = 5_000
_ENTRIES_AT_ONCE = 200
# No further series is judged in a snapshot that has found this many changes.
_ENOUGH_CHANGES = 2_000


class Pass:
    """Call `plan` in a snapshot, and run each of its steps in a transaction, in order, until it gives None.

    A pass can be given up after any step, and two can run at once.
    """

    def __init__(self, registry: Registry, cutoffs: Mapping[str, int], is_patient: bool) -> None:
        """`cutoffs` is by kind. A patient pass leaves what followers have yet to read, and runs that are arriving."""
        self._registry, self._is_patient = registry, is_patient
        self._times = {aspect: time for kind, time in cutoffs.items() for aspect in KINDS[kind]}
        # For each aspect that is left, the last entry that was looked at.
        self._reached = [Entry(0, aspect) for aspect in self._times]
        self._end: int | None = None
        self.runs = self.points = 0

    def plan(self, db: Connection) -> list[Step] | None:
        if self._end is None:
            self._end = log.head(db)
        if (position := expiries.position(db)) < self._end:
            last = min(position + _FOLLOWED_AT_ONCE, self._end)
            return [partial(expiries.advance, revision=last, found=expiries.changed_between(db, position, last))]
        while self._reached:
            aspect = self._reached[0].aspect
            if entries := expiries.due(db, self._reached[0], self._times[aspect], _ENTRIES_AT_ONCE):
                cutoff = self._cutoff(db, self._times[aspect])
                if aspect != RUN_KEY:
                    return self._plan_series(db, aspect, entries, cutoff)
                self._reached[0] = entries[-1]
                return [partial(self._expire_runs, [entry.node for entry in entries], cutoff)]
            del self._reached[0]
        return None

    def _cutoff(self, db: Connection, time: int) -> Cutoff:
        followed = head = log.head(db)
        if self._is_patient and (slowest := min(followers.positions(db).values(), default=head)) < head:
            followed = max(slowest, log.revision_at(db, now_millis() - limits.RETENTION_WAIT_DAYS * 24 * HOUR))
        return Cutoff(time, log.revision_at(db, time - 1), followed, self._is_patient)

    def _expire_runs(self, ids: list[int], cutoff: Cutoff, db: Connection) -> None:
        self.runs += runs.expire(Transaction(db, self._registry, _CALLER), ids, cutoff)

    def _plan_series(self, db: Connection, aspect: str, entries: list[Entry], cutoff: Cutoff) -> list[Step]:
        """Values are read here, where they keep no writer waiting."""
        verdicts: dict[int, Verdict] = {}
        times: dict[int, int] = {}
        for entry in entries:
            verdicts[entry.node], self._reached[0] = series.judge(db, entry.node, aspect, cutoff), entry
            times |= verdicts[entry.node].expired
            if len(times) >= _ENOUGH_CHANGES:
                break
        head = log.head(db)

        def expire(part: list[int], db: Connection) -> None:
            # Where a point was deleted or replaced meanwhile, an old one may be the newest again.
            changed, chosen = expiries.changed_since(db, verdicts, aspect, head), set(part)
            ids = [id_ for id_, one in verdicts.items() if not changed.get(id_) and not chosen.isdisjoint(one.expired)]
            if ids:
                self.points += stubs.expire_series(db, aspect, ids, part, max(times[one] for one in part))

        def settle(db: Connection) -> None:
            changed = expiries.changed_since(db, verdicts, aspect, head)
            due = {id_: expiries.AT_ONCE if id_ in changed else one.next for id_, one in verdicts.items()}
            expiries.put(db, [Entry(id_, aspect, time) for id_, time in due.items() if time is not None])
            expiries.forget(db, aspect, [id_ for id_, time in due.items() if time is None])

        return [*(partial(expire, part) for part in stubs.in_parts(db, list(times))), settle]
