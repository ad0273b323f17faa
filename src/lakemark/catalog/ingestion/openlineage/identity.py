"""Which entity an event's dataset is: the table of a registered database, or else a stand-in made for it."""

from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.openlineage.clocks import Clock
from lakemark.catalog.ingestion.openlineage.datasets import PROPERTIES, has_other_source
from lakemark.catalog.ingestion.openlineage.merge import merge
from lakemark.formats.openlineage_names import Location, server_name
from lakemark.model import urns
from lakemark.model.access import SYSTEM_KINDS
from lakemark.model.addresses import Address, address_of
from lakemark.model.descriptions import properties_of
from lakemark.model.errors import Forbidden, Invalid, clip
from lakemark.model.minting import SETTINGS, Minter
from lakemark.model.placement import INSTANCE, plain_segment
from lakemark.model.records import Node, State, Stored
from lakemark.store import aspects, nodes

# The platforms that can be crawled, and the parts of a table's name in each.
_DEPTHS = {"postgres": 3, "mysql": 2}
# The part of the clock that marks a dataset as first made by an event.
_MADE = "made"


class _Database(NamedTuple):
    system: Node
    address: Address
    minter: Minter


class DatasetIdentity:
    """Hidden entities are found too: what the caller cannot see must not be taken for absent."""

    def __init__(self, edit: Editor) -> None:
        self._edit = edit

    def resolve(self, location: Location) -> str:
        """The dataset's URN. It is created if need be, and a stand-in whose table has arrived is merged into that."""
        edit, found = self._edit, self._meet(location)
        if found is None:
            return self._create(location)
        if not edit.authorizer.visible([found]):
            raise Forbidden(f'{clip(edit.caller.name)} may not state lineage of "{clip(".".join(location.path))}"')
        return found.urn

    def meet_all(self, system: Node) -> None:
        """After a crawl: merge the stand-ins that events made for tables that it has now found."""
        db = unfiltered(self._edit)
        for (platform, server), served in self._databases.items():
            if platform in _DEPTHS and any(one.system.id == system.id for one in served):
                home = nodes.by_urn(db, _own_minter(Location(platform, server, ())).system)
                for node in nodes.children(db, {system.id, (home or system).id}, ["dataset"]):
                    name = self._edit.current(node.urn, PROPERTIES).get("qualifiedName", "")
                    self._meet(Location(platform, server, tuple(name.split(".", _DEPTHS[platform] - 1))))

    def _meet(self, location: Location) -> Node | None:
        found = [node for spelling in _spellings(location) for node in self._known_as(spelling)]
        table = next((node for node in found if not self._is_stand_in(node)), None)
        if table is None or len(found) == 1:
            return table or next(iter(found), None)
        for stand_in in filter(self._is_stand_in, self._known_as(location)):
            merge(self._edit, stand_in, table)
        return table

    def _is_stand_in(self, node: Node) -> bool:
        return bool(Clock(self._edit, node.urn)[_MADE]) and not has_other_source(self._edit, node.urn)

    def _known_as(self, location: Location) -> list[Node]:
        """Live entities first."""
        found: list[Node | None] = []
        for database in self._holders(location):
            found += [self._at(database.system, location.path[-2:]), self._at(database.system, location.path)]
            found.append(nodes.by_urn(unfiltered(self._edit), database.minter.asset("dataset", location.path[-2:])))
        found.append(nodes.by_urn(unfiltered(self._edit), _own_minter(location).asset("dataset", location.path)))
        datasets = {node.id: node for node in found if node and node.exists and node.kind == "dataset"}
        return sorted(datasets.values(), key=lambda node: node.state != State.LIVE)

    def _at(self, system: Node, path: tuple[str, ...]) -> Node | None:
        node = system
        for name in path:
            named = [
                one
                for one in nodes.at_segment(unfiltered(self._edit), node.id, plain_segment(name))
                if one.name == name
            ]
            if not named:
                return None
            node = named[0]
        return node

    def _create(self, location: Location) -> str:
        """A registered database holds its stand-ins, so that rights on it are enough to name a new table."""
        edit, minter = self._edit, _own_minter(location)
        urn, home = minter.asset("dataset", location.path), next((h.minter for h in self._holders(location)), minter)
        edit.put(urn, PROPERTIES, {"name": location.path[-1], "qualifiedName": ".".join(location.path)})
        edit.put(urn, INSTANCE, home.platform_instance)
        Clock(edit, urn).advance(_MADE, "yes")
        return urn

    def _holders(self, location: Location) -> list[_Database]:
        if len(location.path) != _DEPTHS.get(location.platform):
            return []
        served = self._databases.get((location.platform, location.server), ())
        return [one for one in served if one.address.database in ("", location.path[0])]

    @cached_property
    def _databases(self) -> dict[tuple[str, str], list[_Database]]:
        """By platform and server, oldest first."""
        db, found = unfiltered(self._edit), defaultdict(list)
        systems = {n.id: n for kind in SYSTEM_KINDS for n in nodes.of_kind(db, kind) if n.state == State.LIVE}
        for id_, held in sorted(aspects.of_nodes(db, systems, None).items()):
            stored = Stored(systems[id_], held)
            with suppress(Invalid):
                address, minter = address_of(properties_of(stored)), Minter.of(stored.node.urn, stored.value(SETTINGS))
                if address.platform == "postgres" and minter.database is None:
                    minter = replace(minter, database=address.database)
                key = address.dialect, server_name(address.host, address.port)
                found[key].append(_Database(stored.node, address, minter))
        return found


def _spellings(location: Location) -> list[Location]:
    """PostgreSQL folds unquoted names to lower case, and so does a MySQL server that ignores case."""
    if location.platform not in _DEPTHS:
        return [location]
    path = location.path
    folded = (tuple(name.lower() for name in path[start:]) for start in reversed(range(len(path))))
    return list(dict.fromkeys([location, *(location._replace(path=path[: -len(end)] + end) for end in folded)]))


def _own_minter(location: Location) -> Minter:
    return Minter.of(Minter(urns.escape(location.platform), urns.escape(location.server)).system, {})
