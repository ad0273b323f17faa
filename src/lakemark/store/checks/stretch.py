"""Some nodes with their current values, for checks that go through the whole catalog in bounded memory."""

from collections import defaultdict
from collections.abc import Collection

import msgspec

from lakemark.model import codec, urns
from lakemark.model.codec import Json
from lakemark.model.findings import Report
from lakemark.model.records import Node, State
from lakemark.model.registry import Registry
from lakemark.model.twins import Role
from lakemark.store import aspects, nodes
from lakemark.store.database import Connection


class Stretch:
    def __init__(self, db: Connection, registry: Registry, found: dict[int, Node], report: Report) -> None:
        self.db = db
        self.registry = registry
        self.nodes = found
        self.report = report
        # By node and aspect. One that cannot be read is left out: the check of the log reports it.
        self.values = values_of(db, found)

    def meanings(self, wanted: Collection[str], respell: bool = True) -> dict[str, set[int]]:
        """The nodes that each URN means or once meant: an edge or a child stays with an alias that is given up."""
        db, found = self.db, defaultdict(set)
        for table in ("nodes", "past_nodes"):
            rows = db.many("urn, id, state, parent, segment", f"{table} WHERE urn IN ?list", [*wanted])
            for urn, id_, state, parent, segment in rows:
                found[urn].add(parent if state == State.ALIAS else id_)
                if segment == Role.DATABASE.segment:
                    found[urn].add(parent)
        columns = {urn: parts for urn in wanted if respell and (parts := urns.split_column(urn))}
        owners = self.meanings({owner for owner, _ in columns.values()}) if columns else {}
        named = nodes.by_ids(db, set().union(*owners.values()))
        respelt = [
            (urn, urns.column(named[id_].urn, path))
            for urn, (owner, path) in columns.items()
            for id_ in owners[owner]
            if id_ in named and named[id_].urn != owner
        ]
        meant = self.meanings({own for _, own in respelt}, respell=False) if respelt else {}
        for urn, own in respelt:
            found[urn] |= meant[own]
        return found


def values_of(db: Connection, ids: Collection[int]) -> dict[int, dict[str, Json]]:
    found: dict[int, dict[str, Json]] = defaultdict(dict)
    for id_, name, body in aspects.values_of(db, ids):
        if (value := decoded(body)) is not None:
            found[id_][name] = value
    return found


def decoded(body: bytes | None) -> Json | None:
    try:
        value = codec.decode(body or b"")
    except (msgspec.DecodeError, UnicodeError, TypeError):
        return None
    return value if isinstance(value, dict) else None
