"""A seeded catalog, as the records that DataHub's SQL connectors send for it.

Tables have 5 to 35 columns, words follow Zipf's law, and lineage is ten layers deep. Entities are counted
as search finds them: tables, their columns and containers. A record is (URN, aspect, value).
"""

import json
import random
from dataclasses import dataclass, field
from itertools import accumulate, product

COMMON = """id name date order customer amount status type created updated total product user account code price
event time count key value region payment invoice item session revenue country email address city sales
category description quantity currency balance campaign channel supplier shipment discount tax score rate
daily monthly summary history snapshot source target start end first last active"""
SYLLABLES = ["ba", "con", "del", "fi", "gor", "hu", "jen", "ka", "lom", "mi", "nor", "pa", "qua", "ris", "sol", "tu"]
PLATFORMS = ["postgres", "mysql", "snowflake", "bigquery"]
TYPES = [("String", "VARCHAR(255)"), ("Number", "BIGINT"), ("Number", "NUMERIC(18,2)"), ("Time", "TIMESTAMP")]
STAMP = {"time": 0, "actor": "urn:li:corpuser:unknown"}
LAYERS = 10
TABLES_PER_SCHEMA = 200
HUB, WIDE = (f"urn:li:dataset:(urn:li:dataPlatform:postgres,extremes.{name},PROD)" for name in ("hub", "wide"))
READERS = COLUMNS = 10_000
DAILY_JOBS, DAYS = 20, 365
_DAY, _FIRST_DAY = 86_400_000, 1_735_689_600_000


@dataclass
class Catalog:
    records: list = field(default_factory=list)
    tables: list = field(default_factory=list)
    entities: int = 0


class Words:
    def __init__(self, rng):
        self.rng = rng
        invented = ["".join(parts) for length in (3, 4) for parts in product(SYLLABLES, repeat=length)]
        self.all = COMMON.split() + random.Random(0).sample(invented, 20_000)
        self._weights = list(accumulate(1 / rank for rank in range(1, len(self.all) + 1)))

    def some(self, low, high, joined_by=" "):
        return joined_by.join(self.rng.choices(self.all, cum_weights=self._weights, k=self.rng.randint(low, high)))


def generate(entities, seed=1):
    catalog = Catalog()
    catalog.records = list(stream(catalog, entities, seed))
    return catalog


def stream(catalog, entities, seed):
    """The records, one at a time. `catalog` gets their tables and their count."""
    rng = random.Random(seed)
    words, layers, columns_of = Words(rng), [[] for _ in range(LAYERS)], {}
    while catalog.entities < entities:
        number = len(catalog.tables)
        if number % TABLES_PER_SCHEMA == 0:
            schema = f"{words.some(1, 1)}_{number // TABLES_PER_SCHEMA}"
            platform, container = f"urn:li:dataPlatform:{rng.choice(PLATFORMS)}", f"urn:li:container:{seed}-{number}"
            yield from [
                (container, "containerProperties", {"customProperties": {}, "name": schema}),
                (container, "dataPlatformInstance", {"platform": platform}),
                (container, "subTypes", {"typeNames": ["Schema"]}),
            ]
            catalog.entities += 1
        name = f"{words.some(1, 3, '_')}_{number}"
        urn = f"urn:li:dataset:({platform},warehouse.{schema}.{name},PROD)"
        columns = columns_of[urn] = list(dict.fromkeys(words.some(1, 3, "_") for _ in range(rng.randint(5, 35))))
        aspects = {
            "container": {"container": container},
            "status": {"removed": False},
            "datasetProperties": {"customProperties": {}, "name": name, "description": words.some(5, 25), "tags": []},
            "schemaMetadata": _schema(rng, words, name, platform, columns),
            "subTypes": {"typeNames": [rng.choice(["Table", "Table", "View"])]},
            "browsePathsV2": {"path": [{"id": container, "urn": container}]},
        }
        if rng.random() < 0.3:
            aspects["globalTags"] = {"tags": [{"tag": f"urn:li:tag:tag{int(rng.expovariate(0.2))}"}]}
        if rng.random() < 0.5:
            owner = {"owner": f"urn:li:corpuser:user{rng.randrange(200)}", "type": "DATAOWNER"}
            aspects["ownership"] = {"owners": [owner], "lastModified": STAMP}
        if below := layers[number % LAYERS - 1] if number % LAYERS else None:
            aspects["upstreamLineage"] = _lineage(rng, urn, rng.sample(below, min(len(below), 3)), columns_of)
        layers[number % LAYERS].append(urn)
        yield from ((urn, aspect, value) for aspect, value in aspects.items())
        catalog.tables.append(urn)
        catalog.entities += 1 + len(columns)


