"""What the log's followers would send, if they read it from its start."""

from lakemark.formats.change_stream import messages_of
from lakemark.formats.stream_schemas import CHANGE_TOPICS
from lakemark.jobs.followers.webhook_batches import next_batch
from lakemark.model import codec
from lakemark.store import log, webhooks


def webhook_changes(site):
    def replayed(db):
        id_ = webhooks.create(db, "hook", "http://127.0.0.1", webhooks.Selection(), "ana", 0)
        batch = next_batch(db, webhooks.by_id(db, id_))
        webhooks.delete(db, id_)
        return codec.decode(batch.body)["changes"]

    return site.services.store.submit(replayed).result()


def kafka_revisions(site):
    store = site.services.store
    transitions = store.snapshot(lambda db: log.after(db, 0, 1000))
    return {t.change.revision for t in transitions for topic in CHANGE_TOPICS if messages_of(store.registry, t, topic)}
