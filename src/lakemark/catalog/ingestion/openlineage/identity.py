"""The entities of an event's datasets. A table that nothing else has described gets a stand-in."""

from lakemark.catalog.core import merging
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.identity import CRAWL_RECORD, DEPTHS, Resolver, claim, event_urn, server_minter
from lakemark.catalog.core.statements import Source
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.openlineage.clocks import Clock
from lakemark.catalog.ingestion.openlineage.datasets import PROPERTIES
from lakemark.model import sources
from lakemark.model.access import Right
from lakemark.model.errors import Forbidden, clip
from lakemark.model.locations import Location
from lakemark.model.placement import INSTANCE
from lakemark.model.records import Node
from lakemark.store import nodes

# The part of the clock that marks a dataset as first made by an event.
_MADE = "made"


class DatasetIdentity:
    def __init__(self, edit: Editor) -> None:
        self._edit, self._resolver = edit, Resolver(edit)
        self.source = Source(edit, sources.EVENTS)

    def resolve(self, location: Location) -> str:
        """The dataset's URN. It is created if need be, and a stand-in whose table has arrived is merged into that."""
        edit, match = self._edit, self._resolver.locate(location)
        if match.node is None:
            self._create(location, match.urn)
        elif not edit.authorizer.visible([match.node]):
            raise Forbidden(f'{clip(edit.caller.name)} may not state lineage of "{clip(".".join(location.path))}"')
        else:
            self._merge_stand_in(location, match.node)
        if match.node is None or Right.WRITE in edit.authorizer.rights(match.node):
            claim(edit, match.urn, match.aliases)
        return match.urn

    def meet_all(self, system: Node) -> None:
        """After a crawl: merge the stand-ins that events made for tables that it has now found."""
        db, home = unfiltered(self._edit), self._resolver.home(system)
        for server in home.servers if home.dialect else ():
            own = nodes.by_urn(db, server_minter(Location(home.dialect, server, ())).system)
            for node in nodes.children(db, {system.id, (own or system).id}, ["dataset"]):
                name = self._edit.current(node.urn, PROPERTIES).get("qualifiedName", "")
                location = Location(home.dialect, server, tuple(name.split(".", DEPTHS[home.dialect] - 1)))
                if table := self._resolver.locate(location).node:
                    self._merge_stand_in(location, table)

    def _merge_stand_in(self, location: Location, table: Node) -> None:
        """Without the rights to that, both stay."""
        edit = self._edit
        if table.urn == event_urn(location) or not (stand_in := nodes.by_urn(unfiltered(edit), event_urn(location))):
            return
        is_stand_in = stand_in.id != table.id and stand_in.exists and Clock(edit, stand_in.urn)[_MADE]
        if is_stand_in and not edit.current(stand_in.urn, CRAWL_RECORD) and merging.may_merge(edit, table, stand_in):
            merging.merge(edit, table, stand_in)

    def _create(self, location: Location, urn: str) -> None:
        """A registered database holds its stand-ins, so that rights on it are enough to name a new table."""
        home = next((home.minter for home in self._resolver.homes_at(location)), server_minter(location))
        self.source.update(urn, PROPERTIES, name=location.path[-1], qualifiedName=".".join(location.path))
        self.source.say(urn, INSTANCE, home.platform_instance)
        Clock(self._edit, urn).advance(_MADE, "yes")
