"""Systems, with their groups, root structures and classifiers."""

from functools import partial

import msgspec
from litestar import delete, get, post, route

from lakemark.api.call import Call, Reply, reply
from lakemark.api.truedat.errors import blaming, coding
from lakemark.api.truedat.requests import body_of, data, node_of, number_in, optional, reading, text, writing
from lakemark.api.truedat.rows import search_row
from lakemark.catalog.assets import systems
from lakemark.catalog.assets.structures import ExternalRef, read_structures, structure_kinds
from lakemark.catalog.assets.systems import EXTERNAL, NewSystem, find_system, of_default_metalake
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.governance import classifiers
from lakemark.catalog.governance.classifiers import Classifier
from lakemark.catalog.ingestion.csv import missing_rows
from lakemark.model import codec, limits
from lakemark.model.codec import Json
from lakemark.model.errors import NotEmpty
from lakemark.model.queries import Facets, Search
from lakemark.model.records import Node
from lakemark.model.structures import RECORD

SYSTEM = "/api/systems/{system:str}"


def _numbered(call: Call, snapshot: Snapshot) -> Node:
    return node_of(snapshot, "system", number_in(call, "system"))


def _shown(snapshot: Snapshot, nodes: list[Node]) -> list[Json]:
    return [
        {**msgspec.structs.asdict(ExternalRef.of(one)), "df_content": one.value(RECORD).get("metadata")}
        for one in snapshot.load(nodes, [RECORD])
    ]


async def _counted(call: Call, system: str, field: str) -> tuple[int, Facets]:
    search = Search(under=system, facets=(field,), facet_values=limits.PAGE_SIZE)
    return await call.catalog.structures.facets(call.caller, search)


@get("/api/systems")
async def list_systems(request: Call) -> Reply:
    nodes, shown = await reading(
        request, lambda snapshot: (found := of_default_metalake(snapshot), _shown(snapshot, found))
    )
    for node, system in zip(nodes, shown, strict=True):
        total, facets = await _counted(request, node.urn, "subType")
        types = [{"name": one.value, "count": one.count} for one in facets["subType"]]
        system["structures_count"] = {"count": total, **({"types": types} if total else {})}
    return data(shown)


@post("/api/systems")
async def create_system(request: Call) -> Reply:
    """`platform` and `platform_instance` say how its URNs are spelled, to meet those of a DataHub connector."""
    given = await body_of(request, "system")
    new = NewSystem(
        name=text(given, "name"),
        external_id=text(given, "external_id"),
        platform=text(given, "platform").strip() if given.get("platform") else EXTERNAL,
        instance=optional(given, "platform_instance", str),
        metadata=optional(given, "df_content", Json),
    )

    def work(transaction: Transaction) -> Json:
        with blaming("external_id"):
            return _shown(transaction, [systems.create_system(transaction, request.catalog.secrets, new)])[0]

    system = await writing(request, work)
    return data(system, 201, location=f"/api/systems/{system['id']}")


@get(SYSTEM)
async def load_system(request: Call) -> Reply:
    return data(await reading(request, lambda snapshot: _shown(snapshot, [_numbered(request, snapshot)])[0]))


@route(SYSTEM, http_method=["PUT", "PATCH"])
async def update_system(request: Call) -> Reply:
    given = await body_of(request, "system")

    def work(transaction: Transaction) -> Json:
        node = _numbered(request, transaction)
        if "name" in given:
            systems.rename(transaction, node, text(given, "name"))
        external_id = text(given, "external_id") if "external_id" in given else None
        metadata = optional(given, "df_content", Json) if "df_content" in given else msgspec.UNSET
        with blaming("external_id"):
            systems.set_record(transaction, node, external_id, metadata)
        return _shown(transaction, [_numbered(request, transaction)])[0]

    return data(await writing(request, work))


@delete(SYSTEM, status_code=200)
async def delete_system(request: Call) -> Reply:
    with coding(NotEmpty, "system_has_structures"):
        await writing(request, lambda transaction: systems.delete_empty(transaction, _numbered(request, transaction)))
    return Reply(status=204)


@get(SYSTEM + "/groups")
async def list_groups(request: Call) -> Reply:
    system = await reading(request, lambda snapshot: find_system(snapshot, request.segment("system")))
    _, facets = await _counted(request, system.urn, "structureGroup")
    return data(sorted(one.value for one in facets["structureGroup"]))


@delete(SYSTEM + "/groups/{group:str}", status_code=200)
async def delete_group(request: Call) -> Reply:
    def work(after: int, transaction: Transaction) -> int | None:
        system = find_system(transaction, request.segment("system"))
        return missing_rows.delete_group(transaction, system, request.segment("group"), after)

    after: int | None = 0
    while after is not None:
        after = await writing(request, partial(work, after))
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
    return data(await reading(request, lambda snapshot: classifiers.of_system(snapshot, _numbered(request, snapshot))))


@post(SYSTEM + "/classifiers")
async def create_classifier(request: Call) -> Reply:
    classifier = codec.convert(await body_of(request, "classifier"), Classifier, "classifier")

    def work(transaction: Transaction) -> Json:
        with blaming("name"):
            return classifiers.add(transaction, _numbered(request, transaction), classifier)

    return data(await writing(request, work), 201)


@delete(SYSTEM + "/classifiers/{classifier:str}", status_code=200)
async def delete_classifier(request: Call) -> Reply:
    def work(transaction: Transaction) -> None:
        classifiers.remove(transaction, _numbered(request, transaction), number_in(request, "classifier"))

    await writing(request, work)
    return Reply(status=204)


ROUTES = [
    *(list_systems, create_system, load_system, update_system, delete_system),
    *(list_groups, delete_group, root_structures, list_classifiers, create_classifier, delete_classifier),
]
