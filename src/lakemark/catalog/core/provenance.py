"""Where a value came from, and going back to what the sources say."""

from collections.abc import Collection

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import codec
from lakemark.model.facts import FactPath
from lakemark.model.records import Node
from lakemark.model.statements import Statements
from lakemark.model.writes import Op, Proposal
from lakemark.store import statements


def statements_of(snapshot: Snapshot, node: Node, names: Collection[str] | None = None) -> dict[str, Statements]:
    """All or the named aspects. Unfiltered: the caller must leave out hidden columns and hidden references."""
    db, entity = unfiltered(snapshot), snapshot.registry.entities[node.kind]
    return {
        name: statements.opened(db, node.id, entity.aspects[name], found)
        for (_, name), found in statements.with_single_ones(db, [node.id]).items()
        if name in entity.aspects and name != entity.key.name and (names is None or name in names)
    }


@operation
def revert(edit: Editor, urn: str, aspect: str, path: FactPath) -> None:
    """Forget what people did to the facts under a path, so that the sources' count again."""
    edit.apply([Proposal(urn, aspect, codec.encode(path), Op.REVERT)])
