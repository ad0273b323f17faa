"""Grants as Gravitino writes them: securable objects, each with its privileges."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from lakemark.api.gravitino.errors import Illegal, NoSuch
from lakemark.api.gravitino.objects import Located, objects_by_id
from lakemark.api.gravitino.owners import locate_securable
from lakemark.api.gravitino.policies import POLICIES
from lakemark.api.gravitino.scopes import Scope
from lakemark.api.gravitino.tags import TAGS
from lakemark.catalog.access.roles import Grant
from lakemark.model.access import GRAVITINO_PRIVILEGES
from lakemark.model.bodies import Body, Text, at_most, one_of
from lakemark.model.codec import Json
from lakemark.model.errors import clip

_OLDER_NAMES = {"create_model": "register_model", "create_model_version": "link_model_version"}
# By type, the nearest names for Lakemark's own "read" and "write". What holds tables takes a table's.
_TABLE = {"read": "select_table", "write": "modify_table"}
_NEAREST = {
    **dict.fromkeys(("metalake", "catalog", "schema", "table", "column"), _TABLE),
    "view": {"read": "select_view", "write": "modify_table"},
    "fileset": {"read": "read_fileset", "write": "write_fileset"},
    "topic": {"read": "consume_topic", "write": "produce_topic"},
    "model": {"read": "use_model", "write": "link_model_version"},
    "function": {"read": "execute_function", "write": "modify_function"},
    "tag": {"write": "apply_tag"},
    "policy": {"write": "apply_policy"},
}
_CONTENTS = {name for type_, names in _NEAREST.items() if type_ not in ("tag", "policy") for name in names.values()}
_CREATING = "create_table create_view create_fileset create_topic register_model register_function"
_ON_SCHEMAS = {*_CONTENTS, *_CREATING.split(), "use_schema"}
_FITTING = {
    **{type_: set(names.values()) for type_, names in _NEAREST.items()},
    "metalake": set(GRAVITINO_PRIVILEGES),
    "catalog": {*_ON_SCHEMAS, "use_catalog", "create_schema"},
    "schema": {*_ON_SCHEMAS, "create_schema"},
}


class Privilege(Body, forbid_unknown_fields=True):
    name: Text
    condition: Annotated[str, one_of("allow", "deny")]


Privileges = Annotated[Sequence[Privilege], at_most()]


class SecurableObject(Body, forbid_unknown_fields=True):
    full_name: Text
    type: Text
    privileges: Privileges = ()


class Shown(NamedTuple):
    stored: Grant
    # The same under Gravitino's name for its privilege.
    named: Grant
    object: Json


def shown(scope: Scope, grants: Sequence[Grant]) -> list[Shown]:
    """Gravitino has no words for tag rules, for some privileges and for some objects, and those are left out."""
    grants = [grant for grant in grants if not grant.by_tag]
    nodes = {grant.on.id: grant.on for grant in grants}
    objects = objects_by_id(scope, list(nodes.values()))
    objects[scope.parent.id] = {"fullName": scope.names[0], "type": "metalake"}
    for label in (TAGS.kind, POLICIES.kind):
        for node in nodes.values():
            if node.kind == label.word and (found := label.find(scope, node.name)) and found.id == node.id:
                objects[node.id] = {"fullName": node.name, "type": label.word}
    result = []
    for grant in (grant for grant in grants if grant.on.id in objects):
        names = {**_OLDER_NAMES, **_NEAREST[objects[grant.on.id]["type"]], "manage": "manage_grants"}
        if (name := names.get(grant.privilege, grant.privilege)) in GRAVITINO_PRIVILEGES:
            result.append(Shown(grant, grant._replace(privilege=name), objects[grant.on.id]))
    return result


def securable_objects(scope: Scope, grants: Sequence[Grant]) -> list[Json]:
    objects: dict[int, Json] = {}
    for _, grant, object_ in shown(scope, grants):
        privileges = objects.setdefault(grant.on.id, {**object_, "privileges": []})["privileges"]
        if (privilege := {"name": grant.privilege, "condition": grant.effect}) not in privileges:
            privileges.append(privilege)
    return list(objects.values())


def grants_on(privileges: Sequence[Privilege], target: Located, fitting: bool = True) -> list[Grant]:
    """Only a revocation may name a privilege that does not fit the object, as the native API can have granted it."""
    grants: dict[tuple[str, str], Grant] = {}
    for privilege in privileges:
        name = privilege.name.lower()
        name = _OLDER_NAMES.get(name, name)
        if name not in GRAVITINO_PRIVILEGES:
            raise Illegal("IllegalPrivilege", f'there is no privilege "{clip(name)}"')
        if fitting and name != "manage_grants" and name not in _FITTING[target.type]:
            raise Illegal("IllegalPrivilege", f"{name} cannot be granted on a {target.type}")
        grant = Grant(target.node, name, "allow" if privilege.condition == "allow" else "deny")
        grants[name, grant.effect] = grant
    if not grants:
        raise Illegal("IllegalArgument", '"privileges" must name at least one')
    return list(grants.values())


def grants_of(scope: Scope, objects: Sequence[SecurableObject]) -> list[Grant]:
    grants = []
    for object_ in objects:
        try:
            target = locate_securable(scope, object_.type, object_.full_name)
        except NoSuch as error:
            raise Illegal("IllegalMetadataObject", str(error)) from None
        grants += grants_on(object_.privileges, target)
    return grants
