"""From filters to clauses."""

import math
import re
from collections.abc import Callable, Mapping, Sequence

from lakemark.model import limits, urns
from lakemark.model.errors import Invalid, UnknownAspect, clip
from lakemark.model.queries import Condition, Criterion, Filter, SortKey
from lakemark.model.registry import Registry
from lakemark.model.twins import Role
from lakemark.search.analysis import words
from lakemark.search.clauses import (
    EVERYTHING,
    NOTHING,
    Clause,
    Not,
    Pattern,
    Phrase,
    Range,
    Terms,
    all_of,
    any_of,
)
from lakemark.search.documents import IS_TWIN, KEYWORD_CHARS, SENT_WITHIN, keyword
from lakemark.search.fields import KIND, NAME, PROPERTY, REMOVED, URN, Fields

IS_REMOVED = Terms("keywords", (keyword(REMOVED, "true"),))
# The index has these where a client stored them, but they are also worked out for each search.
_DERIVED = ("hasActiveIncidents", "hasFailingAssertions", "isLatest")
_COMPARISONS = {
    ">": Condition.GREATER_THAN,
    ">=": Condition.GREATER_THAN_OR_EQUAL_TO,
    "<": Condition.LESS_THAN,
    "<=": Condition.LESS_THAN_OR_EQUAL_TO,
}
_COMPARISON = re.compile(r"([<>]=?)?(-?[0-9]+(?:\.[0-9]+)?)")
_PATTERNS = {
    Condition.IEQUAL: (False, False),
    Condition.CONTAIN: (True, True),
    Condition.START_WITH: (False, True),
    Condition.END_WITH: (True, False),
}
# Each of these values costs the engine a walk through a field's terms.
_PATTERN_VALUES = 100


def containers_named(filter_: Filter) -> set[str]:
    """The URNs whose node ids `FilterPlanner` needs."""
    return {
        value for group in filter_ for criterion in group if _is_about_tree(criterion) for value in criterion.values
    }


def _is_about_tree(criterion: Criterion) -> bool:
    return criterion.condition is Condition.DESCENDANTS_INCL or criterion.field == "browsePathV2"


