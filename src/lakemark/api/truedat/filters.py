"""A search body as a query: its text, filters and order."""

import operator
import re
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

from lakemark.api.truedat.date_math import read_date
from lakemark.api.truedat.errors import FieldError
from lakemark.api.truedat.requests import optional, timestamp
from lakemark.api.truedat.rows import search_row
from lakemark.catalog.assets.structures import ExternalRef, Structure
from lakemark.catalog.assets.systems import of_default_metalake
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance.domains import all_domains, with_subdomains
from lakemark.catalog.search.structure_queries import StructureQuery
from lakemark.model import limits, urns
from lakemark.model.codec import Json
from lakemark.model.errors import clip
from lakemark.model.queries import Condition, Criterion, Search, SortKey
from lakemark.model.structures import RECORD, STRUCTURE, filter_text

Test = Callable[[Structure], bool]
INDEXED = {
    "type": "subType",
    "class": "structureClass",
    "field_type": "fieldType",
    "group": "structureGroup",
    "note_status": "noteStatus",
}
FLAGS = {
    "confidential": Criterion("confidential", ("true",)),
    "linked_concepts": Criterion("glossaryTerms", condition=Condition.EXISTS),
    "with_content": Criterion("noteValues", condition=Condition.EXISTS),
}
_DATES = {"inserted_at": "inserted_at", "updated_at": "updated_at", "last_change_at": "updated_at"}
_BOUNDS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_ROW_FIELDS = {
    *("class", "classes", "confidential", "deleted_at", "description", "domain", "domain_id", "external_id"),
    *("field_type", "group", "id", "inserted_at", "latest_note", "linked_concepts", "metadata", "mutable_metadata"),
    *("name", "path", "source", "source_id", "system", "system_id", "tags", "type", "updated_at", "version"),
}
_SYNONYMS = {"note": "latest_note", "domain_ids": "domain_id", "last_change_at": "updated_at", "path_sort": "path"}
_WORD = re.compile(r'[^\s"()|+:!&-][^\s"()|+:]*')


def _plain(key: str) -> str:
    return key.removesuffix(".raw").removesuffix(".sort").removesuffix(".keyword")


def _values_at(structure: Structure, key: str) -> list[Any]:
    first, *rest = key.split(".")
    row = search_row(structure)
    row["metadata"] = {**row["metadata"], **(row["mutable_metadata"] or {})}
    value = row.get(_SYNONYMS.get(first, first))
    for step in rest:
        value = value.get(step) if isinstance(value, dict) else None
    return value if isinstance(value, list) else [] if value is None or value == {} else [value]


def _conditions(body: Json, *names: str) -> list[tuple[str, Any]]:
    """The documentation promises a list of objects, and the service takes one object."""
    found = []
    for name in names:
        given = body.get(name) or []
        for group in given if isinstance(given, list) else [given]:
            if not isinstance(group, dict):
                raise FieldError(name, "must be an object, or a list of objects")
            found += [(_plain(key), value) for key, value in group.items()]
    return found


def read_query(snapshot: Snapshot, body: Json) -> StructureQuery:
    text = (optional(body, "query", str) or "").strip()
    if not text.endswith(('"', ")")) and str(body.get("operator")).lower() != "and" and not text.startswith("urn:li:"):
        words = [word.lower() if word in ("AND", "OR", "NOT") else word for word in _WORD.findall(text)]
        text = " | ".join(words) if len(words) > 1 else text
    reader, query = _Reader(snapshot), StructureQuery(Search())
    criteria, include_removed = [], False
    tags: tuple[str, ...] = ()
    for negated, names in ((False, ("filters", "must")), (True, ("must_not",))):
        for key, given in _conditions(body, *names):
            values = [filter_text(one) for one in (given if isinstance(given, list) else [given])]
            if key == "all":
                include_removed = "true" in values
            elif key == "tags" and not (negated or tags):
                tags = tuple(values)
            elif given not in (None, []):
                found = _date_test(key, given) if key in _DATES else reader.condition(key, values)
                if isinstance(found, Criterion):
                    criteria.append(Criterion(found.field, found.values, found.condition, found.negated != negated))
                elif found is not None:
                    query.tests.append(_unless(found) if negated else found)
    for name, wanted in (("with", True), ("without", False)):
        for key in given if isinstance(given := body.get(name) or [], list) else [given]:
            if (key, wanted) != ("deleted_at", False) or include_removed:
                query.tests.append(_has(_plain(str(key)), wanted))
    sort = _read_order(body.get("sort"), query, bool(text))
    filter_ = (tuple(criteria),) if criteria else ()
    query.search = Search(
        text, filter=filter_, tags=tags, sort=sort, include_removed=include_removed, forgive_typos=True
    )
    return query


def _unless(test: Test) -> Test:
    return lambda structure: not test(structure)


