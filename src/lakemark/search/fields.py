"""The search fields that the registry's annotations describe."""

from collections import defaultdict
from dataclasses import dataclass

from lakemark.model.columns import COLUMN_ARRAYS
from lakemark.model.definitions import Searchable, Type
from lakemark.model.paths import Path, PathSet
from lakemark.model.registry import AspectType, Registry

# Text fields by weight. A plain word is looked for in all three.
NAME, TEXT, WEAK = "name", "text", "weak"
# For a column, the names of its table.
CONTEXT = "context"
# For a label or an ancestor, the names that it has now.
CALLED = "called"
# The stems of an entity's own words, and of its columns'.
STEMS, COLUMN_STEMS = "stems", "column_stems"
KIND, REMOVED, URN, OWN_TAGS = "kind", "removed", "urn", "ownTags"

OWNER_KINDS = ("corpuser", "corpGroup")
# For each kind of label, the fields that hold its URN. They are searched by its name, not by the URN's text.
LABEL_FIELDS = {
    "tag": ("tags", "fieldTags", "editedFieldTags"),
    "glossaryTerm": ("glossaryTerms", "fieldGlossaryTerms", "editedFieldGlossaryTerms"),
    "domain": ("domains",),
    **dict.fromkeys(OWNER_KINDS, ("owners",)),
}
HOLDS_LABELS = {field: kind for kind, fields in reversed(LABEL_FIELDS.items()) for field in fields}

# Worked out for everything in a system, whichever door wrote it.
SUB_TYPE, GROUP, CLASS, FIELD_TYPE = "subType", "structureGroup", "structureClass", "fieldType"

# Begins the name of a field with what an entity's twins add to it. These few can be counted.
OF_TWIN = "twin_"
TWIN_FACETS = {name: OF_TWIN + name for name in ("tags", "glossaryTerms", "owners", "domains")}

# With the id of a structured property after it, a field.
PROPERTY = "structuredProperties."

_TEXT_TYPES = ("TEXT", "TEXT_PARTIAL", "WORD_GRAM")
_URN_TYPES = ("URN", "URN_PARTIAL")
_NUMBERS = ("int", "long", "float", "double")
_ALIASES = {
    "_entityType": KIND,
    "entityType": KIND,
    "entity_type": KIND,
    "_entityName": NAME,
    "column": "fieldPaths",
    "owner": "owners",
    "tag": "tags",
    "term": "glossaryTerms",
    "domain": "domains",
}


@dataclass(eq=False, slots=True)
class Rule:
    """How one annotated path is indexed."""

    field: str
    number: bool
    # Analysed into words, for `field:value`; a URN by its last part.
    worded: bool
    is_urn: bool
    # Kept whole, for filters. Descriptions are not.
    keyword: bool
    weight: str | None
    facet: bool
    is_map: bool
    counted_as: str | None


class Fields:
    def __init__(self, registry: Registry) -> None:
        self.numbers: set[str] = set()
        self.keywords = {KIND, REMOVED, SUB_TYPE, GROUP, CLASS, FIELD_TYPE}
        self.worded: set[str] = set()
        self.facets = {KIND, *TWIN_FACETS.values()}
        # For `hasOwners` and the like: the fields that must have a value.
        self.presence: dict[str, set[str]] = defaultdict(set)
        # What a table's columns give it, and what names its neighbours: a caller may see neither.
        self.of_columns: set[str] = set()
        self.of_lineage = {"fineGrainedUpstreams"}
        self.paths = {name: PathSet(self._rules(aspect)) for name, aspect in registry.aspects.items()}
        names = (*self.numbers, *self.keywords, *self.worded, *self.presence, URN)
        self._by_folded_name = {name.lower(): name for name in sorted(names)}

    def find(self, name: str) -> str | None:
        """A field by any of its spellings; None if there is no such field."""
        name = name.removesuffix(".keyword")
        if name.startswith(PROPERTY):
            return name
        return _ALIASES.get(name) or (name if name in self.keywords else self._by_folded_name.get(name.lower()))

    def _rules(self, aspect: AspectType) -> list[tuple[Path, Rule]]:
        rules = []
        for path, (own_name, note) in ({} if aspect.timeseries else aspect.searchable).items():
            rule = _rule(aspect, path, note.field_name or own_name, note)
            # Whether an entity is removed comes from the tree, which also knows of its table.
            if rule.field == REMOVED:
                continue
            rules.append((path[:-1] if rule.is_map and path[-1] in ("*", "$key") else path, rule))
            for names, applies in (
                (self.numbers, rule.number),
                (self.keywords, rule.keyword),
                (self.worded, rule.worded),
                (self.facets, rule.facet),
            ):
                if applies:
                    names.add(rule.field)
            if aspect.name in (*COLUMN_ARRAYS, "inputFields"):
                self.of_columns.add(rule.field)
            if path in aspect.relationships and aspect.relationships[path].is_lineage:
                self.of_lineage.add(rule.field)
            if rule.counted_as:
                self.numbers.add(rule.counted_as)
            if note.has_values_field_name:
                self.presence[note.has_values_field_name].add(rule.field)
        return rules


def _rule(aspect: AspectType, path: Path, field: str, note: Searchable) -> Rule:
    holder: Type | None = None
    type_: Type | None = aspect.record
    for step in path:
        holder, type_ = type_, aspect.schema.child(type_, step)
    is_map = any(isinstance(found, dict) and "map" in found for found in (holder, type_))
    number = not is_map and type_ in _NUMBERS
    field_type = note.field_type or ("URN" if type_ == "urn" else "TEXT" if type_ == "string" else "KEYWORD")
    is_text, is_urn = field_type in _TEXT_TYPES and not number, field_type in _URN_TYPES
    by_default = note.query_by_default
    if by_default is None:
        # Of URNs, only those that people filter by: the others are actors and digests.
        by_default = is_text or (is_urn and (note.add_to_filters or note.boost_score is not None))
    boost = 1.0 if note.boost_score is None else note.boost_score
    weight = WEAK if is_urn or is_map or boost < 1 else NAME if boost >= 5 else TEXT
    is_prose = is_text and any(word in field.lower() for word in ("description", "definition", "text"))
    return Rule(
        field=field,
        number=number,
        worded=not number and (is_text or by_default or note.add_to_filters or field_type == "KEYWORD"),
        is_urn=is_urn,
        keyword=not number and not is_prose,
        weight=weight if by_default and not number and field not in HOLDS_LABELS else None,
        facet=note.add_to_filters and not number and not is_prose,
        is_map=is_map,
        counted_as=note.num_values_field_name,
    )