class FilterPlanner:
    def __init__(
        self,
        registry: Registry,
        fields: Fields,
        node_ids: Mapping[str, int],
        unindexed: Mapping[str, Callable[[Sequence[str]], Clause]],
        sees_twins: bool,
    ) -> None:
        """`unindexed` has more fields, each with the clause for what has one of some values in it."""
        self._unindexed = unindexed
        self.fields = fields
        self._registry = registry
        self._node_ids = node_ids
        self._sees_twins = sees_twins

    def below(self, ancestors: Sequence[str]) -> Clause:
        """To whoever sees a dbt entity apart from its table, it is where its connector put it."""
        known = [urn for urn in ancestors if urn in self._node_ids]
        in_tree = Terms("above", tuple(self._node_ids[urn] for urn in known) or (0,))
        if not (self._sees_twins and known):
            return in_tree
        as_sent = Terms("keywords", tuple(keyword(SENT_WITHIN, urn) for urn in known))
        return any_of(all_of(in_tree, Not(Terms("keywords", (IS_TWIN[Role.DBT],)))), as_sent)

    def filter(self, filter_: Filter) -> Clause:
        criteria = [criterion for group in filter_ for criterion in group]
        if sum(len(criterion.values) or 1 for criterion in criteria) > limits.FILTER_VALUES:
            raise Invalid(f"the filter has more than {limits.FILTER_VALUES:,} values")
        if sum(len(c.values) for c in criteria if c.condition in _PATTERNS) > _PATTERN_VALUES:
            raise Invalid(f"the filter has more than {_PATTERN_VALUES} partial matches")
        return any_of(*(all_of(*map(self._criterion, group)) for group in filter_)) if filter_ else EVERYTHING

    def kinds(self, names: tuple[str, ...]) -> Clause:
        return Terms("keywords", tuple(keyword(KIND, self._registry.entity(name).name) for name in names))

    def sort(self, keys: tuple[SortKey, ...]) -> tuple[SortKey, ...]:
        if keys and keys[0].field == "_score":
            return ()
        sortable = {NAME, URN, *self.fields.numbers, *self.fields.keywords}
        found = {self._known(key.field, sortable, "sort by"): key.descending for key in keys if key.field != "_score"}
        return tuple(SortKey(field, descending) for field, descending in found.items())

    def facets(self, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._known(name, self.fields.keywords, "count by") for name in names))

    def typed_value(self, field: str, text: str, quoted: bool) -> Clause:
        """What `field:text` in a query matches as a whole value."""
        if text == "*" and not quoted:
            return self._positive(field, Criterion(field, condition=Condition.EXISTS))
        if field in self.fields.numbers and (number := _COMPARISON.fullmatch(text)):
            return self._positive(field, Criterion(field, (number[2],), _COMPARISONS.get(number[1], Condition.EQUAL)))
        if field in self.fields.keywords - {KIND, REMOVED} or field == URN:
            starred = text.endswith("*") and not quoted
            return self._pattern(field, text.rstrip("*") if starred else text, False, starred)
        return NOTHING if field in self.fields.numbers else self._positive(field, Criterion(field, (text,)))

    def _known(self, name: str, allowed: set[str], purpose: str) -> str:
        field = self.fields.find(name)
        if field is None or field not in allowed:
            raise Invalid(f'cannot {purpose} "{clip(name)}": no search field of that name holds whole values')
        return field

    def _criterion(self, criterion: Criterion) -> Clause:
        # As in DataHub, a field that does not exist has no values.
        fields = filter(None, map(self.fields.find, (criterion.field, *criterion.or_fields)))
        # A registry file can give an indexed field the same name.
        names = (
            name for name in (criterion.field, *criterion.or_fields) if name in _DERIVED or not self.fields.find(name)
        )
        others = [self._unindexed[name] for name in names if name in self._unindexed]
        clause = any_of(
            *(self._positive(field, criterion) for field in fields),
            *(having(criterion.values) for having in others if criterion.condition is Condition.EQUAL),
        )
        return Not(clause) if criterion.negated else clause

    def _positive(self, field: str, criterion: Criterion) -> Clause:
        condition, values = criterion.condition, criterion.values
        if field == REMOVED or field in self.fields.presence:
            holds = IS_REMOVED if field == REMOVED else Terms("keywords", tuple(sorted(self.fields.presence[field])))
            if condition is Condition.EXISTS:
                return holds
            return any_of(*(holds if value.lower() == "true" else Not(holds) for value in values))
        if condition is Condition.EXISTS:
            return EVERYTHING if field in (KIND, URN) else Terms("keywords", (field,))
        if field == KIND:
            return any_of(*map(self._kind, values))
        options = []
        if _is_about_tree(criterion):
            options.append(self.below(values))
            condition = Condition.EQUAL if condition is Condition.DESCENDANTS_INCL else condition
        is_whole = field in self.fields.keywords or field == URN or field.startswith(PROPERTY)
        if condition in _COMPARISONS.values() or (field in self.fields.numbers and not is_whole):
            return any_of(*(self._range(field, condition, value) for value in values))
        if not is_whole:
            phrases = [tuple(words(value)) for value in values]
            return any_of(*(Phrase(f"worded.{field}", phrase) for phrase in phrases if phrase))
        if condition in _PATTERNS:
            return any_of(*options, *(self._pattern(field, value, *_PATTERNS[condition]) for value in values))
        if field == URN:
            return Terms(URN, values)
        if field == "platform":
            values += tuple(urns.make("dataPlatform", value) for value in values if not value.startswith("urn:"))
        return any_of(*options, Terms("keywords", tuple(keyword(field, value) for value in values)))

    def _kind(self, name: str) -> Clause:
        # GraphQL's names for entity types drop a leading "dataHub".
        for spelling in (name, f"dataHub{name}"):
            try:
                return self.kinds((spelling,))
            except UnknownAspect:
                continue
        return NOTHING

    @staticmethod
    def _pattern(field: str, text: str, before: bool, after: bool) -> Clause:
        text = text[:KEYWORD_CHARS]
        return (
            Pattern(URN, "", text, before, after)
            if field == URN
            else Pattern("keywords", f"{field}=", text, before, after)
        )

    def _range(self, field: str, condition: Condition, text: str) -> Clause:
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if field not in self.fields.numbers or not math.isfinite(number):
            raise Invalid(f'{condition} on {field} needs a numeric field and a number, not "{clip(text)}"')
        low = None if condition.startswith("LESS") else number
        high = None if condition.startswith("GREATER") else number
        return Range(field, low, high, inclusive=not condition.endswith("THAN"))
