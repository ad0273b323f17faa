"""Systems, with their groups, root structures and classifiers."""

from functools import partial

import msgspec
from litestar import delete, get, post, route

from lakemark.api.call import Call, Reply, reply
from lakemark.api.truedat.errors import FieldError, RuleError, blaming
from lakemark.api.truedat.requests import body_of, data, editing, node_of, number_in, optional, reading, text
from lakemark.api.truedat.rows import search_row
from lakemark.catalog.assets.structures import CLASSIFIERS, ExternalRef, read_structures, structure_kinds
from lakemark.catalog.assets.systems import EXTERNAL, find_system, of_default_metalake
from lakemark.catalog.core.deletion import soft_delete
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance.classifiers import Classifier
from lakemark.catalog.ingestion.csv.missing_rows import missing_from_group
from lakemark.model import codec, limits, urns
from lakemark.model.codec import Json
from lakemark.model.errors import NotFound
from lakemark.model.minting import Minter
from lakemark.model.queries import Facets, Search
from lakemark.model.records import Node
from lakemark.model.structures import RECORD

SYSTEM = "/api/systems/{system:str}"


def _numbered(call: Call, snapshot: Snapshot) -> Node:
    return node_of(snapshot, "system", number_in(call, "system"))


def _shown(snapshot: Snapshot, systems: list[Node]) -> list[Json]:
    return [
        {**msgspec.structs.asdict(ExternalRef.of(one)), "df_content": one.value(RECORD).get("metadata")}
        for one in snapshot.load(systems, [RECORD])
    ]


async def _counted(call: Call, system: str, field: str) -> tuple[int, Facets]:
    search = Search(under=system, facets=(field,), facet_values=limits.PAGE_SIZE)
    return await call.catalog.structures.facets(call.caller, search)


def _write_record(edit: Editor, urn: str, given: Json) -> None:
    external_id = (
        text(given, "external_id") if "external_id" in given else edit.current(urn, RECORD).get("externalId", urn)
    )
    if (holder := edit.by_external_ids("system", [external_id]).get(external_id)) and holder.urn != urn:
        raise FieldError("external_id", "has already been taken")
    content = {"metadata": optional(given, "df_content", Json)} if "df_content" in given else {}
    edit.update(urn, RECORD, externalId=external_id, **content)
    edit.flush()


@get("/api/systems")
async def list_systems(request: Call) -> Reply:
    nodes, systems = await reading(
        request, lambda snapshot: (found := of_default_metalake(snapshot), _shown(snapshot, found))
    )
    for node, system in zip(nodes, systems, strict=True):
        total, facets = await _counted(request, node.urn, "subType")
        types = [{"name": one.value, "count": one.count} for one in facets["subType"]]
        system["structures_count"] = {"count": total, **({"types": types} if total else {})}
    return data(systems)


@post("/api/systems")
async def create_system(request: Call) -> Reply:
    """`platform` and `platform_instance` say how its URNs are spelled, to meet those of a DataHub connector."""
    given = await body_of(request, "system")
    name, _ = text(given, "name"), text(given, "external_id")
    platform = urns.escape(text(given, "platform").strip()) if given.get("platform") else EXTERNAL
    instance = optional(given, "platform_instance", str)

    def urn_of(chosen: str) -> str:
        return Minter(platform, urns.escape(chosen.strip())).system

    def work(edit: Editor) -> Json:
        chosen = name if instance is None else instance
        found = edit.node(urn_of(chosen))
        if found and found.exists and not edit.current(found.urn, RECORD):
            urn = found.urn
            edit.rename(found, name, None)
        else:
            # Names may repeat; external ids may not.
            with blaming("external_id"):
                urn = edit.new_urn(given["external_id"] if found and instance is None else chosen, urn_of)
            edit.create(urn, name, None, {})
        _write_record(edit, urn, given)
        return _shown(edit, [find_system(edit, given["external_id"])])[0]

    system = await editing(request, work)
    return data(system, 201, location=f"/api/systems/{system['id']}")


@get(SYSTEM)
async def load_system(request: Call) -> Reply:
    return data(await reading(request, lambda snapshot: _shown(snapshot, [_numbered(request, snapshot)])[0]))


