"""Spider's questions, asked of Lakemark and of plain BM25 over the same tables."""

import json
import os
import tempfile
from pathlib import Path

import tantivy

from bench.catalogs import ingest
from bench.driver import lakemark
from bench.generator import batches
from bench.table import at_least
from lakemark.search.analysis import words

DATA = Path(os.environ.get("LAKEMARK_TEST_DATA", Path(__file__).parents[2] / "shared" / "data")) / "spider"
PLATFORM = "urn:li:dataPlatform:sqlite"


def urn_of(name):
    return f"urn:li:dataset:({PLATFORM},{name},PROD)"


def tables():
    """By `database.table`, its columns and its foreign keys as (column, table, column)."""
    found = {}
    for database in json.loads((DATA / "tables.json").read_text()):
        names = [f"{database['db_id']}.{name}" for name in database["table_names_original"]]
        columns = database["column_names_original"]
        found |= {name: ([column for at, column in columns if at == n], []) for n, name in enumerate(names)}
        for own, other in database["foreign_keys"]:
            found[names[columns[own][0]]][1].append((columns[own][1], names[columns[other][0]], columns[other][1]))
    return found


def record(name, columns, keys):
    def column(table, path):
        return f"urn:li:schemaField:({urn_of(table)},{path.replace('(', '%28').replace(')', '%29')})"

    type_ = {"type": {"com.linkedin.schema.StringType": {}}}
    schema = {
        "schemaName": name,
        "platform": PLATFORM,
        "version": 0,
        "hash": "",
        "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
        "fields": [{"fieldPath": path, "type": type_, "nativeDataType": "text"} for path in columns],
        "foreignKeys": [
            {
                "name": own,
                "sourceFields": [column(name, own)],
                "foreignDataset": urn_of(table),
                "foreignFields": [column(table, other)],
            }
            for own, table, other in keys
        ],
    }
    return urn_of(name), "schemaMetadata", schema


def plain_bm25(known):
    """Tantivy's own, with English stemming, over one field of each table's name and columns."""
    schema = (
        tantivy.SchemaBuilder().add_text_field("name", stored=True).add_text_field("text", tokenizer_name="en_stem")
    )
    index = tantivy.Index(schema.build())
    writer = index.writer(num_threads=1)
    for name, (columns, _) in known.items():
        writer.add_document(tantivy.Document(name=name, text=" ".join(words(" ".join([name, *columns])))))
    writer.commit()
    index.reload()
    searcher = index.searcher()

    def ask(question):
        hits = searcher.search(index.parse_query(" ".join(words(question)), ["text"]), 10).hits
        return [searcher.doc(address)["name"][0] for _, address in hits]

    return ask


def scores(ask, questions):
    """The mean share of a question's tables among the first ten hits, and how often the first hit is one."""
    shares, firsts = [], []
    for one in questions:
        needed = {f"{one['database']}.{table}".lower() for table in one["tables"]}
        found = [name.lower() for name in ask(one["question"])]
        shares.append(len(needed & set(found)) / len(needed))
        firsts.append(bool(needed & set(found[:1])))
    return sum(shares) / len(shares), sum(firsts) / len(firsts)


def spider(bench):
    known, questions = tables(), json.loads((DATA / "questions.json").read_text())
    with (
        tempfile.TemporaryDirectory(dir=bench.folder) as name,
        lakemark(Path(name) / "data") as server,
        server.http() as http,
    ):
        ingest(server, batches([record(table, *parts) for table, parts in known.items()]))

        def ask(question):
            hits = http.get("/v1/search", params={"q": question, "kind": "dataset", "limit": 10}).json()["hits"]
            return [hit["urn"].split(",")[1] for hit in hits]

        ours, plain = scores(ask, questions), scores(plain_bm25(known), questions)
    rows = ("Spider's questions: needed tables in the first ten", 0.93), ("The same: a needed table first", 0.66)
    for (work, target), own, other in zip(rows, ours, plain, strict=True):
        yield at_least(work, f"{own:.3f}", f"Plain BM25: {other:.3f}", own, target, also=own > other)
