"""Which entity each schema and table is: the one at its path, else the one with its URN, else a new one."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from lakemark.catalog.assets.browsing import with_hidden_descendants
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.csv.identity import digest_of
from lakemark.model.addresses import Address
from lakemark.model.minting import SETTINGS, Minter
from lakemark.model.placement import clean_name
from lakemark.model.records import Node, State
from lakemark.model.source_tables import SourceDatabase, TableKey
from lakemark.store import nodes

# On what a crawl has found, and so on all that a later one may delete.
RECORD = "crawlRecord"
Path = tuple[str, ...]


class Match(NamedTuple):
    urn: str
    # None for one that does not exist yet.
    node: Node | None
    # Whether it is at its path already, or else has to be put there.
    is_placed: bool


class CrawlIdentity:
    def __init__(self, snapshot: Snapshot, system: Node, address: Address, source: SourceDatabase) -> None:
        self.system = system
        minter = Minter.of(system.urn, snapshot.load_one(system, SETTINGS).value(SETTINGS))
        is_unnamed = address.platform == "postgres" and minter.database is None
        self.minter = replace(minter, database=address.database) if is_unnamed else minter
        self._snapshot = snapshot
        # Hidden ones too: what the caller cannot see must not be taken for absent.
        below = [
            node
            for node in with_hidden_descendants(snapshot, system, columns=False)
            if node.kind in ("container", "dataset")
        ]
        self._at_path = self._paths(below)
        self._taken: set[str] = set()
        schemas = self._resolve("container", [(name,) for name in source.schemas])
        self.matches = schemas | self._resolve("dataset", [table.key for table in source.tables])
        known = [match.node for match in self.matches.values() if match.node]
        seen = {node.id for node in snapshot.authorizer.visible(known)}
        self._hidden = {path for path, match in self.matches.items() if match.node and match.node.id not in seen}
        crawled = snapshot.load(
            snapshot.authorizer.visible(node for node in below if node.state == State.LIVE), [RECORD]
        )
        self.crawled = [stored.node for stored in crawled if stored.aspects]
        self.missing = [node for node in self.crawled if node.urn not in self._taken]

    def shows(self, path: Path) -> bool:
        return path not in self._hidden and (self.matches[path].node is not None or path[:1] not in self._hidden)

    def urn(self, key: TableKey) -> str:
        """Also for a table in a database that is not crawled."""
        return self.matches[key].urn if key in self.matches else self.minter.asset("dataset", key)

    def _paths(self, below: Sequence[Node]) -> dict[tuple[str, Path], list[Node]]:
        """DataHub's connector puts PostgreSQL's schemas in a container for the database; Gravitino does not."""
        found: dict[tuple[str, Path], list[Node]] = {}
        for chain in self._snapshot.ancestor_chains(below):
            path = tuple(node.name for node in chain[2:])
            depth = 1 if chain[-1].kind == "container" else 2
            if len(path) == depth + 1 and path[0] == self.minter.database:
                path = path[1:]
            found.setdefault((chain[-1].kind, path), []).append(chain[-1])
        return found

    def _resolve(self, kind: str, paths: Sequence[Path]) -> dict[Path, Match]:
        mint = self.minter.container if kind == "container" else partial(self.minter.asset, kind)
        matches = {}
        for path in paths:
            candidates = self._at_path.get((kind, tuple(map(clean_name, path))), [])
            if candidates:
                node = min(candidates, key=lambda one: (one.state != State.LIVE, one.urn != mint(path), one.id))
                matches[path] = Match(node.urn, node, True)
                self._taken.add(node.urn)
        # Two names can have one URN: `a.b`.`c` and `a`.`b.c`, or `A` and `a` where URNs are in lower case.
        wishes = {p: (mint(p), mint([*p[:-1], f"{p[-1]}_{digest_of(repr(p))}"])) for p in paths if p not in matches}
        by_urn = nodes.by_urns(unfiltered(self._snapshot), {urn for pair in wishes.values() for urn in pair})
        for path, pair in wishes.items():
            natural, other = (by_urn[urn].urn if urn in by_urn else urn for urn in pair)
            urn, held = (other, by_urn.get(pair[1])) if natural in self._taken else (natural, by_urn.get(pair[0]))
            matches[path] = Match(urn, held if held and held.exists else None, False)
            self._taken.add(urn)
        return matches