@route(SYSTEM, http_method=["PUT", "PATCH"])
async def update_system(request: Call) -> Reply:
    given = await body_of(request, "system")

    def work(edit: Editor) -> Json:
        node = _numbered(request, edit)
        if "name" in given and text(given, "name") != node.name:
            edit.rename(node, given["name"], None)
        _write_record(edit, node.urn, given)
        return _shown(edit, [_numbered(request, edit)])[0]

    return data(await editing(request, work))


@delete(SYSTEM, status_code=200)
async def delete_system(request: Call) -> Reply:
    def work(edit: Editor) -> None:
        if not edit.is_empty(node := _numbered(request, edit)):
            raise RuleError("system_has_structures")
        edit.hard_delete(node)

    await editing(request, work)
    return Reply(status=204)


@get(SYSTEM + "/groups")
async def list_groups(request: Call) -> Reply:
    system = await reading(request, lambda snapshot: find_system(snapshot, request.segment("system")))
    _, facets = await _counted(request, system.urn, "structureGroup")
    return data(sorted(one.value for one in facets["structureGroup"]))


@delete(SYSTEM + "/groups/{group:str}", status_code=200)
async def delete_group(request: Call) -> Reply:
    def work(after: int, edit: Editor) -> int | None:
        system = find_system(edit, request.segment("system"))
        group = request.segment("group")
        missing = missing_from_group(edit, system, group, after, lambda keys: (), [group])
        soft_delete(edit, missing.doomed)
        return missing.after

    after: int | None = 0
    while after is not None:
        after = await editing(request, partial(work, after))
    return Reply(status=204)


@get(SYSTEM + "/structures")
async def root_structures(request: Call) -> Reply:
    def work(snapshot: Snapshot) -> Reply:
        roots = [
            n
            for n in snapshot.children([_numbered(request, snapshot)], *structure_kinds(snapshot.registry))
            if n.exists
        ]
        rows = [search_row(one) for one in read_structures(snapshot, roots[: limits.PAGE_SIZE])]
        return reply({"data": rows}, headers={"x-total-count": str(len(roots))})

    return await reading(request, work)


@get(SYSTEM + "/classifiers")
async def list_classifiers(request: Call) -> Reply:
    stored = await reading(request, lambda snapshot: snapshot.load_one(_numbered(request, snapshot), CLASSIFIERS))
    return data(stored.value(CLASSIFIERS).get("classifiers", []))


@post(SYSTEM + "/classifiers")
async def create_classifier(request: Call) -> Reply:
    classifier = codec.convert(await body_of(request, "classifier"), Classifier, "classifier")
    for test in (*classifier.filters, *classifier.rules):
        test.check()

    def work(edit: Editor) -> Json:
        system = _numbered(request, edit)
        stored = {"classifiers": [], "lastId": 0, **edit.current(system.urn, CLASSIFIERS)}
        if any(one["name"] == classifier.name for one in stored["classifiers"]):
            raise FieldError("name", "has already been taken")
        made: Json = {"id": stored["lastId"] + 1, "system_id": system.id, **msgspec.to_builtins(classifier)}
        edit.put(system.urn, CLASSIFIERS, {"classifiers": [*stored["classifiers"], made], "lastId": made["id"]})
        return made

    return data(await editing(request, work), 201)


@delete(SYSTEM + "/classifiers/{classifier:str}", status_code=200)
async def delete_classifier(request: Call) -> Reply:
    def work(edit: Editor) -> None:
        urn, id_ = _numbered(request, edit).urn, number_in(request, "classifier")
        stored = edit.current(urn, CLASSIFIERS).get("classifiers", [])
        if all(one["id"] != id_ for one in stored):
            raise NotFound(f"the system has no classifier {id_}")
        edit.update(urn, CLASSIFIERS, classifiers=[one for one in stored if one["id"] != id_])

    await editing(request, work)
    return Reply(status=204)


ROUTES = [
    *(list_systems, create_system, load_system, update_system, delete_system),
    *(list_groups, delete_group, root_structures, list_classifiers, create_classifier, delete_classifier),
]
