"""What a search asks for and gets, whichever door it came through and whichever engine answers."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

# For a criterion's `or_fields`, with EQUAL: an entity's tags of any origin, and its columns' propagated ones.
EFFECTIVE_TAGS, PROPAGATED_COLUMN_TAGS = "effectiveTags", "propagatedFieldTags"


class Condition(StrEnum):
    EQUAL = "EQUAL"
    IEQUAL = "IEQUAL"
    CONTAIN = "CONTAIN"
    START_WITH = "START_WITH"
    END_WITH = "END_WITH"
    EXISTS = "EXISTS"
    GREATER_THAN = "GREATER_THAN"
    GREATER_THAN_OR_EQUAL_TO = "GREATER_THAN_OR_EQUAL_TO"
    LESS_THAN = "LESS_THAN"
    LESS_THAN_OR_EQUAL_TO = "LESS_THAN_OR_EQUAL_TO"
    # The named containers, or any container below them.
    DESCENDANTS_INCL = "DESCENDANTS_INCL"


class Criterion(Struct, frozen=True):
    """Holds when the field meets the condition for any of the values."""

    field: str
    values: tuple[str, ...] = ()
    condition: Condition = Condition.EQUAL
    negated: bool = False
    # Other fields whose values count as the field's own.
    or_fields: tuple[str, ...] = ()


# Any of the groups, each needing all of its criteria. With no group, everything passes.
Filter = tuple[tuple[Criterion, ...], ...]


class SortKey(Struct, frozen=True):
    field: str
    descending: bool = False


class Search(Struct, frozen=True):
    text: str = ""
    # With none, every entity type but DataHub's internal ones.
    kinds: tuple[str, ...] = ()
    filter: Filter = ()
    # Names or URNs of tags, any of which must be among the entity's effective tags.
    tags: tuple[str, ...] = ()
    # The URN of an ancestor.
    under: str | None = None
    sort: tuple[SortKey, ...] = ()
    facets: tuple[str, ...] = ()
    # More filters, which must all hold too.
    also: tuple[Filter, ...] = ()
    also_tags: tuple[str, ...] = ()
    facet_values: int = 100
    include_removed: bool = False
    # When nothing matches, try again allowing for typos. Off for searches that scripts act on.
    forgive_typos: bool = False
    # For a person: also parts of words, and at last only some of the words. Runs stay out unless they are asked for.
    is_lenient: bool = False


# How a search that found nothing was loosened.
Relaxation = Literal["typos", "some words"]


class FacetValue(Struct, frozen=True):
    value: str
    count: int


Facets = dict[str, list[FacetValue]]
