"""Queueing a classification."""

import secrets

from msgspec import Struct, to_builtins

from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.governance.personal_data.finding import MAY_TAG
from lakemark.catalog.governance.personal_data.settings import settings_of
from lakemark.catalog.ingestion.job_records import JobRecord, require_room, sent_by
from lakemark.model import urns
from lakemark.model.errors import Forbidden, Invalid, clip
from lakemark.model.names import check_name
from lakemark.model.records import Node
from lakemark.store import jobs

CLASSIFY = "classify"


class ClassifySettings(Struct, omit_defaults=True):
    # In place of the source's tag, or the default one.
    tag: str | None = None


def queue(transaction: Transaction, urn: str, tag: str | None = None) -> JobRecord:
    """For all that lies under an entity. The job has the caller's rights."""
    root, caller, db = _root(transaction, urn), transaction.caller, unfiltered(transaction)
    if not transaction.authorizer.rights(root) & MAY_TAG:
        raise Forbidden(f'{clip(caller.name)} may not tag "{clip(root.name)}", and so may not classify it')
    if tag is not None:
        check_name(tag)
    require_room(db, caller)
    settings = sent_by(caller, to_builtins(ClassifySettings(tag)))
    return jobs.create(db, secrets.token_hex(12), CLASSIFY, root.id, "queued", caller.name, settings)


def queue_after_crawl(transaction: Transaction, system: Node) -> None:
    if settings_of(transaction, system).on_crawl:
        queue(transaction, system.urn)


def _root(snapshot: Snapshot, urn: str) -> Node:
    root = snapshot.whole(snapshot.named(urn))
    if root.kind not in ("metalake", urns.COLUMN) and not snapshot.registry.entity(root.kind).tree:
        raise Invalid(f"a {root.kind} holds no columns; classify a system, a schema or a table")
    return root
