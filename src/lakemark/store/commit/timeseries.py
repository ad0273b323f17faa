"""Timeseries points in a commit. A point replaces the one with the same identity."""

import hashlib
from collections import defaultdict
from typing import NamedTuple

import msgspec

from lakemark.model import codec
from lakemark.model.codec import Json
from lakemark.model.records import Node
from lakemark.model.registry import AspectType
from lakemark.model.writes import Op, Write
from lakemark.store import tables
from lakemark.store.commit.workspace import Author, Workspace

_IDENTITY = ("timestampMillis", "eventGranularity", "messageId", "partitionSpec")


class _Point(NamedTuple):
    aspect: str
    time: int
    revision: int
    # Read only for points that a write may replace.
    body: bytes | None


def _identity(aspect: AspectType, value: Json) -> str:
    fields = aspect.schema.records[aspect.record]
    parts = [value.get(name, fields[name].default if name in fields else None) for name in _IDENTITY]
    return hashlib.sha256(msgspec.json.encode([aspect.name, *parts], order="sorted")).hexdigest()[:32]


class PointStager:
    def __init__(self, work: Workspace, writes: list[Write], doomed: list[Node]) -> None:
        self._work = work
        self._points: dict[int, dict[str, _Point]] = defaultdict(dict)
        self._changed: dict[tuple[int, str], None] = {}
        cleared = [n for node in doomed for n in (node, *work.columns[node.id].values())]
        replaced = set()
        for write in writes:
            if write.aspect.timeseries and (node := work.nodes.get(write.proposal.urn)):
                if write.body is None:
                    cleared.append(node)
                else:
                    replaced.add((node.id, _identity(write.aspect, codec.decode(write.body))))
        self.load(cleared)
        if replaced:
            rows = work.db.rows(
                "SELECT t.node, t.identity, t.aspect, t.time, t.revision, c.value FROM ?pairs AS p CROSS JOIN points t"
                " CROSS JOIN changes c WHERE t.node = p.id AND t.identity = p.text AND c.revision = t.revision",
                list(replaced),
            )
            for node_id, identity, *point in rows:
                self._points[node_id][identity] = _Point(*point)

    def load(self, wanted: list[Node]) -> None:
        """All of some nodes' points, so that they can be deleted."""
        sql = "SELECT node, identity, aspect, time, revision, NULL FROM points WHERE node IN ?list"
        for node_id, identity, *point in self._work.db.rows(sql, [node.id for node in wanted]) if wanted else ():
            if (node_id, identity) not in self._changed:
                self._points[node_id].setdefault(identity, _Point(*point))

    def stage(self, write: Write, author: Author) -> bool:
        work, aspect, proposal = self._work, write.aspect, write.proposal
        node = work.nodes.get(proposal.urn)
        if proposal.op is Op.DELETE or write.body is None:
            if node is not None and proposal.point is not None:
                return self._remove(node, _identity(aspect, codec.decode(proposal.point)), author)
            return node is not None and self.delete(node, aspect.name, proposal.span, author)
        value = codec.decode(write.body)
        identity = _identity(aspect, value)
        old = self._points[node.id].get(identity) if node else None
        if old and old.body and aspect.schema.same(aspect.record, codec.decode(old.body), value):
            return False
        node = work.touch(proposal.urn, write.entity, write.key, author).node
        previous = old.revision if old else None
        revision = work.log(node, aspect.name, write.body, 0, previous, author, proposal.restores)
        self._points[node.id][identity] = _Point(aspect.name, value["timestampMillis"], revision, write.body)
        self._changed[node.id, identity] = None
        return True

    def delete(self, node: Node, aspect: str | None, span: tuple[int, int] | None, author: Author) -> bool:
        doomed = [
            identity
            for identity, point in self._points[node.id].items()
            if aspect in (None, point.aspect) and (span is None or span[0] <= point.time <= span[1])
        ]
        for identity in doomed:
            self._remove(node, identity, author)
        return bool(doomed)

    def _remove(self, node: Node, identity: str, author: Author) -> bool:
        point = self._points[node.id].pop(identity, None)
        if point is not None:
            self._work.log(node, point.aspect, None, 0, point.revision, author)
            self._changed[node.id, identity] = None
        return point is not None

    def flush(self) -> None:
        points = {key: self._points[key[0]].get(key[1]) for key in self._changed}
        self._work.db.insert(tables.POINTS, [(*key, *p[:3]) for key, p in points.items() if p], replace=True)
        if deleted := [key for key, point in points.items() if point is None]:
            sql = "DELETE FROM points WHERE (node, identity) IN (SELECT p.id, p.text FROM ?pairs AS p)"
            self._work.db.rows(sql, deleted)