def _has(key: str, wanted: bool) -> Test:
    return lambda structure: bool(_values_at(structure, key)) == wanted


def _date_test(key: str, given: Any) -> Test:
    if not isinstance(given, dict) or not given.keys() <= _BOUNDS.keys():
        raise FieldError(key, f"must be an object with any of {', '.join(_BOUNDS)}")
    now = time.time_ns() // 1_000_000
    times = {name: read_date(str(at), key, now, round_up=name in ("gt", "lte")) for name, at in given.items()}
    bounds = [(_BOUNDS[name], timestamp(max(at, 0)) or "") for name, at in times.items()]
    return lambda structure: all(holds(_values_at(structure, key)[0], bound) for holds, bound in bounds)


class _Reader:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    @cached_property
    def _systems(self) -> dict[str, ExternalRef]:
        return {
            one.node.urn: ExternalRef.of(one)
            for one in self._snapshot.load(of_default_metalake(self._snapshot), [RECORD])
        }

    def condition(self, key: str, values: list[str]) -> Criterion | Test | None:
        """The index's form of a filter where it has one, else a test of each hit; None if it excludes nothing."""
        if len(values) > limits.FILTER_VALUES:
            raise FieldError(key, f"has more than {limits.FILTER_VALUES:,} values")
        wanted, ids = set(values), {int(value) for value in values if re.fullmatch("[0-9]{1,17}", value)}
        if key in FLAGS:
            flag, chosen = FLAGS[key], {value.lower() == "true" for value in values}
            return None if len(chosen) > 1 else Criterion(flag.field, flag.values, flag.condition, False in chosen)
        if key in INDEXED or key == "name":
            return Criterion(INDEXED.get(key, key), tuple(values))
        if key in ("system.name", "system.external_id", "system.id", "system_id"):
            named = (urn for urn, one in self._systems.items() if str(getattr(one, key[len("system.") :])) in wanted)
            return Criterion("container", tuple(named), Condition.DESCENDANTS_INCL)
        if key in ("domain_id", "domain_ids", "taxonomy"):
            domains = all_domains(self._snapshot)
            ids = with_subdomains(domains, ids) if key == "taxonomy" else ids
            return Criterion("domains", tuple(one.node.urn for id_, one in domains.items() if id_ in ids))
        if key in ("id", "ids", "data_structure_id"):
            return Criterion("urn", tuple(node.urn for id_ in ids if (node := self._snapshot.by_id(id_))))
        if key == "external_id":
            return Criterion(
                "urn", tuple(node.urn for node in self._snapshot.by_external_ids(STRUCTURE, values).values())
            )
        if key == "note_last_changed_by":
            return Criterion("noteActor", tuple(urns.make("corpuser", urns.escape(value)) for value in values))
        if key == "parent_id":
            return lambda structure: any(node.id in ids for node in structure.ancestors[-1:])
        first, _, rest = key.partition(".")
        if first in _ROW_FIELDS and not (first == "latest_note" and rest):
            return lambda structure: any(filter_text(value) in wanted for value in _values_at(structure, key))
        name = rest if first in ("note", "latest_note") and rest else key
        return Criterion("noteValues", tuple(f"{name}={value}" for value in values))


def _read_order(given: Any, query: StructureQuery, has_text: bool) -> tuple[SortKey, ...]:
    """Fills in the query's order, and gives the part that the index can do."""
    keys: list[tuple[str, bool]] = []
    for item in (given if isinstance(given, list) else [given]) if given else ():
        for name, way in item.items() if isinstance(item, dict) else [(item, "asc")]:
            way = way.get("order", "asc") if isinstance(way, dict) else way
            first = _plain(str(name)).partition(".")[0]
            if way not in ("asc", "desc") or not (name == "_score" or _SYNONYMS.get(first, first) in _ROW_FIELDS):
                raise FieldError("sort", f'cannot be "{clip(str(name))}" "{clip(str(way))}"')
            keys.append((name, way == "desc"))
    if has_text and (not keys or keys[0][0] == "_score"):
        return ()
    keys = [key for key in keys if key[0] != "_score"][:10] or [("name.sort", False)]
    if len(keys) == 1 and _plain(keys[0][0]) == "name":
        query.by_raw_name = None if keys[0][0] == "name.sort" else keys[0][1]
        return (SortKey("name", keys[0][1]),)
    query.order = [(_sort_key(name), descending) for name, descending in keys]
    return ()


def _sort_key(name: str) -> Callable[[Structure], Any]:
    def key(structure: Structure) -> Any:
        values = _values_at(structure, _plain(name))
        if values and isinstance(values[0], int | float):
            return values[0], ""
        joined = "~".join(map(filter_text, values))
        return (0, joined.casefold() if name.endswith("sort") else joined) if values else None

    return key
