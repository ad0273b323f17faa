"""Search documents. One is a function of what the store holds now, so a rebuilt index equals a followed one."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from msgspec import Struct

from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.columns import COLUMN_ARRAYS, SCHEMA, column_name
from lakemark.model.placement import INSTANCE
from lakemark.model.records import Node, State
from lakemark.model.registry import Registry
from lakemark.model.structures import FIELD, RECORD, metadata_of, type_of
from lakemark.model.twins import Role, role_of
from lakemark.search import names, relevance
from lakemark.search.analysis import fold, indexed, words
from lakemark.search.fields import (
    CLASS,
    FIELD_TYPE,
    GROUP,
    KIND,
    NAME,
    OF_TWIN,
    OWN_TAGS,
    PROPERTY,
    REMOVED,
    SUB_TYPE,
    TEXT,
    TWIN_FACETS,
    WEAK,
    Fields,
    Rule,
)

# Raise this when documents change shape: every index then rebuilds itself.
FORMAT = 8
KEYWORD_CHARS = 1000
# With more columns than this, a table's document is so costly to build that it holds their labels' times only roughly.
WIDE_TABLE = 1000
# By its role, the keyword of a twin and of its columns.
IS_TWIN = {role: f"twinRole={role}" for role in Role}
# For a dbt twin: the containers and the system that its own values put it in.
SENT_WITHIN = "sentWithin"
# A document's rank packs three numbers into one, so that an engine sorts by one field. From the highest bits down:
# the class of the entity, the length of its name, and its id.
_ID_BITS, _LENGTH_BITS = 40, 10
ID_MASK = 2**_ID_BITS - 1
_LONGEST_RANKED_NAME = 2**_LENGTH_BITS - 1
_ASSET_CLASS, _OTHER_CLASS, _COLUMN_CLASS, _INTERNAL_CLASS = range(4)
_INHERITED_FACETS = ("platform", "platformInstance", "origin", "domains")
_COLUMN_KIND = f"{KIND}={urns.COLUMN}"
# The keywords of an asset, and of what is in the way unless it is asked for: a run, or something named by a hash.
IS_ASSET, IS_INCIDENTAL = "rank=asset", "rank=incidental"
# The keyword of a label or an ancestor that is only named.
IS_UNDECLARED = "rank=undeclared"
_INCIDENTAL_KINDS = ("assertion", "query", "incident")
_HASH = re.compile(r"[0-9a-f]{16}|[0-9a-f]{8}-[0-9a-f]{4}-")
_URN_PREFIX = re.compile(r"urn:li:\w+:")
_DESCRIPTIONS = ("description", "editedDescription", "definition")
_COLUMN_PATHS, _COLUMN_TEXTS = "fieldPaths", ("fieldPaths", "fieldDescriptions", "editedFieldDescriptions")


class Document(Struct, omit_defaults=True, gc=False):
    id: int
    # Orders hits that match equally well: assets before columns, short names first, then the id.
    rank: int
    urn: str
    sort_name: str
    # The ids of the ancestors.
    above: list[int]
    # Whole names, as `literal_name` and `squashed_name` spell them.
    exact: list[str]
    # `field=value` for filters, and `field` alone to say that it has a value.
    keywords: list[str]
    facets: dict[str, Any]
    name: list[str]
    text: list[str] = []
    weak: list[str] = []
    context: list[str] = []
    called: list[str] = []
    stems: list[str] = []
    column_stems: str = ""
    # For a column, its table.
    owner: int | None = None
    worded: dict[str, list[str]] = {}
    numbers: dict[str, float] = {}


def keyword(field: str, value: str) -> str:
    return f"{field}={value[:KEYWORD_CHARS]}"


def reached_by(tag: int) -> str:
    """The keyword of what has a tag through lineage alone."""
    return f"reachedBy={tag}"


def rough_time(millis: float) -> float:
    """Rounded up to a minute, so that a filter for what is later than a time misses nothing."""
    return -(-millis // 60_000) * 60_000


def literal_name(name: str) -> str:
    return "=" + fold(name[:KEYWORD_CHARS])


def squashed_name(name: str) -> str:
    """The same for `core_dataset`, `CoreDataset` and `core dataset`."""
    return "".join(words(name[:KEYWORD_CHARS]))


def stemmed_name(name: str) -> str:
    """The same for `sales_category` and `Sales Categories`."""
    return "~" + "".join(map(relevance.stem, words(name[:KEYWORD_CHARS])))


@lru_cache(maxsize=20_000)
def _name_forms(name: str) -> tuple[str, tuple[str, ...], tuple[str, ...], int]:
    """For sorting, for exact matches, as words, and its length as the rank counts it."""
    folded, analysed = fold(name[:KEYWORD_CHARS]), indexed(name[:KEYWORD_CHARS])
    exact: tuple[str, ...] = ("=" + folded, analysed[0].replace(" ", ""))
    if "." in name and (last := name.rpartition(".")[2]):
        exact += (literal_name(last), squashed_name(last))
    return folded[:200], exact, analysed, min(len(name), _LONGEST_RANKED_NAME)


def _rank(class_: int, name_length: int, id_: int) -> int:
    return (class_ << _LENGTH_BITS | name_length) << _ID_BITS | id_


class Documents:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.fields = Fields(registry)
        self.signature = f"{FORMAT}-{registry.fingerprint}"

    def of_entity(self, node: Node, above: list[int], aspects: Mapping[str, Json]) -> Document:
        entity = self.registry.entities.get(node.kind)
        if entity is None or entity.internal:
            class_ = _INTERNAL_CLASS
        else:
            class_ = _ASSET_CLASS if entity.tree == "asset" else _OTHER_CLASS
        sort_name, exact, name, length = _name_forms(node.name)
        keywords = [f"{KIND}={node.kind}", keyword(NAME, node.name)]
        rank = _rank(class_, length, node.id)
        document = Document(node.id, rank, node.urn, sort_name, above, [*exact], keywords, {KIND: node.kind}, [*name])
        self._add_aspects(document, aspects)
        if len(aspects.get(SCHEMA, {}).get("fields", ())) > WIDE_TABLE:
            times = self.fields.of_columns & document.numbers.keys()
            document.numbers |= {name: rough_time(document.numbers[name]) for name in times}
        _add_stems(document, node, is_asset=class_ == _ASSET_CLASS)
        if node.kind in names.NAMED_KINDS:
            document.called = names.called(node, aspects)
        if node.kind == "tag" and not names.answers_to_id(node, aspects):
            document.name, document.exact = [*name], [*exact]
        if entity is not None and entity.tree in ("container", "asset"):
            document.keywords += _structure_keywords(node.kind, aspects, {})
        if node.state != State.LIVE:
            document.keywords.append(IS_UNDECLARED if node.is_present else f"{REMOVED}=true")
        document.keywords += _twin_keywords(node, aspects)
        return document

    def of_columns(
        self,
        owner: Node,
        table: Document,
        aspects: Mapping[str, Json],
        columns: list[Node],
        own_aspects: Mapping[int, Mapping[str, Json]],
    ) -> Iterator[Document]:
        """`table` and `aspects` are the owner's document and aspects."""
        entries, path_at = self._entries(aspects), len(urns.column(owner.urn, "")) - 1
        above = [*table.above, owner.id]
        facets = {
            KIND: urns.COLUMN,
            **{name: table.facets[name] for name in _INHERITED_FACETS if name in table.facets},
        }
        shared = [
            _COLUMN_KIND,
            *_twin_keywords(owner, aspects),
            *(keyword(name, value) for name in _INHERITED_FACETS for value in facets.get(name, ())),
        ]
        context = _context(owner)
        hidden = not owner.is_present
        for column in columns:
            if not column.exists:
                continue
            sort_name, exact, name, length = _name_forms(column.name)
            rank = _rank(_COLUMN_CLASS, length, column.id)
            document = Document(
                column.id,
                rank,
                column.urn,
                sort_name,
                above,
                [*exact],
                [*shared, keyword(NAME, column.name)],
                facets,
                [*name],
            )
            document.context, document.owner, document.stems = context, owner.id, [relevance.name_stems(name[0])]
            if hidden or column.state != State.LIVE:
                document.keywords.append(f"{REMOVED}=true")
            own_entries = entries.get(column.urn[path_at:-1], ())
            field = own_entries[0] if own_entries and "nativeDataType" in own_entries[0] else {}
            if column.id in own_aspects:
                document.keywords += _structure_keywords(urns.COLUMN, own_aspects[column.id], field)
            else:
                document.keywords += _column_keywords(field.get("nativeDataType"))
            for entry in own_entries:
                if description := entry.get("description"):
                    document.text += indexed(description)
                if "globalTags" in entry or "glossaryTerms" in entry:
                    self._add_aspects(document, {n: entry[n] for n in ("globalTags", "glossaryTerms") if n in entry})
            if column.id in own_aspects:
                self._add_aspects(document, own_aspects[column.id])
            yield document

    @staticmethod
    def _entries(aspects: Mapping[str, Json]) -> dict[str, list[Json]]:
        """By the field path, as a URN spells it."""
        entries: dict[str, list[Json]] = {}
        for aspect, array in COLUMN_ARRAYS.items():
            for entry in aspects[aspect][array] if aspect in aspects else ():
                entries.setdefault(urns.escape(entry["fieldPath"]), []).append(entry)
        return entries

    def _add_aspects(self, document: Document, aspects: Mapping[str, Json]) -> None:
        found: dict[Rule, list[Any]] = {}
        for name, value in aspects.items():
            if paths := self.fields.paths.get(name):
                for rule, item, _ in paths.find(value):
                    found.setdefault(rule, []).append(item)
        # Columns of one table share theirs.
        document.facets = dict(document.facets)
        for rule, items in found.items():
            _add(document, rule, _plain_values(rule, items))
        if "globalTags" in aspects:
            document.keywords += [keyword(OWN_TAGS, entry["tag"]) for entry in aspects["globalTags"]["tags"]]
        if "structuredProperties" in aspects:
            document.keywords += _property_keywords(aspects["structuredProperties"])


