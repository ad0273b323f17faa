"""The follower that copies the log to Kafka. Its cursor passes a change only once the brokers hold it."""

import asyncio

from lakemark.catalog.catalog import Catalog
from lakemark.formats.change_stream import REVISION_HEADER, messages_of, shrinking
from lakemark.formats.stream_schemas import CHANGE_TOPICS
from lakemark.jobs.kafka.cluster import CALLER, Cluster
from lakemark.jobs.kafka.outbox import Outbox
from lakemark.jobs.runner import BackgroundLoop
from lakemark.store import followers
from lakemark.store.store import Store

_PAGE_CHANGES = 1000
_WAIT_SECONDS = 0.2
# Gathers a stream of small writes, since each move of the cursor is a write too.
_GATHER_SECONDS = 0.05


class Publisher(BackgroundLoop):
    name = "kafka"
    exclusive = True

    def __init__(self, store: Store, catalog: Catalog, cluster: Cluster) -> None:
        super().__init__(store)
        self._catalog = catalog
        self._outbox = Outbox(cluster, CHANGE_TOPICS, self.interrupted)
        self._is_listed = False

    def step(self) -> None:
        if not self._is_listed:
            # So that the metrics show its lag even if no broker has ever answered.
            self._advance(0)
            self._is_listed = True
        self._outbox.serve_logs()
        position = self.store.snapshot(lambda db: followers.position(db, self.name))
        if not self.store.head.wait(position + 1, _WAIT_SECONDS):
            # While the server drains, that wait returns at once.
            self.stopping.wait(_GATHER_SECONDS)
            return
        page = asyncio.run(self._catalog.changelog.after(CALLER, position, _PAGE_CHANGES))
        self.store.snapshot(self.confirm)
        for transition in page.transitions:
            headers = {REVISION_HEADER: str(transition.change.revision)}
            for topic in CHANGE_TOPICS:
                for message in messages_of(self._catalog.registry, transition, topic):
                    self._outbox.send(topic, message.key, shrinking(message), headers)
        self._outbox.settle()
        self._advance(page.until)
        if page.until == page.head:
            self.stopping.wait(_GATHER_SECONDS)

    def failed(self) -> None:
        self._outbox.discard()

    def deposed(self) -> None:
        self._outbox.discard()

    def finish(self) -> None:
        self._outbox.discard()

    def _advance(self, revision: int) -> None:
        self.write(lambda db: followers.move(db, self.name, max(revision, followers.position(db, self.name))))