def extremes(seed):
    """What a large company has a few of: a hub, a very wide table, and a year of runs and profiles."""
    yield HUB, "datasetProperties", {"name": "hub"}
    for number in range(READERS):
        edge = {"auditStamp": STAMP, "dataset": HUB, "type": "VIEW"}
        yield HUB.replace("hub", f"reader_{number}"), "upstreamLineage", {"upstreams": [edge]}
    yield wide_table(seed)
    for day, job in product(range(DAYS), range(DAILY_JOBS)):
        yield from _daily_run(job, day)


def wide_table(seed):
    rng = random.Random(seed)
    words = Words(rng)
    columns = [f"{words.some(1, 2, '_')}_{number}" for number in range(COLUMNS)]
    return WIDE, "schemaMetadata", _schema(rng, words, "wide", "urn:li:dataPlatform:postgres", columns)


def daily_table(job):
    return HUB.replace("hub", f"daily_{job}")


def _daily_run(job, day):
    run, time = f"urn:li:dataProcessInstance:daily-{job}-{day}", _FIRST_DAY + day * _DAY
    template = f"urn:li:dataJob:(urn:li:dataFlow:(airflow,daily,PROD),job_{job})"
    result = {"type": "SUCCESS", "nativeResultType": "airflow"}
    for aspect, value in {
        "Properties": {"name": f"job_{job} {day}", "created": {**STAMP, "time": time}},
        "Relationships": {"parentTemplate": template, "upstreamInstances": []},
        "Output": {"outputs": [daily_table(job)]},
        "RunEvent": {"timestampMillis": time, "status": "COMPLETE", "result": result},
    }.items():
        yield run, f"dataProcessInstance{aspect}", value
    fields = [{"fieldPath": name, "nullCount": day, "uniqueCount": 1000 + day} for name in COMMON.split()[:20]]
    profile = {"timestampMillis": time, "rowCount": 1000 + day, "fieldProfiles": fields}
    yield daily_table(job), "datasetProfile", profile


def _schema(rng, words, name, platform, columns):
    fields = []
    for column in columns:
        kind, native = rng.choice(TYPES)
        type_ = {"type": {f"com.linkedin.schema.{kind}Type": {}}}
        flags = {"nullable": True, "recursive": False, "isPartOfKey": False}
        fields.append({"fieldPath": column, "type": type_, "nativeDataType": native, **flags})
        if rng.random() < 0.3:
            fields[-1]["description"] = words.some(3, 10)
    return {
        "schemaName": name,
        "platform": platform,
        "version": 0,
        "created": STAMP,
        "lastModified": STAMP,
        "hash": "",
        "platformSchema": {"com.linkedin.schema.MySqlDDL": {"tableSchema": ""}},
        "fields": fields,
    }


def _lineage(rng, urn, sources, columns_of):
    sources = sources[: rng.randint(1, 3)]
    value = {"upstreams": [{"auditStamp": STAMP, "dataset": source, "type": "TRANSFORMED"} for source in sources]}
    if rng.random() < 0.2:
        value["fineGrainedLineages"] = [
            {
                "upstreamType": "FIELD_SET",
                "upstreams": [f"urn:li:schemaField:({source},{rng.choice(columns_of[source])})"],
                "downstreamType": "FIELD",
                "downstreams": [f"urn:li:schemaField:({urn},{column})"],
                "confidenceScore": 1.0,
            }
            for column in columns_of[urn]
            for source in [rng.choice(sources)]
        ]
    return value


def proposal(urn, aspect, value):
    return {
        "entityType": urn.split(":")[2],
        "entityUrn": urn,
        "changeType": "UPSERT",
        "aspectName": aspect,
        "aspect": {"value": json.dumps(value), "contentType": "application/json"},
        "systemMetadata": {"lastObserved": 1_700_000_000_000, "runId": "bench", "lastRunId": "no-run-id-provided"},
    }


def batches(records, size=100):
    """Request bodies for ingestProposalBatch."""
    return [
        json.dumps({"proposals": [proposal(*record) for record in records[at : at + size]], "async": "true"}).encode()
        for at in range(0, len(records), size)
    ]
