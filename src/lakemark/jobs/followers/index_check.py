"""Checking the search index against the store. An index keeps no documents to read back, so it is searched for them."""

from collections import Counter
from itertools import groupby

from lakemark.jobs.followers.index_feed import Feed
from lakemark.jobs.followers.outdated import Outdated
from lakemark.model.findings import Report
from lakemark.search.clauses import EVERYTHING, And, Clause, Not, Or, Phrase, Plan, Terms
from lakemark.search.documents import Document, keyword
from lakemark.search.engine import Index
from lakemark.search.fields import NAME, REMOVED, TEXT
from lakemark.store import log, nodes
from lakemark.store.database import Connection

_ENTITIES_AT_ONCE, _DOCUMENTS_AT_ONCE = 200, 500
# Of each text.
_WORDS = 50
# An engine may leave out a longer word.
_WORD_CHARS = 8_000
_IS_REMOVED = keyword(REMOVED, "true")


def check_index(db: Connection, feed: Feed, index: Index, report: Report) -> None:
    """`index` must have been opened before the snapshot began, so that it holds nothing newer."""
    position, head = index.position, log.head(db)
    if position.time != log.time_of(db, position.revision):
        report.add("index", f"it was built from another log, or from one that went on to revision {position.revision}")
        return
    outdated = feed.outdated(db, position.revision + 1, head)
    pending, moved = outdated.families, outdated.moved
    if head > position.revision:
        report.notes.append(f"The index is {head - position.revision:,} changes behind; what they touch was skipped.")
    unclaimed, last = set(index.search(Plan(EVERYTHING), None).ids), 0
    while ids := nodes.ids_after(db, last, _ENTITIES_AT_ONCE):
        documents = feed.revised(db, ids, Outdated.wholly(ids)).documents
        settled = [d for d in documents if (d.owner or d.id) not in pending and moved.isdisjoint(d.above)]
        for start in range(0, len(settled), _DOCUMENTS_AT_ONCE):
            _compare(index, settled[start : start + _DOCUMENTS_AT_ONCE], unclaimed, report)
        unclaimed.difference_update(document.id for document in documents)
        last = ids[-1]
    known, owners = nodes.by_ids(db, unclaimed), dict(nodes.owners_of_columns(db, unclaimed))
    for id_ in sorted(unclaimed):
        if owners.get(id_, id_) not in pending:
            report.add("index", f"{known[id_].urn if id_ in known else f'node {id_}'} is indexed, but does not exist")


def _compare(index: Index, documents: list[Document], indexed: set[int], report: Report) -> None:
    report.count("documents", len(documents))
    families = (_any_of(list(map(_traits, own))) for _, own in groupby(documents, lambda one: one.owner or -one.id))
    copies = Counter(index.search(Plan(Or(tuple(families))), None).ids)
    for document in documents:
        if copies[document.id] > 1:
            report.add("index", f"{document.urn} is indexed more than once")
        elif not copies[document.id]:
            report.add("index", f"{document.urn} is {'out of date' if document.id in indexed else 'not indexed'}")


def _any_of(family: list[set[Clause]]) -> Clause:
    """A table's columns have most traits in common, and asking for those once halves the work."""
    shared = set.intersection(*family)
    return And((*shared, Or(tuple(And(tuple(own - shared)) for own in family))))


def _traits(document: Document) -> set[Clause]:
    """Its URN, place, filter values, name and the start of each text."""
    parts: list[Clause] = [Terms("id", (document.id,)), Terms("urn", (document.urn,))]
    parts += (Terms("above", (id_,)) for id_ in document.above)
    parts += (Terms("keywords", (one,)) for one in document.keywords)
    for field, texts in ((NAME, document.name), (TEXT, document.text)):
        words = (word for text in texts for word in text.split(maxsplit=_WORDS)[:_WORDS])
        parts += (Phrase(field, (word,)) for word in words if len(word) <= _WORD_CHARS)
    if _IS_REMOVED not in document.keywords:
        parts.append(Not(Terms("keywords", (_IS_REMOVED,))))
    return set(parts)
