"""Making two nodes one: what is said of one moves to the other, and its URN becomes an alias."""

from lakemark.model import codec, urns
from lakemark.model.column_paths import column_key
from lakemark.model.errors import InvalidValue, clip
from lakemark.model.placement import ALIASES, INSTANCE, PLACEMENT, typed_key
from lakemark.model.records import Node
from lakemark.model.sources import PEOPLE
from lakemark.model.statements import Names
from lakemark.model.writes import Write
from lakemark.store import roles
from lakemark.store.commit.aliases import redirect
from lakemark.store.commit.statements import StatementBook
from lakemark.store.commit.timeseries import PointStager
from lakemark.store.commit.workspace import Author, Touched, Workspace

# They say where an entity is and whether it is there, so the one that stays keeps its own.
_NOT_MOVED = (ALIASES, INSTANCE, PLACEMENT, "container", "browsePaths", "browsePathsV2", "status")


class Merger:
    def __init__(self, work: Workspace, book: StatementBook, points: PointStager) -> None:
        self.work, self.book, self._points = work, book, points

    def merge_entities(self, write: Write, author: Author) -> bool:
        work, listed = self.work, codec.decode(write.body or b"")["urns"]
        work.load(listed)
        keep, start = work.nodes[write.proposal.urn], work.head
        for other in (work.nodes[work.resolve(urn)] for urn in listed):
            if other.kind != keep.kind:
                raise InvalidValue(f"{clip(other.urn)} is not a {keep.kind}")
            if other is not keep:
                self.merge(other, keep, author)
        return work.head > start

    def merge(self, other: Node, keep: Node, author: Author) -> None:
        work = self.work
        work.load_columns([other, keep] if keep.kind != urns.COLUMN else [])
        columns = self._pair_columns(other, keep)
        self.book.load([other, keep, *(node for pair in columns for node in pair)])
        self._points.load([other, *(old for old, _ in columns)])
        known = [*work.value(keep, ALIASES).get("urns", ()), other.urn, *work.value(other, ALIASES).get("urns", ())]
        body = codec.encode({**work.value(keep, ALIASES), "urns": list(dict.fromkeys(known))})
        revision = work.put(self.touch(keep, author), ALIASES, body, author, source=PEOPLE)
        roles.move_grants(work.db, {old.id: new.id for old, new in ((other, keep), *columns)})
        paths = {_path(old): _path(new) for old, new in columns if _path(old) != _path(new)}
        redirect(work, [(other, keep), *columns], revision)
        for old, new in (*columns, (other, keep)):
            self._move_statements(old, new, Names(work.resolve, paths), author)
            self.erase(old, author)

    def erase(self, node: Node, author: Author) -> None:
        """Log a tombstone for everything that an entity has, its key last."""
        work = self.work
        self.book.forget(node)
        if not (held := work.aspects.get(node.id)) or (typed := typed_key(work.registry, node.urn)) is None:
            return
        touched = work.touch_node(node, *typed, author)
        self._points.delete(node, None, None, author)
        for aspect in sorted(held, key=lambda name: name == touched.entity.key.name):
            work.put(touched, aspect, None, author)
        touched.born = None

    def touch(self, node: Node, author: Author) -> Touched:
        entity = self.work.registry.entity_of(node.urn)
        return self.work.touch_node(node, entity, entity.key_of(node.urn), author)

    def _pair_columns(self, other: Node, keep: Node) -> list[tuple[Node, Node]]:
        """A column goes to the one with its path, else to a listed one that is only spelled differently."""
        work, olds = self.work, list(self.work.columns.get(other.id, {}).values())
        listed = {column_key(_path(node)): node for node in work.columns.get(keep.id, {}).values() if node.segment}
        wanted = [urns.column(keep.urn, _path(old)) for old in olds]
        work.load(wanted)
        return [
            (
                old,
                work.nodes.get(work.resolve(urn))
                or listed.get(column_key(_path(old)))
                or work.node(urn, work.head + 1),
            )
            for old, urn in zip(olds, wanted, strict=True)
        ]

    def _move_statements(self, old: Node, new: Node, names: Names, author: Author) -> None:
        entity = self.work.registry.entity_of(new.urn)
        for name in self.book.aspects_of(old):
            if name in entity.aspects and name not in (*_NOT_MOVED, entity.key.name):
                aspect = entity.aspects[name]
                said = self.book.open(new, aspect)
                said.absorb(self.book.open(old, aspect, names=names))
                self.book.store(self.touch(new, author), aspect, said, author)


def _path(column: Node) -> str:
    parts = urns.split_column(column.urn)
    assert parts is not None
    return urns.unescape(parts[1])
