"""Watching an entity, to be told of it and of all that it holds as its owners are."""

from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.notifications.entities import meant_today, standing_for
from lakemark.model import access, limits, urns
from lakemark.model.errors import Forbidden, Invalid, TooLarge, clip
from lakemark.model.records import Node, State
from lakemark.store import nodes, notices

_UNWATCHED = access.VOCABULARY | access.DEPENDENT_KINDS | {urns.COLUMN}


def person_of(snapshot: Snapshot) -> str:
    caller = snapshot.caller
    if caller.catalogs is not None or (caller.limited and not caller.verified):
        raise Forbidden("watches and messages are a person's own; log in to use them")
    return caller.urn


def is_watched(snapshot: Snapshot, node: Node) -> bool | None:
    """None for what cannot be watched."""
    if node.kind in _UNWATCHED or node.state == State.HARD_DELETED:
        return None
    db = unfiltered(snapshot)
    return notices.watches_any(db, snapshot.caller.urn, standing_for(db, [snapshot.whole(node).id]))


def watched(snapshot: Snapshot) -> list[Node]:
    """By name. Deleted entities are listed too, as they count towards the limit."""
    db = unfiltered(snapshot)
    found = {node.id: node for node in meant_today(db, notices.watched_by(db, person_of(snapshot))).values()}
    return sorted(snapshot.by_ids(found).values(), key=lambda node: (node.name.casefold(), node.id))


def watch(transaction: Transaction, urn: str) -> None:
    db, person, node = unfiltered(transaction), person_of(transaction), transaction.whole(transaction.named(urn))
    if (known := is_watched(transaction, node)) is None:
        raise Invalid(f"{clip(urn)} cannot be watched; watch a table, a dashboard, a job, or what holds them")
    if not known:
        if len(notices.watched_by(db, person)) >= limits.WATCHES:
            raise TooLarge(f"a person can watch {limits.WATCHES:,} entities; watch their schema or system instead")
        notices.watch(db, person, node.id)


def unwatch(transaction: Transaction, urn: str) -> None:
    """Also for what is deleted, or hidden by now. It never says whether the entity exists."""
    db, person = unfiltered(transaction), person_of(transaction)
    transaction.registry.entity_of(urn).key_of(urn)
    if node := nodes.by_urn(db, urn):
        notices.unwatch(db, person, standing_for(db, [meant_today(db, [node.id])[node.id].id]))
