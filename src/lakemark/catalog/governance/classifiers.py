"""Classifiers give a system's structures classes. They are applied when reading, so they are never out of date."""

from functools import lru_cache
from typing import Annotated, Any

import re2
from msgspec import Meta, Struct, field, to_builtins

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model.codec import Json
from lakemark.model.errors import AlreadyExists, Invalid, NotFound, clip
from lakemark.model.records import Node
from lakemark.model.structures import StructureRow

CLASSIFIERS = "classifiers"
_FACTS = ("name", "type", "class", "group", "description", "external_id")
_QUIET = re2.Options()
_QUIET.log_errors = False


@lru_cache(maxsize=1000)
def _compiled(pattern: str) -> Any:
    """RE2 takes time in proportion to the text, whatever a user's pattern. None for one that it refuses."""
    try:
        return re2.compile(pattern, _QUIET)
    except re2.error:
        return None


class Test(Struct, omit_defaults=True, kw_only=True):
    path: list[str]
    values: list[str] | None = None
    regex: Annotated[str, Meta(max_length=1000)] | None = None

    def check(self) -> None:
        if not (self.path[:1] == ["metadata"] and self.path[1:]) and (
            len(self.path) != 1 or self.path[0] not in _FACTS
        ):
            raise Invalid(f'a path is one of {", ".join(_FACTS)}, or "metadata" and its keys')
        if (not self.values) == (self.regex is None):
            raise Invalid("give either values or regex")
        if self.regex and _compiled(self.regex) is None:
            raise Invalid(f'"{clip(self.regex)}" is not a regular expression that RE2 accepts')


class Rule(Test, kw_only=True):
    class_: str = field(name="class")
    priority: int = 0


class Classifier(Struct):
    name: Annotated[str, Meta(min_length=1)]
    filters: Annotated[list[Test], Meta(max_length=100)] = []
    rules: Annotated[list[Rule], Meta(max_length=1000)] = []


def of_system(snapshot: Snapshot, system: Node) -> list[Json]:
    found: list[Json] = snapshot.load_one(system, CLASSIFIERS).value(CLASSIFIERS).get("classifiers", [])
    return found


@operation
def add(edit: Editor, system: Node, classifier: Classifier) -> Json:
    for test in (*classifier.filters, *classifier.rules):
        test.check()
    stored = {"classifiers": [], "lastId": 0, **edit.current(system.urn, CLASSIFIERS)}
    if any(one["name"] == classifier.name for one in stored["classifiers"]):
        raise AlreadyExists(f'the system has a classifier "{clip(classifier.name)}"')
    made: Json = {"id": stored["lastId"] + 1, "system_id": system.id, **to_builtins(classifier)}
    edit.put(system.urn, CLASSIFIERS, {"classifiers": [*stored["classifiers"], made], "lastId": made["id"]})
    return made


@operation
def remove(edit: Editor, system: Node, id_: int) -> None:
    stored = edit.current(system.urn, CLASSIFIERS).get("classifiers", [])
    if all(one["id"] != id_ for one in stored):
        raise NotFound(f"the system has no classifier {id_}")
    edit.update(system.urn, CLASSIFIERS, classifiers=[one for one in stored if one["id"] != id_])


def classes_of(classifiers: list[Json], row: StructureRow) -> dict[str, str] | None:
    if not classifiers:
        return None
    facts = {**{name: getattr(row, name, row.class_) for name in _FACTS}, "metadata": row.metadata}

    def holds(test: Json) -> bool:
        value: Any = facts
        for step in test["path"]:
            value = value.get(step) if isinstance(value, dict) else None
        if not isinstance(value, str):
            return False
        if test.get("values") or "regex" not in test:
            return value in test.get("values", ())
        # A classifier that was written as a plain aspect has not been checked.
        pattern = _compiled(test["regex"])
        return pattern is not None and bool(pattern.search(value))

    classes = {}
    for classifier in classifiers:
        if all(map(holds, classifier["filters"])) and (rules := list(filter(holds, classifier["rules"]))):
            classes[classifier["name"]] = max(rules, key=lambda rule: rule.get("priority", 0))["class"]
    return classes or None
