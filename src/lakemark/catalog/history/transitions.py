"""A page of the log as a caller reads it: without what is hidden, and knowing its renames and merges."""

from lakemark.catalog.access.redaction import visible_transitions
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model.columns import COLUMN_ARRAYS
from lakemark.model.records import Transition
from lakemark.model.retention import RUN_KEY, STUB
from lakemark.store import former_names, stubs


def readable(snapshot: Snapshot, found: list[Transition]) -> list[Transition]:
    db, found = unfiltered(snapshot), visible_transitions(snapshot.authorizer, snapshot.registry, found)
    if snapshot.authorizer.sees_everything:
        stubs.name(db, found)
    else:
        # Nothing says any more what these were about, and so who may see them.
        found = [one for one in found if one.change.aspect != STUB and not _ends_expired_run(one)]
    spans = {
        (one.change.node, one.change.previous, one.change.revision): one
        for one in found
        if one.change.aspect in COLUMN_ARRAYS and one.change.previous
    }
    for span, renames in former_names.renamed_columns(db, spans).items():
        spans[span].renames = renames
    former_names.note_successors(db, found, snapshot.by_ids)
    return found


def _ends_expired_run(one: Transition) -> bool:
    return one.change.aspect == RUN_KEY and one.change.value is None and one.before is None