def with_twins(own: Document, combined: Document) -> Document:
    """From an entity's document, and the one that it has with its twins' values. Their words count as its own."""
    known = set(own.keywords)
    combined.keywords = own.keywords + [OF_TWIN + one for one in combined.keywords if one not in known]
    facets, combined.facets = combined.facets, dict(own.facets)
    for name, twins_name in TWIN_FACETS.items():
        if added := sorted({*facets.get(name, ())} - {*own.facets.get(name, ())}):
            combined.facets[twins_name] = added
            combined.keywords.append(twins_name)
    combined.numbers = own.numbers
    return combined


def _context(table: Node) -> list[str]:
    """Every column repeats this, so it leaves out the words that all URNs have, and a name that the URN has too."""
    lines = list(indexed(_URN_PREFIX.sub("", urns.short_name(table.urn))))
    return lines + [line for line in indexed(table.name) if not any(f" {line} " in f" {one} " for one in lines)]


def _twin_keywords(node: Node, aspects: Mapping[str, Json]) -> list[str]:
    if (role := role_of(node)) is not Role.DBT:
        return [IS_TWIN[role]] if role else []
    instance, path = aspects.get(INSTANCE, {}), aspects.get("browsePathsV2", {}).get("path", ())
    above = [urns.DEFAULT_METALAKE, instance.get("instance") or instance.get("platform")]
    above += [aspects.get("container", {}).get("container"), *(step.get("urn") for step in path)]
    return [IS_TWIN[role], *(keyword(SENT_WITHIN, urn) for urn in above if urn)]


