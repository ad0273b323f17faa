"""The entities of an event's datasets. A table that nothing else has described gets a stand-in."""

from collections.abc import Sequence
from functools import partial

from lakemark.catalog.core import merging
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.identity import CRAWL_RECORD, DEPTHS, Match, Resolver, claim
from lakemark.catalog.core.statements import Source
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.openlineage.clocks import MADE, Clock
from lakemark.catalog.ingestion.openlineage.datasets import PROPERTIES, is_described, names_of
from lakemark.catalog.ingestion.openlineage.optional import Part, attempt, store_parts
from lakemark.model import sources
from lakemark.model.access import Right
from lakemark.model.errors import Forbidden, clip
from lakemark.model.locations import FILE_STORES, Location
from lakemark.model.minting import event_urn, former_urn, plain_urn, server_minter
from lakemark.model.placement import INSTANCE
from lakemark.model.records import Node, State
from lakemark.model.retention import CLOCK
from lakemark.store import nodes


def tables_first(names: Sequence[Location]) -> list[Location]:
    return sorted(dict.fromkeys(names), key=lambda name: name.platform in FILE_STORES)


class DatasetIdentity:
    def __init__(self, edit: Editor) -> None:
        self._edit, self.resolver = edit, Resolver(edit)
        # The URNs that were given out since the last flush, which the resolver cannot see yet.
        self._waiting: set[str] = set()

    def resolve(self, location: Location, links: Sequence[Location] = (), previous: Location | None = None) -> str:
        """The URN of a dataset, which may have other names and have had another. It is created if need be."""
        edit, names = self._edit, tables_first([location, *links])
        matches = self._locate([*names, *filter(None, [previous])])
        if (own := matches[location].node) and not edit.authorizer.visible([own]):
            raise Forbidden(f'{clip(edit.caller.name)} may not state lineage of "{clip(location.name)}"')
        if own:
            self._merge_stand_in(location, own)
        meant = {name: match for name, match in matches.items() if self._is_meant(name, match, names)}
        found = [meant[name].node for name in (previous, *names) if name and name in meant]
        if known := list({node.id: node for node in found if node}.values()):
            urn = self._unite(known, names[0], meant, previous) or (own or known[0]).urn
        elif names[0] == location or names[0] not in meant:
            urn = self._create(location, matches[location], edit) if own is None else own.urn
        elif store_parts(edit, [Part("a symlink was left out", partial(self._create, names[0], meant[names[0]]))]):
            return self.resolve(location)
        else:
            urn = meant[names[0]].urn
        self._claim(urn, meant)
        return urn

    def meet_all(self, system: Node) -> None:
        """After a crawl: merge the stand-ins that events made for tables that it has now found."""
        db, home = unfiltered(self._edit), self.resolver.home(system)
        for platform, server in home.places if home.dialect else ():
            place = Location(platform, server, ())
            holders = [
                server_minter(place),
                *([] if platform in DEPTHS else [server_minter(place._replace(server=""))]),
            ]
            parents = {system.id, *(node.id for node in nodes.by_urns(db, [one.system for one in holders]).values())}
            for node in nodes.children(db, parents, ["dataset"]):
                name = self._edit.current(node.urn, PROPERTIES).get("qualifiedName", "")
                location = place._replace(path=tuple(name.split(".", DEPTHS[home.dialect] - 1)))
                if table := self.resolver.locate(location).node:
                    self._merge_stand_in(location, table)

    def _locate(self, names: Sequence[Location]) -> dict[Location, Match]:
        if self._waiting and any(not self._waiting.isdisjoint(self.resolver.urns_at(name)) for name in names):
            self._edit.flush()
            self._waiting.clear()
        return {name: self.resolver.locate(name) for name in names}

    def _is_meant(self, name: Location, match: Match, names: Sequence[Location]) -> bool:
        """Two tables can lie at one path, together or one after the other. The path stays with the first."""
        if match.node is None:
            return True
        if not self._edit.authorizer.visible([match.node]):
            return False
        is_path_of_table = name in names and name.platform in FILE_STORES and names[0].platform not in FILE_STORES
        if not is_path_of_table or self._is_file(match.node):
            return True
        return match.node.name.rpartition(".")[2].lower() in (one.path[-1].lower() for one in names)

    def _is_file(self, node: Node) -> bool:
        return self._edit.registry.entity_of(node.urn).key_of(node.urn)["platform"].rpartition(":")[2] in FILE_STORES

    def _unite(
        self, found: list[Node], best: Location, matches: dict[Location, Match], previous: Location | None
    ) -> str | None:
        """Merge the stand-ins among the entities that a dataset's names lead to. None if that is refused."""
        edit, events = self._edit, Source(self._edit, sources.EVENTS)
        is_new = best in matches and matches[best].node is None and best.platform not in FILE_STORES
        if len(found) == 1 and not is_new:
            return found[0].urn
        real = [node for node in found if is_described(edit, events, node.urn) or not self._is_stand_in(node)]
        keep = min(real or found, key=lambda node: (bool(real) and node.state != State.LIVE, self._is_file(node)))
        # The table's name gives the URN, whether or not its path was seen first.
        is_only_path = is_new and not real and self._is_file(keep)
        if is_only_path and attempt(edit, partial(self._replace, found, best, matches[best])) is None:
            return matches[best].urn
        renamed = matches[previous].node if previous and previous in matches else None
        for other in (node for node in found if node is not keep):
            if other not in real or (other == renamed and other.state != State.LIVE):
                if store_parts(edit, [Part(f"{clip(other.urn)} stays apart", partial(_merge, keep, other))]):
                    return None
            elif keep == renamed:
                edit.warnings.append(f"the rename of {clip(keep.urn)} was left out, as its database has both names")
                return other.urn
        return keep.urn

    def _replace(self, stand_ins: Sequence[Node], location: Location, match: Match, edit: Editor) -> None:
        self._create(location, match, edit)
        edit.flush()
        for stand_in in stand_ins:
            _merge(edit.existing(match.urn), stand_in, edit)

    def _claim(self, urn: str, matches: dict[Location, Match]) -> None:
        edit, wanted = self._edit, []
        for name, match in matches.items():
            # The first release took every account's table of one name for the same, and that one stays theirs.
            is_shared = urn == former_urn(name) == plain_urn(name) and match.node and edit.current(urn, CLOCK)
            if match.node is None or (match.urn == urn and not is_shared):
                wanted += [match.urn, *match.aliases]
        if not (wanted := [alias for alias in dict.fromkeys(wanted) if alias != urn]):
            return
        node = nodes.by_urn(unfiltered(edit), urn)
        if node is None or not node.exists or Right.WRITE in edit.authorizer.rights(node):
            # The crawl claims the connectors' URNs, once it has seen the name itself.
            is_crawled = bool(edit.current(urn, CRAWL_RECORD))
            claim(edit, urn, [a for a in wanted if not is_crawled or any(a == event_urn(name) for name in matches)])
            self._waiting.update([urn, *wanted])

    def _is_stand_in(self, node: Node) -> bool:
        return bool(Clock(self._edit, node.urn)[MADE]) and not self._edit.current(node.urn, CRAWL_RECORD)

    def _merge_stand_in(self, location: Location, table: Node) -> None:
        """Once a registered system has the table. Without the rights to that, both stay."""
        edit = self._edit
        if not self.resolver.homes_at(location):
            return
        named = nodes.by_urns(unfiltered(edit), {event_urn(location), former_urn(location)})
        for other in {node.id: node for node in named.values() if node.id != table.id and node.exists}.values():
            if self._is_stand_in(other) and merging.may_merge(edit, table, other):
                _merge(table, other, edit)

    def _create(self, location: Location, match: Match, edit: Editor) -> str:
        """A registered system holds its stand-ins, so that rights on it are enough to name a new table."""
        own = server_minter(location._replace(server="") if match.urn == plain_urn(location) else location)
        minter = next((home.minter for home in self.resolver.homes_at(location)), own)
        events = Source(edit, sources.EVENTS)
        events.say(match.urn, PROPERTIES, names_of(location))
        events.say(match.urn, INSTANCE, minter.platform_instance)
        Clock(edit, match.urn).advance(MADE, "yes")
        self._waiting.add(match.urn)
        return match.urn


def _merge(keep: Node, other: Node, edit: Editor) -> None:
    """The entity that stays takes the newer of each pair of stamps, so that a late event stays late."""
    ours, theirs = Clock(edit, keep.urn).stamps, Clock(edit, other.urn).stamps
    merging.merge(edit, keep, other)
    stamps = {part: max(at, ours.get(part, "")) for part, at in theirs.items() if part != MADE}
    edit.ensure(keep.urn, CLOCK, {"stamps": dict(sorted((ours | stamps).items()))})
    edit.flush()
