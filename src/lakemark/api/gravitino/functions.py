"""Functions. An update names one of a function's definitions by its parameters."""

from collections.abc import Sequence
from typing import Annotated

from lakemark.api.gravitino.kinds import CreateRequest, Kind
from lakemark.api.gravitino.lifecycle import Lifecycle
from lakemark.api.gravitino.scopes import Scope
from lakemark.api.gravitino.updates import Draft, Update, UpdateComment
from lakemark.catalog.assets import functions
from lakemark.catalog.assets.functions import Definition, Function, Implementation, Parameter, Runtime
from lakemark.catalog.assets.lifecycle import Alteration
from lakemark.model.bodies import one_of
from lakemark.model.codec import Json
from lakemark.model.records import Node, Stored


class FunctionRequest(CreateRequest):
    function_type: Annotated[str, one_of("scalar", "aggregate", "table")]
    deterministic: bool = False
    definitions: Sequence[Definition] = ()


class AddDefinition(Update):
    definition: Definition

    def apply(self, draft: Draft[Function]) -> None:
        draft.own.definitions.append(self.definition)


class RemoveDefinition(Update):
    parameters: list[Parameter]

    def apply(self, draft: Draft[Function]) -> None:
        draft.own.definitions.remove(draft.own.definition_for(self.parameters))


class AddImpl(Update):
    parameters: list[Parameter]
    implementation: Implementation

    def apply(self, draft: Draft[Function]) -> None:
        definition = draft.own.definition_for(self.parameters)
        definition.impls = [*definition.impls, self.implementation]


class UpdateImpl(Update):
    parameters: list[Parameter]
    runtime: Runtime
    implementation: Implementation

    def apply(self, draft: Draft[Function]) -> None:
        definition = draft.own.definition_for(self.parameters)
        old = definition.implementation_for(self.runtime)
        definition.impls = [self.implementation if impl is old else impl for impl in definition.impls]


class RemoveImpl(Update):
    parameters: list[Parameter]
    runtime: Runtime

    def apply(self, draft: Draft[Function]) -> None:
        definition = draft.own.definition_for(self.parameters)
        old = definition.implementation_for(self.runtime)
        definition.impls = [impl for impl in definition.impls if impl is not old]


class Functions(Kind[FunctionRequest]):
    word, plural, depth, has_details_listing = "function", "functions", 3, True
    request, aspects = FunctionRequest, (functions.DEFINITIONS,)
    updates = (UpdateComment, AddDefinition, RemoveDefinition, AddImpl, UpdateImpl, RemoveImpl)

    def find(self, scope: Scope, name: str) -> Node | None:
        return functions.named(scope.snapshot, scope.place, name)

    def listing(self, scope: Scope) -> list[tuple[str, Node]]:
        return [(node.name, node) for node in scope.snapshot.children(scope.place.parents, functions.FUNCTION)]

    def own_part(self, scope: Scope, stored: Stored) -> Function:
        return functions.function_of(stored)

    def details(self, scope: Scope, stored: Stored) -> Json:
        return functions.function_of(stored).as_json()

    def create(self, scope: Scope, request: FunctionRequest) -> None:
        function = Function(request.function_type, request.deterministic, list(request.definitions))
        functions.create(scope.transaction, scope.place, request.new_object(), function)

    def alter(self, scope: Scope, node: Node, wanted: Alteration, own: Function) -> None:
        functions.alter(scope.transaction, node, wanted, own)


FUNCTIONS = Lifecycle(Functions())
ROUTES = FUNCTIONS.routes()
