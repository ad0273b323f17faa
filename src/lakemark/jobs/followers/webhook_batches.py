"""Cutting a webhook's next batch from the log."""

from functools import partial

from msgspec import Struct

from lakemark.formats.change_views import type_of
from lakemark.formats.webhook_payloads import body_of
from lakemark.model import urns
from lakemark.model.records import Change, Transition
from lakemark.store import former_names, log, nodes, stubs
from lakemark.store.database import Connection
from lakemark.store.webhooks import Selection, Webhook

BATCH_CHANGES = 500
# Of values and URNs. A single change that is larger goes alone.
BATCH_BYTES = 1024 * 1024


class WebhookBatch(Struct):
    # The same at each retry, and new after a replay, which a receiver must not drop as a repeat.
    message_id: str
    # None if the webhook selects none of the changes.
    body: bytes | None
    # The last revision that it accounts for.
    end: int
    reaches_head: bool


def next_batch(db: Connection, webhook: Webhook) -> WebhookBatch:
    count = BATCH_CHANGES if webhook.batch_end is None else webhook.batch_end - webhook.position
    chosen: list[Transition] = []
    end, size = webhook.position, 0
    stubs.name(db, found := log.after(db, webhook.position, count))
    for transition in found:
        change = transition.change
        if _selects(webhook.selection, change):
            size += len(change.urn) + len(change.value or b"") + len(transition.before or b"")
            if chosen and size > BATCH_BYTES:
                break
            chosen.append(transition)
        end = change.revision
    former_names.note_successors(db, chosen, partial(nodes.by_ids, db))
    # The time of creation tells apart the webhooks of two catalogs that share a receiver.
    message_id = f"msg_{webhook.created}_{webhook.id}_{webhook.replays}_{webhook.position}_{end}"
    return WebhookBatch(message_id, body_of(webhook.id, chosen) if chosen else None, end, end >= log.head(db))


def _selects(selection: Selection, change: Change) -> bool:
    return (
        (not selection.aspects or change.aspect in selection.aspects)
        and (not selection.types or type_of(change) in selection.types)
        and (not selection.urn_prefixes or change.urn.startswith(selection.urn_prefixes))
        and (not selection.kinds or urns.kind_of(change.urn) in selection.kinds)
    )
