"""Reading one version of a structure, with its relatives."""

from litestar import get
from msgspec.structs import asdict

from lakemark.api.call import Call, Reply, reply
from lakemark.api.truedat.requests import NUMBERS, number_in, reading, structure_of, timestamp
from lakemark.api.truedat.rows import published_note, search_row
from lakemark.catalog.assets.structure_versions import as_it_was, versions_of
from lakemark.catalog.assets.structures import Structure, children_of, parents_of
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.ingestion.csv.relations import relation_types
from lakemark.model import limits
from lakemark.model.codec import Json
from lakemark.model.errors import NotFound
from lakemark.model.structures import DEFAULT_RELATION, FIELD


def _brief(structure: Structure) -> Json:
    row = structure.row
    return {
        "id": structure.node.id * NUMBERS + structure.version,
        "data_structure_id": structure.node.id,
        "name": row.name,
        "type": row.type,
        "class": row.class_,
        "description": row.description,
        "deleted_at": timestamp(structure.deleted),
        "metadata": {**row.metadata, **(row.mutable or {})},
    }


def identity(structure: Structure) -> Json:
    """The parts that belong to the structure, and not to a version."""
    row = search_row(structure)
    return {
        **{name: row[name] for name in ("id", "external_id", "confidential", "system_id", "system", "source_id")},
        **{name: row[name] for name in ("inserted_at", "updated_at")},
        "domain_ids": [domain.id for domain in structure.domains],
        "domains": [asdict(domain) for domain in structure.domains],
    }


def version_reply(snapshot: Snapshot, id_: int, number: int | None) -> Reply:
    latest = structure_of(snapshot, id_)
    versions = versions_of(snapshot, latest)
    version = next((one for one in reversed(versions) if number in (None, one.number)), None)
    structure, at = as_it_was(snapshot, latest, version) if version else (None, None)
    if version is None or structure is None:
        raise NotFound(f"the structure {id_} has no version {number}")
    parents, children, types = (
        parents_of(snapshot, structure, at),
        children_of(snapshot, structure, at),
        relation_types(snapshot),
    )
    in_tree = [[one for one, relation in found if relation == DEFAULT_RELATION] for found in (parents, children)]
    siblings = [
        one
        for parent in in_tree[0][:1]
        for one, relation in children_of(snapshot, parent, at, limits.PAGE_SIZE)
        if relation == DEFAULT_RELATION
    ]

    def related(found: list[tuple[Structure, str]]) -> list[Json]:
        return [
            {
                "id": _brief(one)["id"],
                "structure": _brief(one),
                "relation_type": {"id": types.index(name) + 1, "name": name},
            }
            for one, name in found
            if name in types[1:]
        ]

    row = search_row(structure)
    content = {
        **_brief(structure),
        **{name: row[name] for name in ("version", "classes", "group", "system", "source", "linked_concepts")},
        "deleted_at": timestamp(version.replaced or structure.deleted),
        "note": published_note(latest),
        "tags": [{"name": name} for name in latest.tags],
        "links": [],
        "data_structure": identity(latest),
        "ancestry": [{"data_structure_id": node.id, "name": node.name} for node in structure.ancestors],
        "parents": [_brief(one) for one in in_tree[0]],
        "children": [_brief(one) for one in in_tree[1]],
        "siblings": [_brief(one) for one in siblings],
        "data_fields": [_brief(one) for one in in_tree[1] if one.row.class_ == FIELD],
        "relations": {"parents": related(parents), "children": related(children)},
        "versions": [
            {
                "version": one.number,
                "inserted_at": timestamp(one.created),
                "updated_at": timestamp(one.updated),
                "deleted_at": timestamp(one.replaced or latest.deleted),
            }
            for one in versions
        ],
    }
    return reply({"data": content, "user_permissions": {"update": True, "confidential": True, "update_domain": True}})


@get("/api/data_structures/{structure:str}/versions/{version:str}")
async def by_number(request: Call) -> Reply:
    number = None if request.segment("version") == "latest" else number_in(request, "version")
    return await reading(request, lambda snapshot: version_reply(snapshot, number_in(request, "structure"), number))


@get("/api/data_structure_versions/{version:str}")
async def by_id(request: Call) -> Reply:
    return await reading(
        request, lambda snapshot: version_reply(snapshot, *divmod(number_in(request, "version"), NUMBERS))
    )


ROUTES = [by_number, by_id]
