"""The runs of bulk edits. They are undone value by value, as all of a table's columns share one aspect."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from msgspec import Struct

from lakemark.catalog.core.provenance import statements_of
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import codec, urns
from lakemark.model.errors import NotFound, clip
from lakemark.model.records import Change, iso_time
from lakemark.model.writes import EDIT_RUN, Proposal
from lakemark.store import aspects, nodes, runs

_LISTED = 50


class EditRun(Struct):
    run: str
    by: str
    time: str
    # The revisions before it and at its end, between which a diff shows what it did.
    before: int
    after: int


class Undoing(NamedTuple):
    change: Change
    proposal: Proposal | None
    # How many of its values have to stay as they are.
    kept: int


def recent_edits(snapshot: Snapshot) -> list[EditRun]:
    """Newest first: an admin gets everybody's, and others their own."""
    caller = snapshot.caller
    if caller.limited and not caller.verified:
        return []
    rows = runs.begun(unfiltered(snapshot), EDIT_RUN, caller.urn if caller.limited else None, _LISTED)
    return [
        EditRun(run, urns.short_name(actor), iso_time(time), first - 1, last) for run, actor, time, first, last in rows
    ]


def require_own(snapshot: Snapshot, run: str) -> None:
    caller, is_edit = snapshot.caller, run.startswith(EDIT_RUN) and "\x00" not in run
    actor = runs.first_actor(unfiltered(snapshot), run) if is_edit else None
    if actor is None or (caller.limited and not (caller.verified and actor == caller.urn)):
        raise NotFound(f'there is no bulk edit "{clip(run)}"{" of yours" if caller.limited else ""}')


def undo_overtaken(snapshot: Snapshot, run: str, ids: Collection[int]) -> Iterator[Undoing]:
    """For the aspects that have been written since: the values that are still as the run left them go back."""
    db = unfiltered(snapshot)
    changes = runs.overtaken(db, run, ids) if run.startswith(EDIT_RUN) else []
    before, found = runs.before_run(db, changes), nodes.by_ids(db, {change.node for change in changes})
    held = aspects.of_nodes(db, list(found), {change.aspect for change in changes})
    for change in changes:
        earlier, now = before[change.revision], held[change.node].get(change.aspect)
        if change.is_purged or (earlier and earlier.is_purged):
            yield Undoing(change, None, 1)
        elif now and (said := statements_of(snapshot, found[change.node], [change.aspect]).get(change.aspect)):
            old = earlier.decoded() if earlier else None
            value, kept = said.taken_back(old, change.decoded(), now.change.decoded())
            body = None if value is None else codec.encode(value)
            yield Undoing(change, Proposal(change.urn, change.aspect, body, undoes_run=run) if body else None, kept)
