"""Downloading a search, changing its cells, and loading it back."""

import base64
import csv
import io

from tests.support.api import ok


def parse(content):
    """The rows by name."""
    return {row["name"]: row for row in csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline=""))}


def download(api, **params):
    return parse(api.get("/ui/search.csv", **{"kind": "dataset", "columns": "true", **params}).content)


def saved(rows, **dialect):
    file = io.StringIO()
    writer = csv.DictWriter(file, next(iter(rows.values())), **dialect)
    writer.writeheader()
    writer.writerows(rows.values())
    return file.getvalue()


def try_load(api, rows, **options):
    content = saved(rows).encode() if isinstance(rows, dict) else rows
    return api.post("/v1/edits", {"file": base64.b64encode(content).decode(), **options})


def load(api, rows, **options):
    return ok(try_load(api, rows, **options))


def errors(api, rows, **options):
    return {one["line"]: one["message"] for one in load(api, rows, dry_run=True, **options)["errors"]}


def roll_back(api, run):
    return ok(api.post("/v1/edits/rollback", {"run": run}))


def values(rows):
    return {name: {**row, "revision": None, "tags": sorted(row["tags"].split("; "))} for name, row in rows.items()}