def _add_stems(document: Document, node: Node, is_asset: bool) -> None:
    """A dataset that no source has named is called by its whole path."""
    in_urn = urns.label(node.urn) if node.kind == "dataset" else ""
    own = (node.name.rpartition(".")[2] if node.name == in_urn else "") or node.name
    name, worded = " ".join(words(own[:KEYWORD_CHARS])), document.worded
    descriptions = [line for field in _DESCRIPTIONS for line in worded.get(field, ())]
    path = words(in_urn.rpartition(".")[0][:KEYWORD_CHARS])
    columns = [line for field in _COLUMN_TEXTS for line in worded.get(field, ())]
    scored, document.column_stems = relevance.scored_stems(name, path, descriptions, columns)
    document.stems = [relevance.name_stems(name), scored]
    if is_asset:
        document.keywords.append(IS_ASSET)
        document.exact.append(stemmed_name(own))
    if node.kind == "dataProcessInstance" or (node.kind in _INCIDENTAL_KINDS and _HASH.search(node.name)):
        document.keywords.append(IS_INCIDENTAL)


def _property_keywords(assigned: Json) -> Iterator[str]:
    for entry in assigned["properties"]:
        field = PROPERTY + urns.short_name(entry["propertyUrn"])
        yield field
        for value in (value for union in entry["values"] for value in union.values()):
            # A whole number is asked for as 30 or as 30.0.
            texts = [value] if type(value) is str else [str(float(value)), str(float(value)).removesuffix(".0")]
            yield from (keyword(field, text) for text in texts)


