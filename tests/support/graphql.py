"""Short ways to call the GraphQL API, and what its tests know of the showcase data."""

import json
from collections import defaultdict
from contextlib import contextmanager
from functools import cache
from importlib.resources import files

from lakemark.api.datahub.graphql.executing import schema_of
from lakemark.model.registry import Registry
from tests.support.api import ok
from tests.support.build import dataset
from tests.support.server import Server

ORDERS = dataset("b2fd91.order_entry_db.order_entry.orders", "snowflake")
DETAILS = dataset("b2fd91.order_entry_db.analytics.order_details", "snowflake")
HISTORY = dataset("b2fd91.order_entry_db.analytics.order_history", "snowflake")
PII = "urn:li:tag:b2fd91.PII_Data"


def send(site, text, operation=None, **variables):
    return ok(site.post("/api/graphql", {"query": text, "variables": variables, "operationName": operation}))


def ask(site, text, operation=None, **variables):
    """The value of the one root field."""
    reply = send(site, text, operation, **variables)
    assert "errors" not in reply, reply["errors"]
    (value,) = reply["data"].values()
    return value


def refusal(site, text, **variables):
    """(code, message), once it is clear that nothing changed."""
    head, error = site.head(), send(site, text, **variables)["errors"][0]
    assert site.head() == head
    return error["extensions"]["code"], error["message"]


@cache
def _schema():
    return schema_of(Registry())[0]


def _document(field, selection, arguments):
    """With each argument as a variable of the type that the schema gives it."""
    schema = _schema()
    kind, root = (
        ("query", schema.query_type) if field in schema.query_type.fields else ("mutation", schema.mutation_type)
    )
    declared = ", ".join(f"${name}: {root.fields[field].args[name].type}" for name in arguments)
    return f"{kind}({declared}) {{ {field}({', '.join(f'{name}: ${name}' for name in arguments)}) {selection} }}"


def call(site, field, selection="", **arguments):
    return ask(site, _document(field, selection, arguments), **arguments)


def refused(site, field, selection="", **arguments):
    """The status code."""
    return refusal(site, _document(field, selection, arguments), **arguments)[0]


def below_details(site):
    """By URN, the depth of what lies downstream of DETAILS. To DataHub's clients, a dbt twin is among that."""
    return site.depths(DETAILS, "downstream", depth=100) | dict.fromkeys(site.entity(HISTORY)["twins"], 1)


def mcp_document(name):
    """As the MCP server sends it to anything but DataHub Cloud."""
    lines = (files("mcp_server_datahub") / "gql" / name).read_text().splitlines()
    return "\n".join(line for line in lines if "#[CLOUD]" not in line and "#[NEWER_GMS]" not in line)


class Showcase:
    """The files, read without the catalog, to check its answers against."""

    def __init__(self, public_data):
        self.folder = public_data / "datahub" / "showcase-ecommerce"
        self.entities = defaultdict(dict)
        for path in sorted(self.folder.glob("0*.json")):
            for record in json.loads(path.read_text()):
                body = record["aspect"]
                value = body["json"] if "json" in body else json.loads(body["value"])
                self.entities[record["entityUrn"]][record["aspectName"]] = value

    def urns(self, kind, platform=""):
        start = f"urn:li:{kind}:" + (platform and f"(urn:li:dataPlatform:{platform},")
        return {urn for urn in self.entities if urn.startswith(start)}

    def upstreams(self, urn):
        """A table that is filled from itself is not among its own hits."""
        return {one["dataset"] for one in self.entities[urn]["upstreamLineage"]["upstreams"]} - {urn}

    def column_upstreams(self, table, column):
        entries = self.entities[table]["upstreamLineage"]["fineGrainedLineages"]
        return {urn for entry in entries if column in entry["downstreams"] for urn in entry["upstreams"]}

    @contextmanager
    def served(self, folder):
        with Server(folder) as server:
            server.lakemark("load", self.folder)
            yield server
