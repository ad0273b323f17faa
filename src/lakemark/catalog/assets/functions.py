"""Functions, in any type of system. A function and a table can share a name."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated

from msgspec import Struct

from lakemark.catalog.assets import lifecycle
from lakemark.catalog.assets.lifecycle import Alteration, NewObject
from lakemark.catalog.assets.places import Place
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import bodies, codec, json_fields
from lakemark.model.bodies import Body, OptionalExpression, Text, Type, one_of, read_with
from lakemark.model.codec import Json
from lakemark.model.data_types import DataType, read_type
from lakemark.model.errors import Invalid
from lakemark.model.placement import PLACEMENT
from lakemark.model.records import Node, Stored

FUNCTION, DEFINITIONS = "function", "functionDefinitions"
Runtime = Annotated[str, one_of("SPARK", "TRINO")]


class Parameter(Body):
    """Also a column of the result."""

    name: Text
    data_type: Type
    comment: str | None = None
    default_value: OptionalExpression = None

    def as_json(self) -> Json:
        typed = {"name": self.name, "dataType": self.data_type}
        return json_fields.compact({**typed, "comment": self.comment, "defaultValue": self.default_value})


class Implementation(Body):
    language: Annotated[str, one_of("SQL", "JAVA", "PYTHON")]
    runtime: Runtime
    # Each language needs one of these three.
    sql: str = ""
    class_name: str = ""
    handler: str = ""
    code_block: str | None = None
    resources: Mapping[str, list[str] | None] | None = None
    properties: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        name, source = self._source()
        json_fields.not_blank(source, name)

    def as_json(self) -> Json:
        name, source = self._source()
        return json_fields.compact(
            {
                "language": self.language,
                "runtime": self.runtime,
                name: source,
                "codeBlock": self.code_block,
                "resources": self.resources and json_fields.compact(dict(self.resources)),
                "properties": self.properties,
            }
        )

    def _source(self) -> tuple[str, str]:
        sources = {
            "SQL": ("sql", self.sql),
            "JAVA": ("className", self.class_name),
            "PYTHON": ("handler", self.handler),
        }
        return sources[self.language]


class Definition(Body):
    parameters: Sequence[Parameter] = ()
    return_type: Annotated[DataType | None, read_with(read_type)] = None
    return_columns: Sequence[Parameter] = ()
    impls: Sequence[Implementation] = ()

    def implementation_for(self, runtime: str) -> Implementation:
        if found := next((impl for impl in self.impls if impl.runtime == runtime), None):
            return found
        raise Invalid(f"the definition has no implementation for {runtime}")

    def as_json(self) -> Json:
        return json_fields.compact(
            {
                "parameters": [one.as_json() for one in self.parameters],
                "returnType": self.return_type,
                "returnColumns": [one.as_json() for one in self.return_columns] or None,
                "impls": [one.as_json() for one in self.impls],
            }
        )


class Function(Struct):
    type: str
    deterministic: bool
    definitions: list[Definition]

    def definition_for(self, parameters: Sequence[Parameter]) -> Definition:
        wanted = _signature(parameters)
        if found := next((one for one in self.definitions if _signature(one.parameters) == wanted), None):
            return found
        raise Invalid("the function has no definition with those parameters")

    def as_json(self) -> Json:
        definitions = [one.as_json() for one in self.definitions]
        return {"functionType": self.type, "deterministic": self.deterministic, "definitions": definitions}


def named(snapshot: Snapshot, place: Place, name: str) -> Node | None:
    return next(filter(None, (snapshot.attached(parent, FUNCTION, name) for parent in place.parents)), None)


def function_of(stored: Stored) -> Function:
    value = stored.value(DEFINITIONS)
    definitions = json_fields.each_readable(partial(bodies.parse, shape=Definition), value.get("definitions"))
    return Function(value.get("functionType", "scalar"), value.get("deterministic", False), definitions)


@operation
def create(edit: Editor, place: Place, new: NewObject, function: Function) -> None:
    place.check_name(FUNCTION, new.name)
    _check(function)
    if named(edit, place, new.name):
        raise lifecycle.name_taken(new.name)
    urn = edit.new_urn(new.name, partial(place.urn_of, FUNCTION))
    lifecycle.declare(edit, urn, new)
    edit.update(urn, PLACEMENT, parent=place.parent.urn)
    edit.put(urn, DEFINITIONS, function.as_json())


@operation
def alter(edit: Editor, node: Node, wanted: Alteration, function: Function) -> None:
    if wanted.name is not None:
        raise Invalid("a function cannot be renamed")
    _check(function)
    lifecycle.redescribe(edit, node, wanted)
    edit.put(node.urn, DEFINITIONS, function.as_json())


def _signature(parameters: Sequence[Parameter]) -> str:
    return codec.encode([parameter.data_type for parameter in parameters]).decode()


def _check(function: Function) -> None:
    if not function.definitions:
        raise Invalid("a function needs at least one definition")
    json_fields.distinct([_signature(one.parameters) for one in function.definitions], "the list of parameter types")
    is_table = function.type == "table"
    for definition in function.definitions:
        json_fields.distinct([impl.runtime for impl in definition.impls], "in one definition, the runtime")
        if not (definition.return_columns if is_table else definition.return_type):
            result = "returnColumns" if is_table else "returnType"
            raise Invalid(f'each definition of a {function.type} function needs "{result}"')