def _structure_keywords(kind: str, aspects: Mapping[str, Json], field: Json) -> list[str]:
    record = aspects.get(RECORD, {})
    facts = {
        SUB_TYPE: type_of(kind, record, aspects.get("subTypes", {})),
        GROUP: record.get("group"),
        CLASS: FIELD if kind == urns.COLUMN else record.get("class"),
        FIELD_TYPE: metadata_of(record, field).get("type"),
    }
    return [keyword(name, value) for name, value in facts.items() if value and type(value) is str]


@lru_cache(maxsize=1000)
def _column_keywords(native_type: str | None) -> list[str]:
    """Most columns have no aspects of their own."""
    return _structure_keywords(urns.COLUMN, {}, {} if native_type is None else {"nativeDataType": native_type})


def _plain_values(rule: Rule, items: list[Any]) -> list[Any]:
    values: list[Any] = []
    for item in items:
        if type(item) is list:
            values += _plain_values(rule, item)
        elif type(item) is dict:
            values += [f"{key}={value}" for key, value in item.items()] if rule.is_map else item.values()
        elif item != "":
            values.append(item)
    return values


def _add(document: Document, rule: Rule, values: list[Any]) -> None:
    field = rule.field
    if rule.counted_as:
        document.numbers[rule.counted_as] = float(len(values))
    if not values:
        return
    document.keywords.append(field)
    if rule.number:
        # A stored value can predate a user's registry file that now calls it a number.
        if numbers := [value for value in values if type(value) in (int, float)]:
            document.numbers[field] = float(max(*numbers, document.numbers.get(field, numbers[0])))
        return
    texts = [value if type(value) is str else str(value).lower() for value in values]
    if rule.keyword:
        document.keywords += [f"{field}={text[:KEYWORD_CHARS]}" for text in texts]
    if rule.facet:
        document.facets[field] = [*{*document.facets.get(field, ()), *[text[:KEYWORD_CHARS] for text in texts]}]
    if rule.worded:
        shown = (
            map(urns.short_name, texts) if rule.is_urn else map(column_name, texts) if field == _COLUMN_PATHS else texts
        )
        analysed = [line for text in shown for line in indexed(text)]
        document.worded.setdefault(field, []).extend(analysed)
        if rule.weight == NAME:
            document.name += analysed
            document.exact += [form for text in texts for form in _name_forms(text[:KEYWORD_CHARS])[1]]
        elif rule.weight == TEXT:
            document.text += analysed
        elif rule.weight == WEAK:
            document.weak += analysed
