"""Names for checks that people can read. Most assertions have only a hash, and a definition."""

import re
from collections.abc import Collection
from urllib.parse import unquote

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.quality.assertions import dbt_test_name
from lakemark.catalog.quality.checks import Check
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.columns import column_name
from lakemark.model.errors import clip
from lakemark.model.health import ASSERTION, INCIDENT, CheckKind
from lakemark.model.records import Node, Stored

_LONGEST = 500
_TEST = "testInfo"
_DEFINITIONS = (ASSERTION, INCIDENT, _TEST)
_BUILT_IN_TEST = re.compile(r"__default_(?P<category>[a-z]+)_(?P<name>.+)")
_UUID_TAIL = r"(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_FORM_TEST = re.compile(
    rf"urn:li:form:(?:(?P<id>[0-9a-f]{{8}}){_UUID_TAIL}(?:-(?P<part>[0-9a-f]{{8}}){_UUID_TAIL})?$|(?P<name>.+))"
)
_OPERATORS = {
    "LESS_THAN_OR_EQUAL_TO": "is at most",
    "GREATER_THAN_OR_EQUAL_TO": "is at least",
    "EQUAL_TO": "is",
    "NOT_EQUAL_TO": "is not",
    "IN": "is one of",
    "NOT_IN": "is none of",
    "IS_TRUE": "is true",
    "IS_FALSE": "is false",
    "CONTAIN": "contains",
    "START_WITH": "starts with",
    "END_WITH": "ends with",
    "REGEX_MATCH": "matches",
}
_UNSAID = (None, "_NATIVE_", "IDENTITY")


def names_of_checks(snapshot: Snapshot, checks: Collection[Check]) -> dict[int, str]:
    """By the id of each one's node."""
    by_id = {check.node.id: check for check in checks}
    loaded = snapshot.load([check.node for check in by_id.values()], _DEFINITIONS)
    runs = {id_: f"last run of {check.subject.name}" for id_, check in by_id.items() if check.kind is CheckKind.RUN}
    return {stored.node.id: clip(runs.get(stored.node.id) or _name(stored), _LONGEST) for stored in loaded}


def title_of(snapshot: Snapshot, node: Node, at: int | None) -> str:
    """Any entity's name, with a readable one for a check."""
    loaded = snapshot.load([node], _DEFINITIONS, at) if node.kind in ("assertion", "incident", "test") else ()
    return next((clip(_name(stored), _LONGEST) for stored in loaded), node.name)


def _name(stored: Stored) -> str:
    if stored.node.kind == "test":
        return str(stored.value(_TEST).get("name") or _test_name(urns.unescape(urns.split(stored.node.urn)[1])))
    if info := stored.value(INCIDENT):
        return incident_name(info)
    return assertion_name(info) if (info := stored.value(ASSERTION)) else stored.node.name


def incident_name(info: Json) -> str:
    return str(info.get("title") or f"{_words(info.get('customType') or info.get('type', ''))} incident")


def _test_name(id_: str) -> str:
    """For a test that came without its definition. DataHub makes some itself, and their ids tell what for."""
    if built_in := _BUILT_IN_TEST.search(id_):
        return f"{built_in['category']}: {_words(built_in['name'])}"
    if form := _FORM_TEST.search(unquote(id_)):
        words = re.sub(r"(?<=[a-z])(?=[A-Z0-9])", " ", form["name"] or "")
        part = f", part {form['part']}" if form["part"] else ""
        return f"form {form['id']}{part}" if form["id"] else f"form: {_words(words)}"
    return id_.replace("_", " ").strip() or id_


def assertion_name(info: Json) -> str:
    if described := info.get("description", "").strip():
        return str(described)
    definition: Json = next((value for name, value in info.items() if name.endswith("Assertion")), {})
    for inner in ("fieldValuesAssertion", "fieldMetricAssertion", "rowCountTotal", "rowCountChange"):
        if inner in definition:
            measure = {"rowCountTotal": "ROW_COUNT", "rowCountChange": "CHANGE_IN_ROW_COUNT"}.get(inner)
            definition = {"metric": measure, **definition[inner]}
    if interval := definition.get("schedule", {}).get("fixedInterval"):
        count, unit = interval.get("multiple", 1), interval["unit"].lower()
        return f"updated in the last {unit if count == 1 else f'{count:,} {unit}s'}"
    column, measure = _column(definition), definition.get("metric") or definition.get("aggregation")
    measured = column if measure in _UNSAID else " of ".join(filter(None, (_words(measure), column)))
    if measured and definition.get("operator") not in _UNSAID:
        return f"{measured} {_condition(definition)}"
    in_dbt = dbt_test_name(info)
    kind = _words(in_dbt or definition.get("nativeType") or f"{info.get('type', '')} check")
    return f"{column}: {kind}" if column and not in_dbt else kind


def _words(name: str) -> str:
    return name.replace("_", " ").strip().lower()


def _column(definition: Json) -> str:
    named = definition.get("fields") or [definition.get("field")]
    paths = (one["path"] if isinstance(one, dict) else (urns.split_column(one) or ("", ""))[1] for one in named if one)
    return ", ".join(column_name(urns.unescape(path)) for path in paths if path)


def _condition(definition: Json) -> str:
    given, operator = definition.get("parameters", {}), definition["operator"]
    values = " and ".join(given[name]["value"] for name in ("value", "minValue", "maxValue") if name in given)
    return f"{_OPERATORS.get(operator) or f'is {_words(operator)}'} {values}".strip()
