"""Stored ids outlast merges and renames, and an entity can become a twin after somebody began to watch it."""

from collections.abc import Collection

from lakemark.model.records import Node, State
from lakemark.store import nodes, twins
from lakemark.store.database import Connection


def meant_today(db: Connection, ids: Collection[int]) -> dict[int, Node]:
    """By id, the node itself, or what it is now an alias or a twin of."""
    found = nodes.by_ids(db, ids)
    while aliases := {id_: node.parent or 0 for id_, node in found.items() if node.state == State.ALIAS}:
        targets = nodes.by_ids(db, set(aliases.values()))
        found |= {id_: targets[target] for id_, target in aliases.items()}
    wholes = twins.wholes(db, found.values())
    return {id_: wholes.get(node.id, node) for id_, node in found.items()}


def standing_for(db: Connection, ids: Collection[int]) -> dict[int, int]:
    """The reverse: each of the nodes, its twins and their aliases, with the id of that node."""
    found = {id_: id_ for id_ in ids}
    for twin in twins.below(db, ids):
        found[twin.id] = found[twin.parent or 0]
    return found | {alias.id: found[alias.parent or 0] for alias in nodes.aliases_of(db, found)}
