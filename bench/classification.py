"""Personal data found from Spider's schemas alone, against model-made labels."""

import csv
import json
import tempfile
from pathlib import Path

from bench.catalogs import ingest
from bench.driver import lakemark
from bench.generator import batches
from bench.relevance import DATA, record, tables
from bench.table import at_least, figure


def _types():
    """By `database.table` and column."""
    return {
        (f"{database['db_id']}.{database['table_names_original'][at]}", column): type_
        for database in json.loads((DATA / "tables.json").read_text())
        for (at, column), type_ in zip(database["column_names_original"], database["column_types"], strict=True)
    }


def _suggested(folder, records):
    """By `database.table` and column, the kind."""
    with (
        tempfile.TemporaryDirectory(dir=folder) as name,
        lakemark(Path(name) / "data") as server,
        server.http() as http,
    ):
        ingest(server, batches(records))
        job = http.post("/v1/classify", json={"urn": "urn:li:metalake:default"}).json()
        assert http.get(f"/v1/jobs/{job['id']}", params={"wait": 60}).json()["status"] == "succeeded"
        page = http.get("/v1/suggestions", params={"limit": 1000}).json()
    assert page["cursor"] is None
    return {(one["urn"].split(",")[1], one["name"]): one["kind"] for one in page["suggestions"]}


def _scores(found, labels):
    found = {key for key in found if labels.get(key) != "unclear"}
    wanted = {key for key, label in labels.items() if label != "unclear"}
    return len(found & wanted) / len(found), len(found & wanted) / len(wanted)


def spider(bench):
    databases, types = set((DATA / "labelled_databases.txt").read_text().split()), _types()
    with (DATA / "personal_columns.csv").open(newline="") as file:
        labels = {(f"{row['database']}.{row['table']}", row["column"]): row["label"] for row in csv.DictReader(file)}
    records = [record(name, *parts) for name, parts in tables().items() if name.partition(".")[0] in databases]
    untyped = _scores(_suggested(bench.folder, records), labels)
    for _, _, schema in records:
        for field in schema["fields"]:
            field["nativeDataType"] = types[schema["schemaName"], field["fieldPath"]]
    precision, recall = _scores(_suggested(bench.folder, records), labels)
    yield at_least("Personal columns in Spider's schemas: precision", f"{precision:.3f}", "", precision, 0.88)
    yield at_least("The same: recall", f"{recall:.3f}", "", recall, 0.82)
    yield figure("The same, if every column is typed as text", "precision {:.3f}, recall {:.3f}".format(*untyped))
