"""ODF's classes, and which of them a node of the tree is."""

from collections.abc import Sequence

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance.annotations import ANNOTATION, INFO, Annotation
from lakemark.model import urns
from lakemark.model.minting import SETTINGS
from lakemark.model.placement import platform_of, typed_key
from lakemark.model.records import Node, State, Stored

PACKAGE = "org.apache.atlas.odf.core.metadata.models."
# ODF's documentation has the first, and its Java client the second.
_PACKAGES = (PACKAGE, "org.apache.atlas.odf.api.metadata.models.")

DATABASE, CONNECTION, SCHEMA, FOLDER = "Database", "JDBCConnection", "Schema", "DataFileFolder"
TABLE, FILE, COLUMN, TERM = "Table", "DataFile", "Column", "BusinessTerm"
PROFILING, CLASSIFICATION, RELATIONSHIP = ANNOTATIONS = (
    "ProfilingAnnotation",
    "ClassificationAnnotation",
    "RelationshipAnnotation",
)
SYSTEMS = ("dataPlatform", "dataPlatformInstance")
# The entity types behind each class that has objects.
KINDS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys((DATABASE, CONNECTION), SYSTEMS),
    **dict.fromkeys((SCHEMA, FOLDER), ("container",)),
    **dict.fromkeys((TABLE, FILE), ("dataset",)),
    COLUMN: (urns.COLUMN,),
    TERM: ("glossaryTerm",),
    **dict.fromkeys(ANNOTATIONS, (ANNOTATION,)),
}
# Every class of the model, with those of the above that are it or extend it.
SUBCLASSES: dict[str, tuple[str, ...]] = {
    **{name: (name,) for name in KINDS},
    "MetaDataObject": tuple(KINDS),
    "DataStore": (DATABASE,),
    "Connection": (CONNECTION,),
    "DataSet": (TABLE, FILE),
    "RelationalDataSet": (TABLE, FILE),
    "Document": (),
    "Annotation": ANNOTATIONS,
}
# What `class_of` reads.
TELLING_ASPECTS = ("subTypes", SETTINGS, INFO)

_FILE_PLATFORMS = frozenset({"file", "s3", "gcs", "abs", "adlsgen1", "adlsgen2", "hdfs", "ftp", "sftp", "csv", "excel"})
# The last word of a subtype, so that "S3 bucket" and "Materialized View" count.
_FILE_WORDS = frozenset({"file", "fileset", "document", "folder", "directory"})
_TABLE_WORDS = frozenset({"table", "view"})
_FOLDER_WORDS = frozenset({"folder", "directory", "bucket"})


def simple_name(java_class: str) -> str:
    """A class of ODF's model without its package. Any other name is left whole."""
    package, _, name = java_class.rpartition(".")
    return name if f"{package}." in _PACKAGES and name in SUBCLASSES else java_class


def class_of(snapshot: Snapshot, stored: Stored, ancestors: Sequence[Node]) -> str | None:
    """None for what ODF does not see."""
    node = stored.node
    # A parent that nobody has described shows while it holds something.
    if node.state != State.LIVE and not (node.state == State.UNDECLARED and _holds_data(snapshot, node)):
        return None
    if node.kind == urns.COLUMN:
        listed = node.segment is not None and ancestors[-1].kind == "dataset" and ancestors[-1].state == State.LIVE
        return COLUMN if listed else None
    if node.kind in SYSTEMS:
        # DataHub's sample data describes dozens of platforms that hold nothing.
        unused = node.kind == "dataPlatform" and SETTINGS not in stored.aspects and snapshot.is_empty(node)
        return None if unused else DATABASE
    if node.kind == ANNOTATION:
        return Annotation.of(stored).kind if INFO in stored.aspects else None
    words = {name.lower().rpartition(" ")[2] for name in stored.value("subTypes").get("typeNames", ())}
    if node.kind == "container":
        return FOLDER if words & _FOLDER_WORDS or _stores_files(snapshot, ancestors) else SCHEMA
    if node.kind == "dataset":
        is_file = words & _FILE_WORDS or (not words & _TABLE_WORDS and _stores_files(snapshot, [*ancestors, node]))
        return FILE if is_file else TABLE
    return TERM if node.kind == "glossaryTerm" else None


def platform_name(snapshot: Snapshot, node: Node) -> str | None:
    """The platform in a system's or a dataset's URN."""
    if node.kind == "dataPlatform":
        return urns.short_name(node.urn)
    typed = typed_key(snapshot.registry, node.urn)
    platform = platform_of(snapshot.registry, *typed) if typed else None
    return urns.short_name(platform) if platform else None


def _holds_data(snapshot: Snapshot, node: Node) -> bool:
    return node.kind in ("container", "dataset") and snapshot.has_child(node, "container", "dataset")


def _stores_files(snapshot: Snapshot, chain: Sequence[Node]) -> bool:
    platform = next(filter(None, (platform_name(snapshot, node) for node in reversed(chain))), "")
    return platform.lower() in _FILE_PLATFORMS
