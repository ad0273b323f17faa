"""Policies. They are stored, attached and inherited; enforcing one is up to whoever reads it."""

from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec import Struct

from lakemark.catalog.assets import lifecycle
from lakemark.catalog.assets.lifecycle import Alteration, NewObject
from lakemark.catalog.core import deletion
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.minting import scoped
from lakemark.model.names import check_name
from lakemark.model.placement import PLACEMENT
from lakemark.model.records import Node, Stored

POLICY, DEFINITION, _ATTACHED = "policy", "policyDefinition", "policies"


class Policy(Struct, rename="camel"):
    policy_type: str
    enabled: bool
    content: Json


def named(snapshot: Snapshot, metalake: Node, name: str) -> Node | None:
    return snapshot.attached(metalake, POLICY, name)


def policy_of(stored: Stored) -> Policy:
    value = stored.value(DEFINITION)
    return Policy(value.get("policyType", "custom"), value.get("enabled", True), value.get("content", {}))


def in_force(snapshot: Snapshot, chain: Sequence[Node]) -> list[tuple[Node, bool]]:
    """Those of a chain's last node, nearest first, once for each level. Each comes with whether it is inherited."""
    return [
        (policy, level > 0)
        for level, holder in enumerate(snapshot.load(chain[::-1], [_ATTACHED]))
        for urn in holder.value(_ATTACHED).get("policies", ())
        if (policy := snapshot.node(urn)) and policy.exists and policy.kind == POLICY
    ]


@operation
def create(edit: Editor, metalake: Node, new: NewObject, policy: Policy) -> None:
    _check_new_name(edit, metalake, new.name)
    urn = edit.new_urn(new.name, partial(_urn_of, metalake))
    lifecycle.declare(edit, urn, new)
    edit.update(urn, PLACEMENT, parent=metalake.urn)
    edit.put(urn, DEFINITION, msgspec.to_builtins(policy))


@operation
def alter(edit: Editor, metalake: Node, node: Node, wanted: Alteration, policy: Policy) -> None:
    if wanted.name is not None:
        _check_new_name(edit, metalake, wanted.name)
        edit.rename(node, wanted.name, _urn_of(metalake, wanted.name))
    lifecycle.redescribe(edit, node, wanted)
    edit.put(node.urn, DEFINITION, msgspec.to_builtins(policy))


@operation
def set_enabled(edit: Editor, policy: Node, enabled: bool) -> None:
    edit.update(policy.urn, DEFINITION, enabled=enabled)


@operation
def delete(edit: Editor, policy: Node) -> None:
    """It is taken off everything too."""
    deletion.delete_everywhere(edit, policy)


@operation
def attach(edit: Editor, node: Node, add: Sequence[Node], remove: Sequence[Node]) -> None:
    unwanted = {policy.urn for policy in remove}
    kept = [urn for urn in edit.current(node.urn, _ATTACHED).get("policies", ()) if urn not in unwanted]
    edit.update(node.urn, _ATTACHED, policies=kept + [policy.urn for policy in add] or None)


def _urn_of(metalake: Node, name: str) -> str:
    return urns.make(POLICY, scoped(metalake.urn, name))


def _check_new_name(snapshot: Snapshot, metalake: Node, name: str) -> None:
    check_name(name)
    if named(snapshot, metalake, name):
        raise lifecycle.name_taken(name)
