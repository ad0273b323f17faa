"""Reading from the store the documents that a stretch of the log has changed, or all of them."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import partial

from lakemark.catalog.core.paging import in_batches
from lakemark.model import codec, urns
from lakemark.model.codec import Json
from lakemark.model.errors import Unavailable
from lakemark.model.records import Node
from lakemark.search.documents import COLUMN_SOURCES, Document, Documents, with_twins
from lakemark.search.engine import Engine, Index, Position, Revised
from lakemark.search.names import NAMED_KINDS
from lakemark.store import aspects, log, nodes, twins
from lakemark.store.database import Connection
from lakemark.store.store import Store

_log = logging.getLogger(__name__)
_CHANGES_PER_COMMIT = 20_000
_ENTITIES_AT_ONCE = 200


class Feed:
    """Documents are built from current values, which can be newer than the stretch being followed.

    That is safe: the later changes come round too, and index the same entities again.
    """

    def __init__(self, store: Store, documents: Documents, stopping: threading.Event) -> None:
        self._store = store
        self._documents = documents
        self._stopping = stopping

    def follow(self, index: Index) -> bool:
        """Index the next stretch of the log. Says whether that reached the head."""
        first = index.position.revision + 1
        head = self._store.snapshot(log.head)
        last = min(head, first + _CHANGES_PER_COMMIT - 1)
        if last >= first:
            entities, tables, moved = self._store.snapshot(lambda db: self.affected(db, first, last))
            below = self._store.snapshot(partial(_descendants, roots=moved))
            self._write(index, entities | below, tables | below, replace=True)
            index.commit(self.position_at(last))
        return last == head

    def catch_up(self, index: Index) -> None:
        while not self.follow(index):
            pass

    def build(self, engine: Engine) -> tuple[Index, int]:
        """A new generation that has caught up, and the number of documents that it began with."""
        started = time.monotonic()
        index = engine.create()
        try:
            count = self.fill(index)
            self.catch_up(index)
        except BaseException:
            index.close()
            raise
        _log.info("built the search index", extra={"documents": count, "seconds": round(time.monotonic() - started, 2)})
        return index, count

    def fill(self, index: Index) -> int:
        """Index everything into an empty index. Says how many documents that was."""
        position = self.position_at(self._store.snapshot(log.head))
        count, last = 0, 0
        while ids := self._store.snapshot(partial(nodes.ids_after, id_=last, limit=5000)):
            count += self._write(index, ids, set(ids), replace=False)
            last = ids[-1]
        index.commit(position)
        return count

    def position_at(self, revision: int) -> Position:
        return Position(revision, self._store.snapshot(lambda db: log.time_of(db, revision)))

    def made(self, index: Index) -> bool:
        """Whether the index has followed this log, and not another."""
        return index.position == self.position_at(index.position.revision)

    def affected(self, db: Connection, first: int, last: int) -> tuple[set[int], set[int], set[int]]:
        """The entities to index, those of them whose columns need it too, and those that moved."""
        known = self._documents.registry.aspects
        changes = [
            (id_, name) for id_, name in log.touched(db, first, last) if name not in known or not known[name].timeseries
        ]
        replaced = nodes.replaced_between(db, first, last)
        entities = {id_ for id_, _ in changes} | {id_ for id_, _ in replaced}
        entities.update(nodes.first_named_between(db, NAMED_KINDS, first, last))
        tables = {id_ for id_, name in changes if name in COLUMN_SOURCES} | {id_ for id_, _ in replaced}
        for column, owner in nodes.owners_of_columns(db, entities):
            entities.remove(column)
            tables.add(owner)
            entities.add(owner)
        wholes = {*twins.former_wholes(db, first, last), *twins.wholes_of(db, entities)}
        return entities | wholes, tables | wholes, {id_ for id_, has_moved in replaced if has_moved}

    def _write(self, index: Index, entities: Collection[int], tables: Collection[int], replace: bool) -> int:
        count = 0
        for ids in self._batches(entities):
            if self._stopping.is_set():
                raise Unavailable("this process has stopped indexing")
            revised = self._store.snapshot(partial(self.revised, ids=ids, tables=tables))
            index.write(revised, replace)
            count += len(revised.documents)
        return count

    def _batches(self, entities: Collection[int]) -> Iterator[list[int]]:
        for some in in_batches(sorted(entities), _ENTITIES_AT_ONCE):
            sizes = self._store.snapshot(partial(aspects.sizes, nodes=some))
            yield from log.pages((id_, sizes[id_]) for id_ in some)

    def revised(self, db: Connection, ids: list[int], tables: Collection[int]) -> Revised:
        known = nodes.with_ancestors(db, nodes.by_ids(db, ids).values())
        columns: dict[int | None, list[Node]] = defaultdict(list)
        owners = [id_ for id_ in ids if id_ in tables]
        for column in nodes.columns_of(db, owners):
            columns[column.parent].append(column)
        values: dict[int, dict[str, Json]] = defaultdict(dict)
        covered = [*ids, *(column.id for owned in columns.values() for column in owned)]
        for id_, name, body in aspects.values_of(db, covered):
            values[id_][name] = codec.decode(body)
        combined = {node.id: new for node, new, _ in twins.combined_values(db, (known[id_] for id_ in ids))}
        documents = []
        for id_ in ids:
            node = known[id_]
            if _has_document(node) or id_ in columns:
                above = [ancestor.id for ancestor in nodes.ancestors_in(known, node)]
                try:
                    own = self._documents_of(node, above, columns.get(id_, []), values)
                    if id_ in combined:
                        values[id_] |= combined[id_]
                        own = list(map(with_twins, own, self._documents_of(node, above, columns.get(id_, []), values)))
                    documents += own
                except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
                    # A stored value may predate today's registry. Trying again would fail again, for ever.
                    _log.warning("an entity is indexed by its name alone", extra={"urn": node.urn}, exc_info=True)
                    documents += self._documents_of(node, above, columns.get(id_, []), {})
        present = {document.id for document in documents}
        return Revised(log.head(db), ids, owners, documents, [id_ for id_ in covered if id_ not in present])

    def _documents_of(
        self, node: Node, above: list[int], columns: list[Node], values: dict[int, dict[str, Json]]
    ) -> list[Document]:
        own = values.get(node.id, {})
        document = self._documents.of_entity(node, above, own)
        found = [document] if _has_document(node) else []
        return [*found, *self._documents.of_columns(node, document, own, columns, values)] if columns else found


def _has_document(node: Node) -> bool:
    # The default metalake is part of every catalog, so an empty one has nothing to find.
    return node.urn != urns.DEFAULT_METALAKE and (node.exists or (node.is_present and node.kind in NAMED_KINDS))


def _descendants(db: Connection, roots: set[int]) -> set[int]:
    """Documents hold their ancestors' ids, so a move changes everything below it."""
    level, found = roots, set[int]()
    while level:
        level = {id_ for _, id_ in nodes.child_ids(db, level)} - found
        found |= level
    return found
