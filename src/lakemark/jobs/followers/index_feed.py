"""Reading from the store the documents that a stretch of the log has changed, or all of them."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import partial

from lakemark.catalog.core.paging import in_batches
from lakemark.jobs.followers.outdated import Outdated, outdated_by
from lakemark.model import codec, column_entries, urns
from lakemark.model.codec import Json
from lakemark.model.columns import COLUMN_ARRAYS
from lakemark.model.errors import Unavailable
from lakemark.model.records import Node
from lakemark.search.documents import Document, Documents, reached_by, with_twins
from lakemark.search.engine import Engine, Index, IndexWriter, Position, Revised
from lakemark.search.names import NAMED_KINDS
from lakemark.store import aspects, log, nodes, tag_propagation, twins
from lakemark.store.database import Connection
from lakemark.store.store import Store

_log = logging.getLogger(__name__)
_CHANGES_PER_COMMIT, _SECONDS_PER_COMMIT = 20_000, 2.0
_BULK_PART = 100
# Few enough for their values and documents to stay in the processor's cache.
_ENTITIES_AT_ONCE = 50


class Feed:
    """Documents are built from current values, which can be newer than the stretch being followed.

    That is safe: the later changes come round too, and index the same entities again.
    """

    def __init__(self, store: Store, documents: Documents, stopping: threading.Event) -> None:
        self._store = store
        self._documents = documents
        self._stopping = stopping

    def follow(self, index: IndexWriter, most: int = _CHANGES_PER_COMMIT) -> bool:
        """Index the next stretch of the log. Says whether that reached the head."""
        done, until = index.position.revision, time.monotonic() + _SECONDS_PER_COMMIT
        head, end = self._store.snapshot(log.head), done + most
        while (last := min(head, end)) > done:
            outdated = self._store.snapshot(partial(self.outdated, first=done + 1, last=last))
            outdated.add_wholly(self._store.snapshot(partial(_descendants, roots=outdated.moved)))
            self._write(index, outdated, replace=True)
            done, newest = last, self._store.snapshot(log.head)
            # Small commits make small segments, which have to be merged. So a bulk write's next part comes along.
            if newest - done >= _BULK_PART and time.monotonic() < until:
                head = newest
        if done > index.position.revision:
            index.commit(self.position_at(done))
        return done == head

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
            count += self._write(index, Outdated.wholly(ids), replace=False)
            last = ids[-1]
        index.commit(position)
        return count

    def position_at(self, revision: int) -> Position:
        return Position(revision, self._store.snapshot(lambda db: log.time_of(db, revision)))

    def made(self, index: Index) -> bool:
        """Whether the index has followed this log, and not another."""
        return index.position == self.position_at(index.position.revision)

    def outdated(self, db: Connection, first: int, last: int) -> Outdated:
        return outdated_by(db, self._documents, first, last)

    def _write(self, index: IndexWriter, outdated: Outdated, replace: bool) -> int:
        count = 0
        for ids in self._batches(outdated.families):
            if self._stopping.is_set():
                raise Unavailable("this process has stopped indexing")
            revised = self._store.snapshot(partial(self.revised, ids=ids, outdated=outdated))
            index.write(revised, replace)
            count += len(revised.documents)
        return count

    def _batches(self, entities: Collection[int]) -> Iterator[list[int]]:
        for some in in_batches(sorted(entities), _ENTITIES_AT_ONCE):
            sizes = self._store.snapshot(partial(aspects.sizes, nodes=some))
            yield from log.pages((id_, sizes[id_]) for id_ in some)

    def revised(self, db: Connection, ids: list[int], outdated: Outdated) -> Revised:
        """The outdated documents of some entities and their columns."""
        known = nodes.with_ancestors(db, nodes.by_ids(db, ids).values())
        entities, tables = ([id_ for id_ in ids if id_ in some] for some in (outdated.entities, outdated.tables))
        single = [column for id_ in ids if id_ not in outdated.tables for column in outdated.columns.get(id_, ())]
        columns: dict[int | None, list[Node]] = defaultdict(list)
        for column in (*nodes.columns_of(db, tables), *nodes.by_ids(db, single).values()):
            columns[column.parent].append(column)
        column_ids = [column.id for owned in columns.values() for column in owned]
        values: dict[int, dict[str, Json]] = defaultdict(dict)
        for id_, name, body in aspects.values_of(db, ids + column_ids):
            if name in COLUMN_ARRAYS and id_ not in outdated.entities and id_ not in outdated.tables:
                paths = {parts[1] for column in columns[id_] if (parts := urns.split_column(column.urn))}
                values[id_][name] = column_entries.only(name, body, paths)
            else:
                values[id_][name] = codec.decode(body)
        combined = {node.id: new for node, new, _ in twins.combined_values(db, (known[id_] for id_ in ids))}
        documents = []
        for id_ in ids:
            node = known[id_]
            above = [ancestor.id for ancestor in nodes.ancestors_in(known, node)]
            has_own = id_ in outdated.entities and _has_document(node)
            build = partial(self._documents_of, node, above, has_own, columns.get(id_, []))
            try:
                own = build(values)
                if id_ in combined:
                    values[id_] |= combined[id_]
                    own = list(map(with_twins, own, build(values)))
                documents += own
            except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
                # A stored value may predate today's registry. Trying again would fail again, for ever.
                _log.warning("an entity is indexed by its name alone", extra={"urn": node.urn}, exc_info=True)
                documents += build({})
        by_id = {document.id: document for document in documents}
        for id_, tag in tag_propagation.only_reached(db, by_id):
            by_id[id_].keywords.append(reached_by(tag))
        absent = [id_ for id_ in entities + column_ids if id_ not in by_id]
        return Revised(log.head(db), entities + single, tables, documents, absent)

    def _documents_of(
        self, node: Node, above: list[int], has_own: bool, columns: list[Node], values: dict[int, dict[str, Json]]
    ) -> list[Document]:
        if not (has_own or columns):
            return []
        own = values.get(node.id, {})
        document = self._documents.of_entity(node, above, own)
        found = [document] if has_own else []
        return [*found, *self._documents.of_columns(node, document, own, columns, values)] if columns else found


def _has_document(node: Node) -> bool:
    # The default metalake is part of every catalog, so an empty one has nothing to find.
    return node.urn != urns.DEFAULT_METALAKE and (node.exists or (node.is_present and node.kind in NAMED_KINDS))


def _descendants(db: Connection, roots: set[int]) -> set[int]:
    level, found = roots, set[int]()
    while level:
        level = {id_ for _, id_ in nodes.child_ids(db, level)} - found
        found |= level
    return found
