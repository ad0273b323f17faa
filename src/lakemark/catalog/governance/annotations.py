"""What discovery services have found out. Each annotation is an entity, with edges to what it is about."""

import sys
import uuid

import msgspec
from msgspec import Struct

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import urns
from lakemark.model.placement import typed_key
from lakemark.model.records import Node, Stored
from lakemark.store import graph

ANNOTATION, INFO = "odfAnnotation", "odfAnnotationInfo"
# Search fields, as odf.json names them.
KIND_FIELD, TYPE_FIELD = "odfAnnotationKind", "odfAnnotationType"
RUN_FIELD, TARGET_FIELD = "odfAnalysisRun", "odfTargetId"
_ANNOTATES = "Annotates"


class AnnotationTarget(Struct, rename="camel", omit_defaults=True):
    """A reference as its writer gave it, which need not lead anywhere."""

    id: str
    repository_id: str | None = None
    url: str | None = None
    # The entity that the id stood for. It wins over the id, which means nothing in another catalog.
    urn: str | None = None


class Annotation(Struct, rename="camel", omit_defaults=True):
    kind: str
    annotation_type: str
    # The annotated object.
    target: AnnotationTarget
    # The classifying objects, or the related ones after the first.
    others: list[AnnotationTarget] = []
    custom_class: str | None = None
    analysis_run: str | None = None
    name: str | None = None
    description: str | None = None
    summary: str | None = None
    json_properties: str | None = None
    origin_ref: str | None = None
    replica_refs: list[str] | None = None

    @classmethod
    def of(cls, stored: Stored) -> "Annotation":
        return msgspec.convert(stored.value(INFO), cls)

    @property
    def targets(self) -> list[AnnotationTarget]:
        return [self.target, *self.others]


@operation
def annotate(edit: Editor, annotation: Annotation, repository: str) -> Node:
    """`repository` is this catalog's id in references. Node ids only grow, so they give the order of storage."""
    known = edit.by_ids_or_urns({target.id for target in annotation.targets})

    def linked(target: AnnotationTarget) -> AnnotationTarget:
        # Another repository's numbers are not ours, while a URN means the same everywhere.
        if target.repository_id not in (None, repository) and not target.id.startswith("urn:"):
            return target
        if node := known.get(target.id):
            return msgspec.structs.replace(target, id=str(node.id) if node.exists else target.id, urn=node.urn)
        # As with lineage, the edge waits for the entity to be declared.
        return msgspec.structs.replace(target, urn=target.id if typed_key(edit.registry, target.id) else None)

    target, *others = map(linked, annotation.targets)
    urn = urns.make(ANNOTATION, str(uuid.uuid4()))
    edit.put(urn, INFO, msgspec.to_builtins(msgspec.structs.replace(annotation, target=target, others=others)))
    edit.flush()
    return edit.existing(urn)


def annotating(snapshot: Snapshot, target: Node) -> list[int]:
    """The ids of the annotations whose annotated object this is, soft-deleted ones included."""
    query = graph.EdgeQuery(targets=[target.id], relationships=[_ANNOTATES], include_removed=True)
    sources = [edge.source for edge in graph.edges(unfiltered(snapshot), query, sys.maxsize)]
    found = snapshot.by_urns(sources).values()
    return [node.id for node in found if node.kind == ANNOTATION]
