"""Each measure, worked out for all the tables that a caller sees. Twins are in their wholes."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property

from lakemark.catalog.assets.cards import descriptions_of
from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.governance.domains import DOMAINS
from lakemark.catalog.governance.owners import OWNERSHIP, owners_in
from lakemark.catalog.governance.personal_data.review import tables_in_review
from lakemark.catalog.quality.checks import all_checked
from lakemark.catalog.quality.series import DAY
from lakemark.catalog.quality.usage import recently_queried
from lakemark.catalog.quality.vitals import last_updated
from lakemark.model import limits, urns
from lakemark.model.access import SYSTEM_KINDS
from lakemark.model.records import Node, State, Stored
from lakemark.model.twins import is_twin
from lakemark.store import check_results, graph, nodes, tag_propagation, twins

# Bounds the values that are in memory at once.
_TABLES_AT_ONCE = 2000


class Measures:
    """Tables are given by their ids. The results can name other nodes too."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._db = snapshot, unfiltered(snapshot)

    def tables(self) -> set[int]:
        return {node.id for node in self._tables}

    def systems(self) -> dict[int, set[int]]:
        """By the id of each system, its tables."""
        found = defaultdict[int, set[int]](set)
        for above, ids in self._siblings:
            if system := next((node for node in above if node.kind in SYSTEM_KINDS), None):
                found[system.id] |= ids
        return dict(found)

    def domains(self) -> dict[str, set[int]]:
        """By the URN of each domain that is neither deleted nor hidden, its tables."""
        found = defaultdict(set)
        for stored in self._loaded(self._tables, DOMAINS):
            for urn in stored.value(DOMAINS).get("domains", ()):
                found[urn].add(stored.node.id)
        return {urn: found[urn] for urn in self._present(found)}

    def described(self) -> set[int]:
        texts = (descriptions_of(self._snapshot, some) for some in in_batches(self._tables, _TABLES_AT_ONCE))
        return {id_ for some in texts for id_, text in some.items() if text.strip()}

    def owned(self) -> set[int]:
        held = defaultdict(set)
        for stored in self._loaded(list(self._known.values()), OWNERSHIP):
            for owner in owners_in(stored):
                held[owner.urn].add(stored.node.id)
        return self._with_those_below({id_ for urn in self._present(held) for id_ in held[urn]})

    def checked(self) -> set[int]:
        return {node.id for node in all_checked(self._snapshot)}

    def classified(self) -> set[int]:
        tags = [tag.id for tag in self._snapshot.tags(None) if tag.is_present]
        holders = {id_ for id_, _ in (*graph.tag_holders(self._db, tags), *tag_propagation.of_tags(self._db, tags))}
        others = self._snapshot.by_ids(holders - self._known.keys()).values()
        by_column = {node.parent or 0 for node in others if node.kind == urns.COLUMN and node.is_present}
        waiting, rejected = tables_in_review(self._snapshot)
        return (self._with_those_below(holders) | by_column | rejected) - waiting

    def due(self) -> dict[int, int]:
        """When each table becomes stale, where anything says when it was last written."""
        rows = check_results.with_max_age(self._db)
        named = self._snapshot.by_ids({id_ for row in rows for id_ in (row.node, row.subject)})
        wholes, ages = twins.wholes(self._db, named.values()), defaultdict(list)
        for row in rows:
            if row.subject in named and row.node in named and named[row.node].is_present:
                ages[wholes.get(row.subject, named[row.subject]).id].append(row.max_age or 0)
        times = (last_updated(self._snapshot, some) for some in in_batches(self._tables, _TABLES_AT_ONCE))
        usual = [limits.STALE_DAYS * DAY]
        return {id_: time + min(ages.get(id_, usual)) for some in times for id_, time in some.items()}

    def used(self) -> dict[int, bool]:
        """For the tables that have usage figures."""
        systems = self.systems().values()
        groups = [[self._known[id_] for id_ in ids] for ids in (*systems, self.tables().difference(*systems)) if ids]
        return recently_queried(self._snapshot, groups, limits.UNUSED_DAYS)

    @cached_property
    def _tables(self) -> list[Node]:
        return [node for node in self._snapshot.of_kind("dataset") if node.state == State.LIVE and not is_twin(node)]

    @cached_property
    def _known(self) -> dict[int, Node]:
        return self._snapshot.with_ancestors(self._tables)

    @cached_property
    def _siblings(self) -> list[tuple[list[Node], set[int]]]:
        """The tables of each parent, after their ancestors."""
        by_parent = defaultdict(list)
        for node in self._tables:
            by_parent[node.parent].append(node)
        return [(nodes.ancestors_in(self._known, own[0]), {node.id for node in own}) for own in by_parent.values()]

    def _with_those_below(self, ids: set[int]) -> set[int]:
        return ids.union(*(own for above, own in self._siblings if any(node.id in ids for node in above)))

    def _present(self, named: Collection[str]) -> list[str]:
        return [urn for urn, node in self._snapshot.by_urns(named).items() if node.is_present]

    def _loaded(self, found: list[Node], aspect: str) -> Iterator[Stored]:
        for some in in_batches(found, _TABLES_AT_ONCE):
            yield from self._snapshot.load(some, [aspect])
