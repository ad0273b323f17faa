"""Making an entity the latest version of a set, and taking it out again."""

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model.errors import Conflict, Invalid, clip
from lakemark.model.records import Node
from lakemark.model.version_sets import GENERATED, VERSION, VERSION_OF, VERSION_SET, scheme_of, sort_id_after
from lakemark.store import aspects, graph, nodes


@operation
def link(
    edit: Editor, node: Node, version_set: str, label: str, comment: str | None, created: dict[str, object] | None
) -> None:
    """Linking it to the same set again changes nothing. `created` is the stamp of the version in its source."""
    if old := edit.current(node.urn, VERSION):
        if old[VERSION_SET] != version_set:
            raise Conflict(f"{clip(node.urn)} is a version in another set; unlink it first")
        return
    db = unfiltered(edit)
    # Hidden versions count, as no two may have one sort id.
    pairs = graph.stated_in(db, [VERSION], VERSION_OF, [one.id for one in nodes.by_urns(db, [version_set]).values()])
    held = aspects.of_nodes(db, [id_ for _, id_ in pairs], [VERSION])
    last = max((own[VERSION].change.decoded() for own in held.values()), key=lambda one: one["sortId"], default=None)
    edit.update(
        node.urn,
        VERSION,
        versionSet=version_set,
        version={"versionTag": label},
        comment=comment,
        sortId=sort_id_after(last["sortId"] if last else None),
        versioningScheme=scheme_of(last) if last else GENERATED,
        sourceCreatedTimestamp=created,
        metadataCreatedTimestamp=edit.stamp,
    )


@operation
def unlink(edit: Editor, node: Node, version_set: str) -> None:
    if edit.current(node.urn, VERSION).get(VERSION_SET, version_set) != version_set:
        raise Invalid(f"{clip(node.urn)} is a version in another set")
    edit.put(node.urn, VERSION, None)
