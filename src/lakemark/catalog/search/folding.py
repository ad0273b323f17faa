"""A search in which a table stands for its columns, unless columns are asked for.

A table is a hit if each of the text, the tags and the terms holds for it or for a column that the caller sees. How
far the text is relaxed does not depend on the choices, so a facet's count is the number of hits that choosing it gives.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from msgspec.structs import replace

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.search.execution import Execution
from lakemark.catalog.search.tag_clauses import tagged
from lakemark.model import urns
from lakemark.model.columns import SCHEMA
from lakemark.model.health import HEALTH, UPSTREAM_FAILING, Status
from lakemark.model.queries import Criterion, Facets, FacetValue, Relaxation, Search
from lakemark.model.records import Node
from lakemark.search.clauses import EVERYTHING, NOTHING, Clause, Not, Plan, Terms, all_of, any_of
from lakemark.search.documents import IS_INCIDENTAL, keyword
from lakemark.search.engine import Hits, Index
from lakemark.search.fields import KIND, LABEL_FIELDS, Fields
from lakemark.search.text_plan import TextPlan
from lakemark.store import graph, nodes, tag_propagation

# By search field, the values of which a hit must have one.
Choices = Mapping[str, tuple[str, ...]]
TAGS, TERMS = "tags", "glossaryTerms"

_IS_COLUMN, _IS_DATASET = (Terms("keywords", (keyword(KIND, kind),)) for kind in (urns.COLUMN, "dataset"))
# With more columns than this, it pays to leave out those whose tables match anyway.
_FEW_COLUMNS = 2000
_FEW_HITS, _FACET_VALUES = 1000, 1000


class FoldedSearch(Execution):
    def __init__(self, snapshot: Snapshot, index: Index, fields: Fields, search: Search, choices: Choices) -> None:
        """`search` has the text, the place and the order."""
        super().__init__(snapshot, index, fields, replace(search, is_lenient=True))
        self._choices = {field: values for field, values in choices.items() if values}
        self._with_tables: dict[Clause, Clause] = {}

    def hits(self, limit: int | None) -> Hits:
        return self._attempt(self._plan._replace(match=self._match()), limit, self._relaxed)

    def facets(self, fields: Sequence[str]) -> Facets:
        """Each is counted without its own choice, so that its other values stay on offer."""
        unchosen = [field for field in fields if field not in (KIND, TAGS, TERMS, HEALTH, *self._choices)]
        found = self._counted_by(self._match(), *unchosen)
        for field in set(fields) - set(unchosen):
            match = self._match(without=field)
            if field in (TAGS, TERMS):
                found[field] = self._counted(match, self._by_tag() if field == TAGS else self._by_term(match))
            elif field == HEALTH:
                states = (Status.FAILING.value, UPSTREAM_FAILING)
                found[field] = self._counted(match, {state: self._having(HEALTH, (state,)) for state in states})
            else:
                found |= self._counted_by(match, field)
        return found

    def suggestions(self, limit: int) -> list[int]:
        """The best that are not columns, and then the best columns."""
        plan = self._plan
        sides = (all_of(plan.match, side, self._usual) for side in (Not(_IS_COLUMN), _IS_COLUMN))
        return [id_ for match in sides for id_ in self._attempt(plan._replace(match=match), limit, None).ids]

    def columns(self, hits: Sequence[Node]) -> dict[int, list[Node]]:
        """By table, its columns that match: those that meet every condition, or else any, or else have a word."""
        kinds = self._snapshot.registry.entities
        tables = {node.id for node in hits if node.kind in kinds and SCHEMA in kinds[node.kind].aspects}
        text, is_worded = self._plan.match, self._plan.is_scored
        attached = [self._own(field) for field in (TAGS, TERMS) if field in self._choices]
        # A field that holds for a table, such as its platform, says nothing about any one column.
        by_text = tables if is_worded or not tables else tables - {*self._ids(all_of(text, _ids(tables)))}
        worded = all_of(text, _below(by_text))
        found: dict[int, list[Node]] = {}
        for match in (all_of(worded, *attached), any_of(worded, *attached), self._text.any_word()):
            if match != NOTHING and (rest := tables - found.keys()):
                plan = Plan(all_of(match, _IS_COLUMN, _below(rest), self._scope), self._plan.tiers)
                ids = self._ask(plan, None).ids
                columns = self._snapshot.by_ids(ids)
                for column in (columns[id_] for id_ in ids if id_ in columns):
                    if column.parent is not None and column.parent in rest:
                        found.setdefault(column.parent, []).append(column)
        return found

    @property
    def _names_kind(self) -> bool:
        """The scope has every kind, so that each can be counted."""
        return True

    @cached_property
    def _usual(self) -> Clause:
        return EVERYTHING if super()._names_kind else Not(Terms("keywords", (IS_INCIDENTAL,)))

    @cached_property
    def _relaxed(self) -> Relaxation | None:
        return self.run(0).relaxed if self._plan_for(None).is_scored else None

    @cached_property
    def _plan(self) -> TextPlan:
        return self._plan_for(self._relaxed)

    def _plan_for(self, relaxed: Relaxation | None) -> TextPlan:
        text = self._text
        looser = text.with_typos() if relaxed == "typos" else text.some_words(True) if relaxed else None
        return looser or text.every_word(parts=True)

    def _match(self, without: str | None = None) -> Clause:
        chosen = {field: values for field, values in self._choices.items() if field != without}
        if kinds := chosen.pop(KIND, ()):
            of_kind = self._filters.kinds(kinds)
        elif without == KIND:
            of_kind = EVERYTHING
        else:
            is_about_columns = KIND in map(self._filters.fields.find, self._text.fields)
            is_about_columns &= urns.COLUMN.lower() in self._search.text.lower()
            of_kind = all_of(self._usual, EVERYTHING if is_about_columns else Not(_IS_COLUMN))
        having = [self._having(field, values) for field, values in chosen.items()]
        worded = self._worded
        findable = self._names.findable(LABEL_FIELDS) if without == KIND else self._findable
        return all_of(worded, of_kind, findable, *having)

    @cached_property
    def _findable(self) -> Clause:
        """Fixed at its first use, as counting the kinds looks up more labels than the query does."""
        return self._names.findable(self._choices.get(KIND, ()))

    @cached_property
    def _worded(self) -> Clause:
        """What the query excludes must be false of the table, and not only of one of its columns."""
        match = self._plan.match
        if match == EVERYTHING or self._relaxed == "some words":
            return match
        return any_of(match, all_of(self._tables_with(match), self._text.exclusions()))

    def _having(self, field: str, values: tuple[str, ...]) -> Clause:
        own = tagged(self._snapshot, values) if field == TAGS else self._filters.filter(((Criterion(field, values),),))
        return any_of(own, self._tables_with(self._own(field))) if field in (TAGS, TERMS) else own

    def _own(self, field: str) -> Clause:
        """The columns with a chosen tag or term that they do not just inherit."""
        values = self._choices[field]
        if field == TERMS:
            return self._filters.filter(((Criterion(field, values),),))
        return all_of(tagged(self._snapshot, values), _ids({id_ for own in self._holders.values() for id_ in own}))

    def _tables_with(self, match: Clause) -> Clause:
        """Those with a column that matches. A table that matches by itself may be left out."""
        if match not in self._with_tables:
            db, columns = unfiltered(self._snapshot), all_of(match, _IS_COLUMN, self._scope)
            found = self._ask(Plan(columns), _FEW_COLUMNS)
            ids = found.ids
            if found.total > _FEW_COLUMNS:
                matching = set(self._ids(all_of(match, _IS_DATASET)))
                nested = self._snapshot.by_ids(self._ids(all_of(_IS_DATASET, _below(matching)))).values()
                ids = self._ids(all_of(columns, Not(_below(matching - {node.parent for node in nested}))))
            self._with_tables[match] = _ids({table for _, table in nodes.owners_of_columns(db, ids)})
        return self._with_tables[match]

    @cached_property
    def _tags(self) -> dict[int, Node]:
        return {tag.id: tag for tag in self._snapshot.tags(None) if tag.is_present}

    @cached_property
    def _holders(self) -> dict[int, set[int]]:
        """By tag, what has it directly, on a twin or by lineage. Hidden nodes too."""
        db, found = unfiltered(self._snapshot), defaultdict(set)
        for holder, tag in (*graph.tag_holders(db, self._tags), *tag_propagation.of_tags(db, self._tags)):
            found[tag].add(holder)
        return found

    def _by_tag(self) -> dict[str, Clause]:
        """The index counts only direct tags. This takes a fixed number of statements, however many tags there are."""
        every = {id_ for own in self._holders.values() for id_ in own}
        table_of = dict(nodes.owners_of_columns(unfiltered(self._snapshot), every))
        seen = set(self._ids(all_of(_ids(table_of), self._scope)))
        return {
            self._tags[tag].urn: any_of(
                _ids({*own, *(table_of[id_] for id_ in own & seen)}), _below([i for i in own if i not in table_of])
            )
            for tag, own in self._holders.items()
        }

    def _by_term(self, match: Clause) -> dict[str, Clause]:
        """Each term on a column takes a search, so with few hits only the terms on their columns are tried."""
        hits = self._ask(Plan(all_of(match, self._scope)), _FEW_HITS)
        near = all_of(_IS_COLUMN, _below(hits.ids) if hits.total <= _FEW_HITS else EVERYTHING)
        on_columns, on_hits = ({one.value for one in self._counted_by(of, TERMS)[TERMS]} for of in (near, match))
        own = {term: self._filters.filter(((Criterion(TERMS, (term,)),),)) for term in on_columns | on_hits}
        return own | {term: any_of(own[term], self._tables_with(all_of(own[term], near))) for term in on_columns}

    def _counted(self, match: Clause, clauses: Mapping[str, Clause]) -> list[FacetValue]:
        counts = self._ask(Plan(all_of(match, self._scope), counted=(*clauses.values(),)), 0).counts if clauses else []
        found = [FacetValue(value, count) for value, count in zip(clauses, counts, strict=True) if count]
        return sorted(found, key=lambda one: (-one.count, one.value))[:_FACET_VALUES]

    def _counted_by(self, match: Clause, *fields: str) -> Facets:
        return self._ask(Plan(all_of(match, self._scope), facets=fields, facet_values=_FACET_VALUES), 0).facets

    def _ids(self, match: Clause) -> Sequence[int]:
        return self._ask(Plan(match), None).ids


def _ids(ids: Collection[int]) -> Clause:
    return Terms("id", tuple(ids)) if ids else NOTHING


def _below(ids: Collection[int]) -> Clause:
    return Terms("above", tuple(ids)) if ids else NOTHING
