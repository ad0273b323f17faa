"""Speaking as a source: reading what it said last, and saying something new. The commit merges it with the others."""

from collections.abc import Collection
from typing import Any

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import codec
from lakemark.model.codec import Json
from lakemark.model.sources import EARLIER, PEOPLE, SourceKind
from lakemark.model.statements import Statement
from lakemark.model.writes import Op, Proposal
from lakemark.store import aspects, nodes, statements


class Source:
    """Nothing is filtered for the caller, as a hidden column must not pass for a new one."""

    def __init__(self, snapshot: Snapshot, name: str) -> None:
        self._snapshot, self._name, self._db = snapshot, name, unfiltered(snapshot)
        # By URN: the node's id, if it has one, and the statements of each aspect.
        self._read: dict[str, tuple[int | None, dict[str, list[Statement]]]] = {}
        self._said: dict[tuple[str, str], Json] = {}

    def preload(self, wanted: Collection[str]) -> None:
        """Spare `said` the queries for each of these entities."""
        missing = set(wanted) - self._read.keys()
        found = nodes.by_urns(self._db, missing)
        by_id: dict[int, dict[str, list[Statement]]] = {node.id: {} for node in found.values()}
        for (id_, aspect), rows in statements.with_single_ones(self._db, by_id).items() if by_id else ():
            by_id[id_][aspect] = rows
        self._read |= {urn: (found[urn].id, by_id[found[urn].id]) if urn in found else (None, {}) for urn in missing}

    def said(self, urn: str, aspect: str) -> Json:
        """This source's statement; an empty one if it has none."""
        if (urn, aspect) in self._said:
            return dict(self._said[urn, aspect])
        return next((codec.decode(one.value) for one in self._of(urn, aspect) if one.source == self._name), {})

    def unrecorded(self, urn: str, aspect: str) -> Json:
        """The stored value, if some of it has no recorded source and this source has not spoken; else an empty one."""
        speakers = {one.source for one in self._of(urn, aspect)}
        is_unrecorded = EARLIER in speakers and self._name not in speakers
        return codec.decode(aspects.current_value(self._db, urn, aspect) or b"{}") if is_unrecorded else {}

    def is_news(self, urn: str, aspect: str, value: Json) -> bool:
        """A repeat is none, unless a person's edit may have to give way to it."""
        speakers = {one.source for one in self._of(urn, aspect)}
        return value != self.said(urn, aspect) or (bool(value) and not speakers.isdisjoint((PEOPLE, EARLIER)))

    def is_edited(self, urn: str, aspect: str) -> bool:
        """Whether a person has spoken."""
        return any(one.source == PEOPLE for one in self._of(urn, aspect))

    def is_outranked(self, urn: str, aspect: str) -> bool:
        """Whether a database has spoken."""
        return any(one.source.startswith(SourceKind.DATABASE) for one in self._of(urn, aspect))

    def other_speakers(self, urn: str, *names: str) -> set[str]:
        """Who else has spoken in any of these aspects."""
        return {one.source for aspect in names for one in self._of(urn, aspect)} - {self._name}

    def aspects_said(self, urn: str) -> list[str]:
        self.preload([urn])
        return [name for name, found in self._read[urn][1].items() if any(one.source == self._name for one in found)]

    def outcome(self, urn: str, aspect: str, value: Json, stored: Json) -> Json:
        """What would be stored if this were said. It is `stored` itself for no change."""
        found, id_ = self._of(urn, aspect), self._read[urn][0]
        if not self.is_news(urn, aspect, value):
            return stored
        if id_ is None or all(one.source == self._name for one in found):
            return stored if value == stored else value
        said = statements.opened(self._db, id_, self._snapshot.registry.aspects[aspect], found, value)
        said.state(self._name, None, codec.encode(value) if value else None)
        merged = said.value(stored or None)
        return stored if merged is (stored or None) else merged or {}

    def say(
        self, urn: str, aspect: str, value: Json, claims: Json | None = None, renames: dict[str, str] | None = None
    ) -> None:
        """An empty value withdraws the statement. `claims` is the part of `unrecorded` that was this source's."""
        assert isinstance(self._snapshot, Editor)
        if self.is_news(urn, aspect, value) or claims or renames:
            body, op = (codec.encode(value), Op.UPSERT) if value else (None, Op.DELETE)
            self._snapshot.state(
                Proposal(urn, aspect, body, op, source=self._name, claims=claims or {}, renames=renames)
            )
            self._said[urn, aspect] = value

    def update(self, urn: str, aspect: str, **fields: Any) -> None:
        """Set some fields of the statement, or with None remove them, and keep the others."""
        unrecorded = self.unrecorded(urn, aspect)
        claims = {name: unrecorded[name] for name in fields if name in unrecorded}
        value = {name: item for name, item in {**self.said(urn, aspect), **fields}.items() if item is not None}
        self.say(urn, aspect, value, claims)

    def _of(self, urn: str, aspect: str) -> list[Statement]:
        if urn not in self._read:
            self.preload([urn])
        return self._read[urn][1].get(aspect, [])
