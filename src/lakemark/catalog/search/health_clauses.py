"""Finding by health, which the index does not hold: a failure would have to be written to all that it reaches."""

from collections.abc import Callable, Sequence
from functools import partial

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.quality.health import all_in_state
from lakemark.model import urns
from lakemark.model.errors import Invalid, clip
from lakemark.model.health import HEALTH, STATES, Status
from lakemark.search.clauses import NOTHING, Clause, Not, Terms, all_of, any_of
from lakemark.search.documents import IS_ASSET
from lakemark.store import roles, twins

_REMEMBERED = 100


def health_field(snapshot: Snapshot) -> dict[str, Callable[[Sequence[str]], Clause]]:
    """What is in one of some states. Columns are never hits: a table stands for them."""
    return {HEALTH: partial(_in_states, snapshot)}


def _in_states(snapshot: Snapshot, states: Sequence[str]) -> Clause:
    return any_of(*(_in_state(snapshot, state.lower()) for state in set(states)))


def _in_state(snapshot: Snapshot, state: str) -> Clause:
    if state not in STATES:
        raise Invalid(f'health is one of {", ".join(STATES)}, not "{clip(state)}"')
    if state == Status.UNKNOWN:
        return all_of(Terms("keywords", (IS_ASSET,)), Not(_in_states(snapshot, (Status.FAILING, Status.PASSING))))
    db, authorizer = unfiltered(snapshot), snapshot.authorizer
    # The search page asks on every visit, so the answers are kept until the next write.
    head, known = db.memo.get(HEALTH, (None, {}))
    if head != (newest := snapshot.head()) or len(known) >= _REMEMBERED:
        db.memo[HEALTH] = newest, (known := {})
    permissions = None if authorizer.sees_everything else authorizer.permissions
    if (key := (state, permissions and (snapshot.caller, roles.stamp(db).epoch))) not in known:
        ids = [node.id for node in all_in_state(snapshot, state) if node.kind != urns.COLUMN]
        known[key] = Terms("id", (*ids, *(twin.id for twin in twins.below(db, ids)))) if ids else NOTHING
    clause: Clause = known[key]
    return clause
