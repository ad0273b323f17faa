"""Twins: entities that are part of another, their *whole*. A twin hangs in the tree under its whole.

So it inherits the whole's tags and rules, and its row alone says that it is a twin, today or in the past.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from enum import StrEnum

from lakemark.model import urns
from lakemark.model.column_paths import column_key
from lakemark.model.records import EdgeKind, Node

TWIN_OF = "twinOf"
SIBLINGS = "siblings"
DBT_PLATFORM = "urn:li:dataPlatform:dbt"
# Begins the relationship of an edge's copy, whose ends are the wholes of the ends that were stated.
COPY = "~"


class Role(StrEnum):
    DBT = "dbt"  # what DataHub's dbt connector sends beside a warehouse table
    PARTITION = "partition"
    DATABASE = "database"  # the container of a database whose schemas a system holds

    @property
    def segment(self) -> str:
        """The colon keeps it out of its siblings' name space, so several twins can have it."""
        return f"twin:{self}"


SEGMENTS: dict[str | None, Role] = {role.segment: role for role in Role}
# What a lineage edge is stored as when one of its ends is a twin's. Its copy takes its place.
SET_APART = {
    EdgeKind.FROM_TARGET: EdgeKind.FROM_TWIN,
    EdgeKind.TO_TARGET: EdgeKind.TO_TWIN,
    EdgeKind.INDIRECT: EdgeKind.INDIRECT_TWIN,
}
AS_STATED = {apart: stated for stated, apart in SET_APART.items()}


def role_of(node: Node) -> Role | None:
    return SEGMENTS.get(node.segment)


def is_twin(node: Node) -> bool:
    return node.segment in SEGMENTS


def is_dbt(urn: str) -> bool:
    return urn.startswith(f"urn:li:dataset:({DBT_PLATFORM},")


def chain_of(known: Mapping[int, Node], node: Node) -> list[Node]:
    """The node, or for a column its table, and then each whole that this is part of. `known` has the ancestors."""
    chain = [known.get(node.parent or 0, node) if node.kind == urns.COLUMN else node]
    # The length check ends a cycle, which a revision in the middle of a commit can show.
    while is_twin(chain[-1]) and (whole := known.get(chain[-1].parent or 0)) and len(chain) <= len(known):
        chain.append(whole)
    return chain


def whole_urns(
    known: Mapping[int, Node], found: Iterable[Node], columns_of: Callable[[Collection[Node]], Iterable[Node]]
) -> dict[int, str]:
    """By id, what the twins and the twins' columns among some nodes stand for. The URN can be an alias, or unused."""
    parts = [(node, chain[-1]) for node in found if len(chain := chain_of(known, node)) > 1]
    tables = {whole.id: whole for node, whole in parts if node.kind == urns.COLUMN}
    listed = {column.urn: column for column in (columns_of(tables.values()) if tables else ()) if column.segment}
    by_key = {(listed[urn].parent, column_key(listed[urn].name)): urn for urn in sorted(listed)}

    def meant(node: Node, whole: Node) -> str:
        if (column := urns.split_column(node.urn)) is None:
            return whole.urn
        same = urns.column(whole.urn, column[1])
        return same if same in listed else by_key.get((whole.id, column_key(column[1])), same)

    return {node.id: meant(node, whole) for node, whole in parts}


def is_copied(kind: EdgeKind, relationship: str, source_chain: list[Node]) -> bool:
    """Whether an edge with a twin at one end holds for the whole too. Owning a partition is not owning its table."""
    if relationship == "OwnedBy":
        return len(source_chain) == 2 and role_of(source_chain[0]) is not Role.PARTITION
    return kind in (*SET_APART, EdgeKind.TAG, EdgeKind.BLOCK)
