"""Policies. They are stored, attached and inherited; enforcing one is up to whoever reads it."""

from lakemark.api.call import Call
from lakemark.api.gravitino import fields
from lakemark.api.gravitino.kinds import COMMENT, RENAME
from lakemark.api.gravitino.labels import Carried, Label
from lakemark.api.gravitino.lifecycle import Lifecycle, require
from lakemark.api.gravitino.objects import IN_CATALOGS, object_type
from lakemark.api.gravitino.routing import body_of, editing, on
from lakemark.api.gravitino.scopes import Scope
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid
from lakemark.model.records import EdgeKind, Node, Stored

_DEFINITION, _ATTACHED = "policyDefinition", "policies"
_TYPES = ("custom", "system_iceberg_compaction")


def _read_content(policy_type: str, given: object) -> Json:
    content = fields.record(given, "the content")
    if policy_type != "custom":
        return content
    types = [object_type(name) for name in fields.need(content, "supportedObjectTypes", list[str])]
    if not types:
        raise Invalid('"supportedObjectTypes" must not be empty')
    return {
        "customRules": fields.maybe(content, "customRules", Json) or {},
        "supportedObjectTypes": list(dict.fromkeys(types)),
        "properties": fields.maybe(content, "properties", fields.Strings) or {},
    }


def _update_content(policy: Json, change: Json) -> None:
    policy_type = fields.choice(change, "policyType", (policy["policyType"],))
    policy["content"] = _read_content(policy_type, fields.need(change, "newContent", object))


class Policies(Label):
    word, plural, role = "policy", "policies", EdgeKind.PLAIN
    object_types = tuple(name for name in IN_CATALOGS if name not in ("column", "function"))
    create_fields, aspects = "policyType enabled content", (_DEFINITION,)
    changes = {**RENAME, **COMMENT, "updateContent": _update_content}

    def find(self, scope: Scope, name: str) -> Node | None:
        return scope.view.attached(scope.parent, self.word, name)

    def listing(self, scope: Scope) -> list[tuple[str, Node]]:
        return [(node.name, node) for node in scope.view.children([scope.parent], self.word)]

    def read(self, scope: Scope, body: Json, document: Json) -> None:
        policy_type = fields.choice(body, "policyType", _TYPES)
        content = _read_content(policy_type, fields.need(body, "content", object))
        document.update(policyType=policy_type, enabled=fields.flag(body, "enabled", True), content=content)

    def details(self, scope: Scope, stored: Stored, document: Json) -> None:
        document.update(stored.value(_DEFINITION))

    def shown(self, document: Json) -> Json:
        return super().shown({**document, "properties": None})

    def write(self, scope: Scope, urn: str, old: Json | None, new: Json) -> None:
        scope.edit.put(urn, _DEFINITION, {name: new[name] for name in ("policyType", "enabled", "content")})

    def by_level(self, scope: Scope, chain: list[Node]) -> list[Carried]:
        return [
            (policy, level > 0)
            for level, holder in enumerate(scope.view.load(chain[::-1], [_ATTACHED]))
            for urn in holder.value(_ATTACHED).get("policies", ())
            if (policy := scope.view.node(urn)) and policy.exists and policy.kind == self.word
        ]

    def attach(self, scope: Scope, node: Node, add: list[Node], remove: list[Node]) -> None:
        unwanted = {policy.urn for policy in remove}
        kept = [urn for urn in scope.edit.current(node.urn, _ATTACHED).get("policies", ()) if urn not in unwanted]
        scope.edit.update(node.urn, _ATTACHED, policies=kept + [policy.urn for policy in add] or None)


_KIND = Policies()
POLICIES = Lifecycle(_KIND)


@on("PATCH", POLICIES.item)
async def enable(call: Call) -> Json:
    enabled, name = fields.need(await body_of(call), "enable", bool), call.segment("policy")
    await editing(
        call, 1, lambda scope: scope.edit.update(require(_KIND, scope, name).urn, _DEFINITION, enabled=enabled)
    )
    return {}


@on("GET", POLICIES.item + "/objects")
async def objects(call: Call) -> Json:
    return await _KIND.objects(call, call.segment("policy"))


ROUTES = [*POLICIES.routes(), enable, objects, *_KIND.object_routes()]
