"""A page of the log as a caller reads it: without what is hidden, and knowing its renames and merges."""

from lakemark.catalog.access.redaction import visible_transitions
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model.columns import COLUMN_ARRAYS
from lakemark.model.records import Transition
from lakemark.store import former_names


def readable(snapshot: Snapshot, found: list[Transition]) -> list[Transition]:
    db, found = unfiltered(snapshot), visible_transitions(snapshot.authorizer, snapshot.registry, found)
    spans = {
        (one.change.node, one.change.previous, one.change.revision): one
        for one in found
        if one.change.aspect in COLUMN_ARRAYS and one.change.previous
    }
    for span, renames in former_names.renamed_columns(db, spans).items():
        spans[span].renames = renames
    former_names.note_successors(db, found, snapshot.by_ids)
    return found
