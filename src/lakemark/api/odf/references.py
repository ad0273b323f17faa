"""References, as clients send them and as they are shown."""

from urllib.parse import quote, unquote_plus

from msgspec import Struct

from lakemark.api.call import Call, Text
from lakemark.catalog.governance.annotations import AnnotationTarget
from lakemark.model import codec
from lakemark.model.errors import Invalid
from lakemark.model.records import Node

REPOSITORY = "lakemark"
# A connection is no entity, so its id is its system's with this ending.
CONNECTION_SUFFIX = "-connection"


class Reference(Struct, rename="camel", gc=False):
    id: Text
    repository_id: Text | None = None
    url: Text | None = None

    def __post_init__(self) -> None:
        if not self.id:
            raise ValueError("the id of a reference is empty")


class Links:
    """Makes references whose URLs lead to the host that the caller used."""

    def __init__(self, call: Call) -> None:
        self._page = f"{call.scope['scheme']}://{call.headers.get('host', 'localhost')}/ui/entity?urn="

    def to(self, node: Node) -> Reference:
        return Reference(str(node.id), REPOSITORY, self._page + quote(node.urn, safe=""))

    def to_connection(self, system: Node) -> Reference:
        return Reference(f"{system.id}{CONNECTION_SUFFIX}", REPOSITORY, self.to(system).url)

    def to_target(self, target: AnnotationTarget, node: Node | None) -> Reference:
        """What leads to no entity comes back as it was sent."""
        return self.to(node) if node and node.exists else Reference(target.id, target.repository_id, target.url)


def in_path(call: Call, route: str) -> tuple[Reference, str]:
    """The reference that follows the route, and what follows the reference.

    The raw path is read because some clients leave the slashes of a reference unescaped, and the router would
    merge those. The Java client writes a space as "+".
    """
    text = unquote_plus(call.scope["raw_path"].decode(errors="replace").partition(f"/{route}/")[2])
    inside, brace, rest = text.rpartition("}")
    if not brace or (rest and not rest.startswith("/")):
        raise Invalid('the path needs a whole reference as percent-encoded JSON, such as {"id":"42"}')
    return codec.parse(inside + brace, Reference, "the reference"), rest.strip("/")
