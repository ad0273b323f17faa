"""Reading entities by key."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from lakemark.catalog.access.authorizer import require_admin
from lakemark.catalog.access.listing import visible_of_kind
from lakemark.catalog.access.redaction import visible_changes
from lakemark.catalog.core.derived_aspects import DERIVED, derive
from lakemark.catalog.core.executor import Executor
from lakemark.catalog.core.moments import Moment
from lakemark.catalog.core.paging import Window
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.core.version_sets import latest_of
from lakemark.model import limits
from lakemark.model.errors import TooLarge
from lakemark.model.records import Aspect, Caller, Entity, Node
from lakemark.model.registry import EntityType
from lakemark.model.version_sets import VERSION_SET
from lakemark.store import aspects, nodes

_QUICK_ENTITIES = 10


def assemble(
    snapshot: Snapshot, found: Sequence[Node], names: Collection[str] | None, at: int | None = None
) -> list[Entity]:
    """Entities with their ancestors and the named aspects (all, for None), in a fixed number of statements."""
    known, loaded = snapshot.with_ancestors(found, at), snapshot.load(found, names, at)
    # Only DataHub's clients see twins, and only they expect what its server derives.
    if snapshot.caller.sees_twins and at is None:
        derive(snapshot, loaded, names)
    return [Entity(one.node, one.aspects, nodes.ancestors_in(known, one.node)) for one in loaded]


def _existing(snapshot: Snapshot, urns: Sequence[str]) -> dict[str, Node]:
    """To DataHub's clients, a version set exists while it has versions."""
    found = snapshot.by_urns(urns)
    sets = [node for node in found.values() if node.kind == VERSION_SET and not node.exists]
    in_use = latest_of(snapshot, sets) if snapshot.caller.sees_twins else {}
    return {urn: node for urn, node in found.items() if node.exists or node.id in in_use}


class Entities:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    def type_of(self, urn: str) -> EntityType:
        """Refuses a URN that no entity could have."""
        entity = self._executor.registry.entity_of(urn)
        entity.key_of(urn)
        return entity

    async def get(self, caller: Caller, urn: str, as_of: Moment | None = None) -> Entity:
        """Soft-deleted entities are found too."""

        def read(snapshot: Snapshot) -> Entity:
            at = snapshot.revision(as_of, urn)
            if at is None and self.type_of(urn).name == VERSION_SET and (found := _existing(snapshot, [urn])):
                return assemble(snapshot, [found[urn]], None)[0]
            return assemble(snapshot, [snapshot.existing(urn, at)], None, at)[0]

        return await self._executor.read(caller, read, quick=True)

    async def many(
        self, caller: Caller, urns: Sequence[str], names: Collection[str] | None = None
    ) -> dict[str, Entity]:
        """Those that exist, by URN."""
        if len(urns) > limits.PAGE_SIZE:
            raise TooLarge(f"{len(urns):,} entities were asked for; the limit is {limits.PAGE_SIZE:,}")
        for urn in urns:
            self.type_of(urn)

        def read(snapshot: Snapshot) -> dict[str, Entity]:
            found = _existing(snapshot, urns)
            return dict(zip(found, assemble(snapshot, list(found.values()), names), strict=True))

        return await self._executor.read(caller, read, quick=len(urns) <= _QUICK_ENTITIES)

    async def value(self, caller: Caller, urn: str, name: str) -> bytes | None:
        """The current value of one aspect, by the shortest route."""
        value = None
        if not (caller.sees_twins and name in DERIVED):
            value = await self._executor.lookup(caller, lambda snapshot: snapshot.encoded_value(urn, name))
        # The URN may be an alias, or that of a column, which exists through its table's schema with no stored key.
        if value is None and (found := (await self.many(caller, [urn], [name])).get(urn)):
            if name in found.aspects:
                return found.aspects[name].change.value
            if name == (entity := self.type_of(urn)).key.name:
                return entity.encoded_key(urn)
        return value

    async def version(self, caller: Caller, urn: str, name: str, number: int) -> Aspect | None:
        """0 is the current version, 1 the oldest, and -1 the one before the current."""
        if number == 0 and name in DERIVED:
            return next((one.aspects.get(name) for one in (await self.many(caller, [urn], [name])).values()), None)

        def read(snapshot: Snapshot) -> Aspect | None:
            db, node = unfiltered(snapshot), snapshot.by_urns([urn]).get(urn)
            found = aspects.of_nodes(db, [node.id], [name])[node.id].get(name) if node else None
            if found is not None and number not in (0, found.change.version):
                found = aspects.version(db, found, number if number > 0 else found.change.version + number)
            if found is None or not (shown := visible_changes(snapshot.authorizer, snapshot.registry, [found.change])):
                return None
            return replace(found, change=shown[0])

        return await self._executor.read(caller, read)

    async def urns(self, caller: Caller, kind: str, window: Window) -> tuple[list[str], int]:
        """Some of the entities of a type, oldest first, and how many there are."""
        name = self._executor.registry.entity(kind).name

        def read(snapshot: Snapshot) -> tuple[list[str], int]:
            if snapshot.authorizer.sees_everything:
                return nodes.urns_of_kind(unfiltered(snapshot), name, *window)
            ids, total = visible_of_kind(unfiltered(snapshot), snapshot.authorizer, name, *window)
            return [node.urn for _, node in sorted(snapshot.by_ids(ids).items())], total

        return await self._executor.read(caller, read)

    async def count_aspects(self, caller: Caller, name: str, urn_like: str) -> int:
        require_admin(caller, "count aspects")
        return await self._executor.read(caller, lambda snapshot: aspects.count(unfiltered(snapshot), name, urn_like))
