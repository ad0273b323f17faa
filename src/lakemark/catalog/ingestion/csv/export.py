"""A system's live structures, as the rows that would load them."""

from msgspec import Struct, field

from lakemark.catalog.assets.structures import external_ids_of, read_structures, structure_kinds
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.records import Node, State
from lakemark.store import nodes

_AT_ONCE = 200


class ExportedParent(Struct):
    external_id: str
    type: str


class Exported(Struct, kw_only=True):
    external_id: str
    name: str
    group: str
    type: str
    class_: str | None = field(name="class")
    description: str | None
    metadata: Json
    mutable_metadata: Json | None
    parents: list[ExportedParent]


class ExportPage(Struct):
    structures: list[Exported]
    cursor: str | None


def export_page(snapshot: Snapshot, system: Node, after: int) -> ExportPage:
    """Walks the whole catalog's ids, so a page can be empty while there is a cursor."""
    kinds, ids = structure_kinds(snapshot.registry), nodes.ids_after(unfiltered(snapshot), after, _AT_ONCE)
    live = [node for node in snapshot.by_ids(ids).values() if node.state == State.LIVE and node.kind in kinds]
    own = [chain[-1] for chain in snapshot.ancestor_chains(live) if len(chain) > 2 and chain[1].id == system.id]
    columns = [node for node in snapshot.columns_of(own) if node.state == State.LIVE]
    found = [one for one in read_structures(snapshot, own + columns) if one.node.kind != urns.COLUMN or one.row.line]
    found.sort(key=lambda one: (one.node.parent if one.node.kind == urns.COLUMN else one.node.id, one.row.line))
    parents = external_ids_of(snapshot, list({urn for one in found for urn, _ in one.parents}))
    exported = [
        Exported(
            external_id=one.row.external_id,
            name=one.row.name,
            group=one.row.group or system.name,
            type=one.row.type,
            class_=one.row.class_,
            description=one.row.description or None,
            metadata=one.row.metadata,
            mutable_metadata=one.row.mutable,
            parents=[ExportedParent(parents[urn], relation) for urn, relation in one.parents if urn in parents],
        )
        for one in found
    ]
    return ExportPage(exported, str(ids[-1]) if len(ids) == _AT_ONCE else None)
