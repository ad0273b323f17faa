"""A structure as a search row."""

from typing import Any

from lakemark.api.truedat.requests import timestamp
from lakemark.catalog.assets.structures import Structure
from lakemark.catalog.governance.classifiers import classes_of
from lakemark.model.codec import Json

_PROTECTED = "_protected"


def published_note(structure: Structure) -> Json | None:
    return next((note["content"] for note in structure.notes if note["status"] == "published"), None)


def _open(metadata: Any) -> Any:
    return metadata and {name: value for name, value in metadata.items() if name != _PROTECTED}


def search_row(structure: Structure) -> Json:
    row, source = structure.row, structure.source
    domain = structure.domains[0] if structure.domains else None
    return {
        "class": row.class_,
        "classes": classes_of(structure.classifiers, row),
        "confidential": structure.confidential,
        "deleted_at": timestamp(structure.deleted),
        "description": row.description,
        "domain": domain and {"external_id": domain.external_id, "id": domain.id, "name": domain.name},
        "domain_id": domain and domain.id,
        "external_id": row.external_id,
        "field_type": row.metadata.get("type"),
        "group": row.group or structure.system.name,
        "id": structure.node.id,
        "inserted_at": timestamp(structure.created),
        "latest_note": published_note(structure),
        "linked_concepts": structure.has_terms,
        "metadata": _open(row.metadata),
        "mutable_metadata": _open(row.mutable),
        "name": row.name,
        "path": [node.name for node in structure.ancestors],
        "source": source and {"external_id": source.external_id, "id": source.id},
        "source_id": source and source.id,
        "system": {
            "external_id": structure.system.external_id,
            "id": structure.system.id,
            "name": structure.system.name,
        },
        "system_id": structure.system.id,
        "tags": structure.tags,
        "type": row.type,
        "updated_at": timestamp(structure.updated),
        "version": structure.version,
    }
