"""Deleting: softly, for good, and from the aspects of other entities."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from lakemark.catalog.access.effect_guard import refuse_rule_change
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import urns, writes
from lakemark.model.columns import SCHEMA
from lakemark.model.links import without_reference
from lakemark.model.records import Node
from lakemark.model.writes import Op, Proposal
from lakemark.store import graph, nodes, points, roles

_STATUS = "status"


class Deleted(Struct):
    aspects: int = 0
    points: int = 0


class Referrer(Struct):
    """An aspect that names an entity."""

    urn: str
    aspect: str
    relationship: str


@operation
def soft_delete(edit: Editor, doomed: Sequence[Node]) -> None:
    """They leave lists and search, and keep all that is said about them.

    A column is dropped from its table's schema, unless the table goes too.
    """
    columns: dict[int, set[str]] = defaultdict(set)
    for node in doomed:
        if node.kind == urns.COLUMN:
            columns[node.parent or 0].add(node.urn)
        else:
            set_removed(edit, node.urn, True)
    for table in nodes.by_ids(unfiltered(edit), columns.keys() - {node.id for node in doomed}).values():
        if fields := edit.current(table.urn, SCHEMA).get("fields"):
            kept = [field for field in fields if urns.column(table.urn, field["fieldPath"]) not in columns[table.id]]
            edit.update(table.urn, SCHEMA, fields=kept)


def set_removed(edit: Editor, urn: str, removed: bool) -> None:
    """Soft-delete or restore one entity, if its type can be. The rest of its `status` stays."""
    if removed != is_removed(edit, urn) and _STATUS in edit.registry.entity_of(urn).aspects:
        edit.update(urn, _STATUS, removed=removed)


def is_removed(edit: Editor, urn: str) -> bool:
    return bool(edit.current(urn, _STATUS).get("removed"))


@operation
def delete_subtree(edit: Editor, node: Node) -> None:
    """Hard-delete an entity and all below it. Their history stays in the log."""
    edit.hard_delete(node)


@operation
def delete_entity(edit: Editor, urn: str) -> Deleted:
    """Hard-delete an entity with its columns, and leave its children. Says how much it had."""
    node, counts = edit.by_urns([urn]).get(urn), Deleted()
    if node is not None:
        counts = Deleted(len(edit.load([node], None)[0].aspects), points.count(unfiltered(edit), node.id))
    edit.apply([writes.delete(urn)])
    return counts


@operation
def delete_everywhere(edit: Editor, node: Node) -> None:
    """Hard-delete something that is attached to others, such as a tag, and take it off them by any of its URNs.

    Sources that still send it do not bring it back.
    """
    db = unfiltered(edit)
    # The guard would refuse it too, but at the first holder, and so with less to say.
    if edit.caller.limited and (rules := roles.tag_rules(db, [node.id])):
        refuse_rule_change(
            edit.authorizer, f'deleting the tag "{node.name}" changes what is covered by {rules[node.id]}'
        )
    for urn in (node.urn, *(alias.urn for alias in nodes.aliases_of(db, [node.id]))):
        edit.flush()
        remove_references(edit, urn, [Referrer(*row) for row in graph.referrers(db, node.id)])
    edit.apply([Proposal(node.urn, None, op=Op.BURY)])
    edit.hard_delete(node)


def referrers(snapshot: Snapshot, urn: str) -> list[Referrer]:
    snapshot.registry.entity_of(urn)
    if (node := snapshot.by_urns([urn]).get(urn)) is None:
        return []
    found = [Referrer(*row) for row in graph.referrers(unfiltered(snapshot), node.id)]
    hidden = snapshot.authorizer.hidden_urns({one.urn for one in found})
    return [one for one in found if one.urn not in hidden]


@operation
def remove_references(edit: Editor, urn: str, found: Sequence[Referrer]) -> None:
    holders = nodes.by_urns(unfiltered(edit), {one.urn for one in found})
    edit.preload(holders.values())
    for one in found:
        entity, value = edit.registry.entities.get(holders[one.urn].kind), edit.current(one.urn, one.aspect)
        # A key names its parent for good.
        if entity and value and one.aspect in entity.aspects and one.aspect != entity.key.name:
            edit.put(one.urn, one.aspect, without_reference(entity.aspects[one.aspect], value, urn))
