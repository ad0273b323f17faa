"""Reading entities by key."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from lakemark.catalog.access.authorizer import Authorizer, require_admin
from lakemark.catalog.access.redaction import aspects_of, changes_seen, redacted
from lakemark.catalog.history.changelog import Moment, revision_of
from lakemark.model import limits
from lakemark.model.access import SEEN
from lakemark.model.errors import NotFound, TooLarge, clip
from lakemark.model.records import Aspect, Caller, Entity, Node
from lakemark.model.registry import EntityType, Registry
from lakemark.store import access_queries, aspects, nodes
from lakemark.store.database import Connection
from lakemark.store.store import Store

_QUICK_ENTITIES = 10


def assemble(
    authorizer: Authorizer,
    registry: Registry,
    found: Sequence[Node],
    names: Collection[str] | None,
    at: int | None = None,
) -> list[Entity]:
    """Entities with their ancestors and the named aspects (all, for None), in a fixed number of statements."""
    known = nodes.with_ancestors(authorizer.db, found, at)
    # A former parent can be hidden, where a present one cannot.
    known = known if at is None else authorizer.seen_values(known, at)
    held = aspects_of(authorizer, registry, [node.id for node in found], names, at)
    return [Entity(node, held[node.id], nodes.ancestors_in(known, node)) for node in found]


class Entities:
    def __init__(self, store: Store) -> None:
        self._store = store

    def type_of(self, urn: str) -> EntityType:
        """Refuses a URN that no entity could have."""
        entity = self._store.registry.entity_of(urn)
        entity.key_of(urn)
        return entity

    async def get(self, caller: Caller, urn: str, as_of: Moment | None = None) -> Entity:
        """Soft-deleted entities are found too."""
        self.type_of(urn)

        def read(db: Connection) -> Entity:
            at = revision_of(db, as_of, urn)
            authorizer = Authorizer(db, caller)
            node = authorizer.node(urn, at)
            if node is None or not node.exists:
                raise NotFound(f"{clip(urn)} {'does' if at is None else 'did'} not exist")
            return assemble(authorizer, self._store.registry, [node], None, at)[0]

        return await self._store.read(read, quick=True)

    async def many(
        self, caller: Caller, urns: Sequence[str], names: Collection[str] | None = None
    ) -> dict[str, Entity]:
        """Those that exist, by URN."""
        if len(urns) > limits.PAGE_SIZE:
            raise TooLarge(f"{len(urns):,} entities were asked for; the limit is {limits.PAGE_SIZE:,}")
        for urn in urns:
            self.type_of(urn)

        def read(db: Connection) -> dict[str, Entity]:
            authorizer = Authorizer(db, caller)
            found = authorizer.seen_values({urn: node for urn, node in nodes.by_urns(db, urns).items() if node.exists})
            return dict(
                zip(found, assemble(authorizer, self._store.registry, list(found.values()), names), strict=True)
            )

        return await self._store.read(read, quick=len(urns) <= _QUICK_ENTITIES)

    async def value(self, caller: Caller, urn: str, name: str) -> bytes | None:
        """The current value of one aspect, by the shortest route."""
        if caller.limited:
            value = await self._store.read(lambda db: self._seen_value(Authorizer(db, caller), urn, name), quick=True)
        else:
            value = await self._store.lookup(lambda db: aspects.current_value(db, urn, name))
        # The URN may be an alias, or that of a column, which exists through its table's schema with no stored key.
        if value is None and (found := (await self.many(caller, [urn], [name])).get(urn)):
            if name in found.aspects:
                return found.aspects[name].change.value
            if name == (entity := self.type_of(urn)).key.name:
                return entity.encoded_key(urn)
        return value

    def _seen_value(self, authorizer: Authorizer, urn: str, name: str) -> bytes | None:
        if (row := aspects.placed_value(authorizer.db, urn, name)) is None:
            return None
        if not (authorizer.sees_everything or authorizer.rights_at([row[:3]])[row[0]] & SEEN):
            return None
        return redacted(authorizer, self._store.registry, [(row[0], name, row[3])])[0]

    async def version(self, caller: Caller, urn: str, name: str, number: int) -> Aspect | None:
        """0 is the current version, 1 the oldest, and -1 the one before the current."""

        def read(db: Connection) -> Aspect | None:
            authorizer = Authorizer(db, caller)
            node = authorizer.node(urn)
            found = aspects.of_nodes(db, [node.id], [name])[node.id].get(name) if node else None
            if found is not None and number not in (0, found.change.version):
                found = aspects.version(db, found, number if number > 0 else found.change.version + number)
            if found is None or not (seen := changes_seen(authorizer, self._store.registry, [found.change])):
                return None
            return replace(found, change=seen[0])

        return await self._store.read(read)

    async def urns(self, caller: Caller, kind: str, start: int, count: int) -> tuple[list[str], int]:
        name = self._store.registry.entity(kind).name

        def read(db: Connection) -> tuple[list[str], int]:
            if (authorizer := Authorizer(db, caller)).sees_everything:
                return nodes.urns_of_kind(db, name, start, count)
            ids = [
                id_
                for id_, rights in authorizer.rights_at(access_queries.places_of_kind(db, name)).items()
                if rights & SEEN
            ]
            page = nodes.by_ids(db, ids[start : start + count])
            return [page[id_].urn for id_ in sorted(page)], len(ids)

        return await self._store.read(read)

    async def count_aspects(self, caller: Caller, name: str, urn_like: str) -> int:
        require_admin(caller, "count aspects")
        return await self._store.read(lambda db: aspects.count(db, name, urn_like))
