"""Topics are datasets."""

from lakemark.api.gravitino.kinds import Asset, CreateRequest
from lakemark.api.gravitino.lifecycle import Lifecycle
from lakemark.api.gravitino.scopes import Scope
from lakemark.api.gravitino.updates import PROPERTIES, UpdateComment
from lakemark.catalog.assets import topics
from lakemark.catalog.assets.lifecycle import Alteration
from lakemark.model.records import Node, Stored


class Topics(Asset[CreateRequest]):
    word, plural, catalog_type, telling_aspect = "topic", "topics", "messaging", "subTypes"
    request, updates = CreateRequest, (UpdateComment, *PROPERTIES)

    @property
    def sought_within(self) -> tuple[str, ...]:
        """Gravitino's Kafka catalog checks the schema first."""
        return ()

    def is_one(self, stored: Stored, ingested: bool) -> bool:
        return not ingested or "topic" in map(str.lower, stored.value("subTypes").get("typeNames", ()))

    def create(self, scope: Scope, request: CreateRequest) -> None:
        topics.create(scope.transaction, scope.place, request.new_object())

    def alter(self, scope: Scope, node: Node, wanted: Alteration, own: None) -> None:
        topics.alter(scope.transaction, scope.place, node, wanted)


TOPICS = Lifecycle(Topics())
ROUTES = TOPICS.routes()
