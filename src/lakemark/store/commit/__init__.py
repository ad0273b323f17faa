"""The commit: the one function that changes metadata."""

from collections.abc import Callable, Sequence

from lakemark.model.registry import Registry
from lakemark.model.writes import Batch, Receipt
from lakemark.store.commit.access import update_access, warn_of_tag_rules
from lakemark.store.commit.aliases import update_aliases
from lakemark.store.commit.check_results import update_check_results
from lakemark.store.commit.columns import update_columns
from lakemark.store.commit.defaults import add_browse_paths, add_platforms
from lakemark.store.commit.edges import update_edges
from lakemark.store.commit.external_ids import update_external_ids
from lakemark.store.commit.siblings import MayPair, Pairing
from lakemark.store.commit.staging import Stager
from lakemark.store.commit.structured_properties import clear_deleted_properties
from lakemark.store.commit.tag_audit import TagAudit
from lakemark.store.commit.tag_propagation import propagate_tags
from lakemark.store.commit.tree import update_tree
from lakemark.store.commit.twins import restate_copies, warn_of_lost_rules
from lakemark.store.commit.validation import validate
from lakemark.store.commit.workspace import Workspace
from lakemark.store.database import Connection


def commit(
    db: Connection,
    registry: Registry,
    batches: Sequence[Batch],
    inspect: Callable[[Workspace], None] | None = None,
    audit: TagAudit | None = None,
    may_pair: MayPair | None = None,
) -> list[Receipt]:
    """Apply batches, in order, inside the caller's write transaction. If it raises, roll back.

    Each step reads what it needs for all the writes at once and works in memory, so the number of
    statements does not depend on the size of a batch. `inspect` sees the outcome, and may refuse it.
    `may_pair` says which twins the writer may make; without it, all.
    """
    work = Workspace(db, registry)
    stager = Stager(work, [write for batch in batches for write in batch.writes])
    staged = [(work.head, stager.stage(batch)) for batch in batches]
    last_written = work.head
    clear_deleted_properties(work, stager.book)
    update_aliases(work)
    pairing = Pairing(work, stager.book, batches, may_pair)
    pairing.pair_tables()
    add_platforms(work)
    update_tree(work)
    if pairing.pair_databases():
        update_tree(work)
    validate(work)
    add_browse_paths(work)
    restate_copies(work, relisted=update_columns(work))
    update_edges(work)
    update_external_ids(work)
    stager.flush()
    work.flush()
    update_check_results(work)
    propagate_tags(work)
    warn_of_tag_rules(work)
    warn_of_lost_rules(work)
    if inspect is not None:
        inspect(work)
    stager.book.flush()
    update_access(work)
    (audit or TagAudit()).record(work)
    for start, receipt in staged:
        receipt.warnings += [text for at, text in work.warnings if start < at <= receipt.revision or at > last_written]
        receipt.revision = work.head
    return [receipt for _, receipt in staged]
