"""Expressions, and the parts of a table's layout that are made of them, each in the one form that replies use."""

from collections.abc import Iterator
from typing import Any

from lakemark.model import codec, json_fields
from lakemark.model.codec import Json
from lakemark.model.data_types import type_in
from lakemark.model.errors import Invalid
from lakemark.model.json_fields import Strings

NO_DISTRIBUTION = {"strategy": "none", "number": 0, "funcArgs": []}
_ONE_FIELD = ("identity", "year", "month", "day", "hour")


def read_expression(given: object) -> Json:
    value = json_fields.record(given, "an expression")
    kind = json_fields.choice(value, "type", ("literal", "field", "function", "unparsed"))
    if kind == "literal":
        # The client needs the key even for a null.
        return {"type": kind, "dataType": type_in(value, "dataType"), "value": json_fields.maybe(value, "value", str)}
    if kind == "field":
        return {"type": kind, **_field_name(value)}
    if kind == "function":
        return {"type": kind, **_function(value)}
    return {"type": kind, "unparsedExpression": json_fields.need(value, "unparsedExpression", str)}


def _field_name(value: Json) -> Json:
    return {"fieldName": json_fields.path(value.get("fieldName"), '"fieldName"')}


def _arguments(value: Json) -> list[Json]:
    return [read_expression(argument) for argument in json_fields.items(value, "funcArgs")]


def _function(value: Json) -> Json:
    return {"funcName": json_fields.text(value, "funcName"), "funcArgs": _arguments(value)}


def _literal(given: object) -> Json:
    literal = read_expression(given)
    if literal["type"] != "literal":
        raise Invalid("a partition's values must be literals")
    return literal


def read_partition(given: object, only: str | None = None) -> Json:
    value = json_fields.record(given, "a partition")
    kind = json_fields.choice(value, "type", (only,) if only else ("identity", "range", "list"))
    partition: Json = {"type": kind, "properties": json_fields.maybe(value, "properties", Strings) or {}}
    if kind == "identity":
        names, values = (
            json_fields.paths(value, "fieldNames"),
            [_literal(one) for one in json_fields.items(value, "values")],
        )
        if len(names) != len(values):
            raise Invalid('"fieldNames" and "values" must have the same length')
        steps = (
            f"{'.'.join(name)}={one['value'] or '__HIVE_DEFAULT_PARTITION__'}"
            for name, one in zip(names, values, strict=True)
        )
        name = json_fields.text(value, "name") if value.get("name") else "/".join(steps)
        return {**partition, "name": name, "fieldNames": names, "values": values}
    partition["name"] = json_fields.text(value, "name")
    if kind == "range":
        return {**partition, **{end: _literal(json_fields.need(value, end, object)) for end in ("upper", "lower")}}
    return {
        **partition,
        "lists": [list(map(_literal, row)) for row in json_fields.need(value, "lists", list[list[Any]])],
    }


def read_partitioning(given: object) -> Json:
    value = json_fields.record(given, "a partitioning")
    strategy = json_fields.choice(value, "strategy", (*_ONE_FIELD, "bucket", "truncate", "list", "range", "function"))
    result: Json = {"strategy": strategy}
    if strategy == "function":
        return {**result, **_function(value)}
    result |= (
        {"fieldNames": json_fields.paths(value, "fieldNames")} if strategy in ("bucket", "list") else _field_name(value)
    )
    if size := {"bucket": "numBuckets", "truncate": "width"}.get(strategy):
        result[size] = json_fields.number(value, size, 1)
    if strategy in ("list", "range"):
        result["assignments"] = [read_partition(one, strategy) for one in json_fields.items(value, "assignments")]
    return result


def read_distribution(given: object) -> Json:
    value = json_fields.record(given, "the distribution")
    strategy = json_fields.choice(value, "strategy", ("none", "hash", "range", "even", "random"), "hash")
    number = json_fields.number(value, "number", -1, 0)
    return {"strategy": strategy.replace("random", "even"), "number": number, "funcArgs": _arguments(value)}


def read_sort_order(given: object) -> Json:
    value = json_fields.record(given, "a sort order")
    direction = json_fields.choice(value, "direction", ("asc", "desc"), "asc")
    usual = "nulls_first" if direction == "asc" else "nulls_last"
    return {
        "sortTerm": read_expression(json_fields.need(value, "sortTerm", object)),
        "direction": direction,
        "nullOrdering": json_fields.choice(value, "nullOrdering", ("nulls_first", "nulls_last"), usual),
    }


def read_index(given: object) -> Json:
    value = json_fields.record(given, "an index")
    return json_fields.compact(
        {
            "indexType": json_fields.text(value, "indexType").upper(),
            "name": json_fields.maybe(value, "name", str),
            "fieldNames": json_fields.paths(value, "fieldNames"),
            "properties": codec.convert(value.get("properties", {}), Strings, '"properties"'),
        }
    )


def fields_named(value: Any) -> Iterator[list[str]]:
    """The field paths inside any part of a layout, as the lists themselves, so that a rename can change them."""
    if isinstance(value, list):
        for item in value:
            yield from fields_named(item)
    elif isinstance(value, dict):
        yield from value.get("fieldNames") or ([value["fieldName"]] if "fieldName" in value else ())
        yield from fields_named([value.get(name) for name in ("funcArgs", "sortTerm")])
