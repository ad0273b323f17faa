"""Policies, and the objects that they are attached to."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from lakemark.api.call import Call
from lakemark.api.gravitino.kinds import CreateRequest
from lakemark.api.gravitino.labels import AssociateRequest, Carried, Label
from lakemark.api.gravitino.lifecycle import Lifecycle, require
from lakemark.api.gravitino.objects import IN_CATALOGS, object_type
from lakemark.api.gravitino.routing import body_of, editing, on
from lakemark.api.gravitino.scopes import Scope
from lakemark.api.gravitino.updates import Draft, Rename, Update, UpdateComment
from lakemark.catalog.assets.lifecycle import Alteration
from lakemark.catalog.governance import policies
from lakemark.catalog.governance.policies import Policy
from lakemark.model import bodies, json_fields
from lakemark.model.bodies import Body, each_read_with, one_of
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid
from lakemark.model.records import EdgeKind, Node, Stored


class PolicyRequest(CreateRequest):
    policy_type: Annotated[str, one_of("custom", "system_iceberg_compaction")]
    content: Json
    enabled: bool = True


class CustomContent(Body, kw_only=True):
    custom_rules: Mapping[str, Any] = {}
    supported_object_types: Annotated[list[str], each_read_with(object_type)]
    properties: Mapping[str, str] = {}


class EnableRequest(Body):
    enable: bool


class PolicyAssociateRequest(AssociateRequest):
    add: list[str] | None = msgspec.field(default=None, name="policiesToAdd")
    remove: list[str] | None = msgspec.field(default=None, name="policiesToRemove")


def _content(policy_type: str, given: Json) -> Json:
    if policy_type != "custom":
        return json_fields.compact(given)
    content = bodies.parse(given, CustomContent, "the content")
    if not content.supported_object_types:
        raise Invalid('"supportedObjectTypes" must not be empty')
    content.supported_object_types = list(dict.fromkeys(content.supported_object_types))
    return dict(msgspec.to_builtins(content))


class UpdateContent(Update):
    policy_type: str
    new_content: Json

    def apply(self, draft: Draft[Policy]) -> None:
        policy_type = json_fields.one_of(self.policy_type, "policyType", (draft.own.policy_type,))
        draft.own.content = _content(policy_type, self.new_content)


class Policies(Label[PolicyRequest]):
    word, plural, edge_kind = "policy", "policies", EdgeKind.PLAIN
    object_types = tuple(name for name in IN_CATALOGS if name not in ("column", "function"))
    request, associate_request = PolicyRequest, PolicyAssociateRequest
    aspects, updates = (policies.DEFINITION,), (Rename, UpdateComment, UpdateContent)

    def find(self, scope: Scope, name: str) -> Node | None:
        return policies.named(scope.snapshot, scope.parent, name)

    def listing(self, scope: Scope) -> list[tuple[str, Node]]:
        return [(node.name, node) for node in scope.snapshot.children([scope.parent], policies.POLICY)]

    def own_part(self, scope: Scope, stored: Stored) -> Policy:
        return policies.policy_of(stored)

    def details(self, scope: Scope, stored: Stored) -> Json:
        return {"properties": None, **msgspec.to_builtins(policies.policy_of(stored))}

    def create(self, scope: Scope, request: PolicyRequest) -> None:
        policy = Policy(request.policy_type, request.enabled, _content(request.policy_type, request.content))
        policies.create(scope.transaction, scope.parent, request.new_object(), policy)

    def alter(self, scope: Scope, node: Node, wanted: Alteration, own: Policy) -> None:
        policies.alter(scope.transaction, scope.parent, node, wanted, own)

    def drop(self, scope: Scope, node: Node) -> None:
        policies.delete(scope.transaction, node)

    def by_level(self, scope: Scope, chain: list[Node]) -> list[Carried]:
        return policies.in_force(scope.snapshot, chain)

    def attach(self, scope: Scope, node: Node, add: list[Node], remove: list[Node]) -> None:
        policies.attach(scope.transaction, node, add, remove)


_KIND = Policies()
POLICIES = Lifecycle(_KIND)


@on("PATCH", POLICIES.item)
async def enable(call: Call) -> Json:
    enabled, name = (await body_of(call, EnableRequest)).enable, call.segment("policy")
    await editing(call, 1, lambda scope: policies.set_enabled(scope.transaction, require(_KIND, scope, name), enabled))
    return {}


@on("GET", POLICIES.item + "/objects")
async def objects(call: Call) -> Json:
    return await _KIND.objects(call, call.segment("policy"))


ROUTES = [*POLICIES.routes(), enable, objects, *_KIND.object_routes()]
