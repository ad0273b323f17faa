"""The company as aspects."""

import re
from collections.abc import Iterator

from lakemark.model import urns
from lakemark.model.codec import Json, compact
from lakemark.model.column_types import common_name, type_class
from lakemark.model.columns import blank_schema
from lakemark.model.minting import Minter
from lakemark.model.records import now_millis
from lakemark.model.writes import Proposal, upsert
from lakemark.server.demo import company
from lakemark.server.demo.company import DemoTable

_COLUMN = re.compile(r"(!?)(\w+) (\S+)(?: -- (.*?))?(?: <- (.*?))?(?: \[(\w+)\])?")
_MINTERS = {name: Minter(platform, name) for name, (platform, _) in company.SYSTEMS.items()}
_FLOW = urns.make("dataFlow", "airflow", "pipelines.nightly", "PROD")
TABLES = {table.path.rpartition(".")[2]: table for table in company.TABLES}


def urn_of(name: str) -> str:
    """A system's, a table's, or that of `table.column`."""
    name, _, column = name.partition(".")
    if name in _MINTERS:
        return _MINTERS[name].system
    system, *path = TABLES[name].path.split(".")
    table = _MINTERS[system].asset("dataset", path)
    return urns.column(table, column) if column else table


def job_urn(name: str) -> str:
    return urns.make("dataJob", _FLOW, name)


def term_urn(name: str) -> str:
    return urns.make("glossaryTerm", name.lower().replace(" ", "_"))


def _stamp() -> Json:
    return {"time": now_millis(), "actor": "urn:li:corpuser:demo"}


def _placed(urn: str, system: str, team: str | None = None) -> Iterator[Proposal]:
    yield upsert(urn, "dataPlatformInstance", _MINTERS[system].platform_instance)
    if team:
        yield upsert(urn, "ownership", {"owners": [{"owner": f"urn:li:corpGroup:{team}", "type": "TECHNICAL_OWNER"}]})


def groundwork() -> Iterator[Proposal]:
    for team, name in company.TEAMS.items():
        facts = {"displayName": name, "email": f"{team}@shop.example", "admins": [], "members": [], "groups": []}
        yield upsert(f"urn:li:corpGroup:{team}", "corpGroupInfo", facts)
    for name, description in company.TAGS.items():
        yield upsert(f"urn:li:tag:{name}", "tagProperties", {"name": name, "description": description})
    for name, text in company.TERMS.items():
        yield upsert(term_urn(name), "glossaryTermInfo", {"name": name, "definition": text, "termSource": "INTERNAL"})
    for name, (_, description) in company.SYSTEMS.items():
        yield upsert(urn_of(name), "dataPlatformInstanceProperties", {"name": name, "description": description})
    for path, description in company.SCHEMAS.items():
        system, name = path.split(".")
        urn = _MINTERS[system].container([name])
        yield from _placed(urn, system)
        yield upsert(urn, "containerProperties", {"name": name, "description": description})
        yield upsert(urn, "subTypes", {"typeNames": ["Schema"]})
    yield from _placed(_FLOW, "pipelines", "platform")
    yield upsert(_FLOW, "dataFlowInfo", {"name": "nightly", "description": "Fills the warehouse, from 02:00 UTC."})


def described(table: DemoTable) -> Iterator[Proposal]:
    system, *above, name = table.path.split(".")
    urn, minter = urn_of(name), _MINTERS[system]
    columns = [match.groups() for line in table.columns.splitlines() if (match := _COLUMN.fullmatch(line.strip()))]
    fields = [
        {"fieldPath": path, "nativeDataType": type_, "type": type_class(common_name(type_)), "isPartOfKey": bool(key)}
        | ({"description": description} if description else {})
        for key, path, type_, description, *_ in columns
    ]
    properties = {"refreshed": "every night", "kept_for": "7 years"} if system == "warehouse" else {}
    yield from _placed(urn, system, table.owner)
    if above:
        yield upsert(urn, "container", {"container": minter.container(above)})
    yield upsert(
        urn, "datasetProperties", {"name": name, "description": table.description, "customProperties": properties}
    )
    yield upsert(urn, "subTypes", {"typeNames": [table.type]})
    keys = [
        {"name": f"{name}_{path}", "foreignDataset": urn_of(target.partition(".")[0])}
        | {"sourceFields": [urn_of(f"{name}.{path}")], "foreignFields": [urn_of(target)]}
        for path, target in company.FOREIGN_KEYS.get(name, {}).items()
    ]
    schema = blank_schema(urn, minter.platform_urn) | compact({"fields": fields, "foreignKeys": keys})
    yield upsert(urn, "schemaMetadata", schema)
    if table.sql:
        yield upsert(urn, "viewProperties", {"materialized": False, "viewLogic": table.sql, "viewLanguage": "SQL"})
    yield from _lineage(table, name, [(path, made.split(), how) for _, path, _, _, made, how in columns if made])


def _lineage(table: DemoTable, name: str, made: list[tuple[str, list[str], str | None]]) -> Iterator[Proposal]:
    ends = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD"}
    fine = [
        {**ends, "upstreams": list(map(urn_of, sources)), "downstreams": [urn_of(f"{name}.{path}")]}
        | ({"transformOperation": how} if how else {})
        for path, sources, how in made
    ]
    inputs = list(dict.fromkeys(urn_of(one.partition(".")[0]) for _, sources, _ in made for one in sources))
    if table.job:
        job = job_urn(table.job)
        yield from _placed(job, "pipelines", "platform")
        yield upsert(job, "dataJobInfo", {"name": table.job, "type": {"string": "COMMAND"}})
        stated = {"inputDatasets": inputs, "outputDatasets": [urn_of(name)], "fineGrainedLineages": fine}
        yield upsert(job, "dataJobInputOutput", stated)
    elif inputs:
        upstreams = [{"dataset": urn, "type": "VIEW" if table.sql else "TRANSFORMED"} for urn in inputs]
        yield upsert(urn_of(name), "upstreamLineage", {"upstreams": upstreams, "fineGrainedLineages": fine})


def data_product() -> Iterator[Proposal]:
    name, team, description, tables = company.DATA_PRODUCT
    urn, assets = urns.make("dataProduct", "sales"), [{"destinationUrn": urn_of(table)} for table in tables]
    yield upsert(urn, "dataProductProperties", {"name": name, "description": description, "assets": assets})
    yield upsert(urn, "ownership", {"owners": [{"owner": f"urn:li:corpGroup:{team}", "type": "BUSINESS_OWNER"}]})


def dashboards() -> Iterator[Proposal]:
    def urn(kind: str, title: str) -> str:
        return urns.make(kind, "superset", "reports." + title.lower().replace(" ", "_"))

    stamps = {"lastModified": {"created": _stamp(), "lastModified": _stamp()}}
    for title, (team, description, charts) in company.DASHBOARDS.items():
        for chart, table in charts.items():
            yield from _placed(urn("chart", chart), "reports", team)
            reads = {"description": f"From `{table}`.", "inputs": [{"string": urn_of(table)}]}
            yield upsert(urn("chart", chart), "chartInfo", {"title": chart, **reads, **stamps})
        yield from _placed(urn("dashboard", title), "reports", team)
        shows = {"description": description, "charts": [urn("chart", chart) for chart in charts]}
        yield upsert(urn("dashboard", title), "dashboardInfo", {"title": title, **shows, **stamps})
