"""The public surface of some version of the code, found by running it."""

import re
from types import SimpleNamespace

import graphql

from tests.releases.filling import ORDERS, PASSWORDS, fill, prepare
from tests.releases.reads import answer, get, post, reads
from tests.releases.releases import Installation
from tests.support.api import encoded, ok
from tests.support.build import dataset

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def surface_of(source, folder, receiver):
    """`facts` is a set of sentences, such as "parameter force of DELETE /api/metalakes/{}"."""
    log = folder / "surface.log"
    with Installation(source, folder, *prepare(folder), env={"SURFACE_LOG": str(log)}) as server:
        kept = fill(server, folder, receiver)
        facts = set(_urns(server))
        for request in reads(server, kept):
            answer(server, *request)
        _run_commands(server, kept)
        for method, target, body in _other_requests(kept):
            reply = server.request(method, target, json=body)
            assert reply.is_success, f"{method} {target}: {reply.text}"
        logged = set(log.read_text().splitlines())
        routes = {fact for fact in logged if fact.startswith("route ")}
        facts |= logged - routes | {route for route in routes if _is_served(server, route)}
        facts |= {*_actions(server, routes), *_native_fields(server)}
        introspection = ok(server.post("/api/graphql", {"query": graphql.get_introspection_query()}))["data"]
    return SimpleNamespace(facts=facts, declared_routes=routes, graphql=graphql.build_client_schema(introspection))


def _urns(server):
    """Every URN in the log that reaches an entity, except the random ones."""
    for urn in {change["urn"] for change in server.changes()}:
        if not _UUID.search(urn) and server.exists(urn):
            yield f"urn {urn}"


def _is_served(server, route):
    """A door can declare a route whose path is handed to another door."""
    return server.request("OPTIONS", route.split()[-1].replace("{}", "1")).is_success


def _actions(server, routes):
    """Rest.li's actions share a route, which lists them when it is asked for one that it lacks."""
    for path in ("/aspects", "/entities", "/operations", "/runs", "/usageStats"):
        if f"route POST {path}" in routes:
            message = server.post(path, {}, params={"action": "none"}).json()["message"]
            yield from (f"action {name} of {path}" for name in message.partition("; it has ")[2].split(", ") if name)


def _native_fields(server):
    """The fields of the bodies that /v1 takes and gives, by their paths, as the names of their types are internal."""
    document = ok(server.get("/v1/openapi.json"))

    def fields(schema, path, seen):
        if (name := schema.get("$ref")) and name not in seen:
            yield from fields(document["components"]["schemas"][name.rpartition("/")[2]], path, {*seen, name})
        for field, part in schema.get("properties", {}).items():
            yield f"{path}.{field}"
            yield from fields(part, f"{path}.{field}", seen)
        for part in (*schema.get("oneOf", ()), *schema.get("anyOf", ()), schema.get("items")):
            yield from fields(part, path, seen) if part else ()
        yield from (f"{path}={value}" for value in schema.get("enum", ()))

    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            replies = [("reply", reply) for status, reply in operation["responses"].items() if status < "300"]
            for name, body in [("request", operation.get("requestBody", {})), *replies]:
                for field in fields(body.get("content", {}).get("application/json", {}).get("schema", {}), name, ()):
                    yield f"field {field} of {method.upper()} {re.sub(r'{[^}]*}', '{}', path)}"


def _other_requests(kept):
    """The requests that, with the filling and the reads, reach every route that looks up parameters by hand."""
    entities, lake = "/openapi/v3/entity/dataset", "/api/metalakes/lake"
    spare = dataset("spare")
    one, status = f"{entities}/{encoded(spare)}", {"value": {"removed": False}}
    patch = {"patch": [{"op": "add", "path": "/customProperties/a", "value": "b"}]}
    return [
        get("/openapi/v1/registry/models/entity/specifications"),
        get("/openapi/v1/events/poll", topic="PlatformEvent_v1", pollTimeoutSeconds=0),
        get("/ui/login"),
        post(entities, [{"urn": spare, "status": status}]),
        post(f"{one}/status", status),
        ("PATCH", entities, [{"urn": spare, "datasetProperties": {"value": patch}}]),
        ("PATCH", f"{one}/datasetProperties", patch),
        ("HEAD", one, None),
        ("DELETE", one, None),
        ("DELETE", f"/api/data_structures/{kept.structure}?logical=true", None),
        ("DELETE", f"{lake}/catalogs/shop/schemas/sales?cascade=true", None),
        ("DELETE", f"{lake}/catalogs/ml?force=true", None),
        ("DELETE", f"{lake}?force=true", None),
    ]


def _run_commands(server, kept):
    """One for each exit code that takes no damage, and each that reads a setting which has no flag."""
    job = server.folder / "job.json"
    job.write_text('{"source": [{"sourceId": "shop", "password": "${jdbc-password}"}]}')
    metalake = {"METALAKE_ENABLED": "true", "METALAKE_URL": f"{server.url}/api/metalakes/lake/catalogs/"}
    as_ana = {"LAKEMARK_TOKEN": "", "LAKEMARK_USER": "ana", "LAKEMARK_PASSWORD": PASSWORDS["ana"]}
    server.lakemark("resolve", job, env=metalake)
    server.lakemark("crawl", f"sqlite:///{kept.shop_file}")
    server.lakemark("get", ORDERS, env=as_ana)
    server.lakemark("get", dataset("absent"), code=1)
    server.lakemark("get", code=2)
    server.lakemark("get", ORDERS, "--as-of", "tuesday", code=3)
    # The server speaks no TLS, so at this URL it cannot be reached.
    server.lakemark("get", ORDERS, "--url", server.url.replace("http:", "https:"), code=4)
    server.lakemark("verify", "--data", "absent", code=5)
