"""The lineage that events state, and the aspects that hold it."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model.codec import Json
from lakemark.store import nodes

COLUMNS = "openLineageColumns"
FINE_GRAINED = "fineGrainedLineages"


class ColumnEdge(NamedTuple):
    downstream: str
    operation: str
    upstream: str


class Edges(NamedTuple):
    """The lineage of one event, of a whole run, or of a job."""

    inputs: list[str]
    outputs: list[str]
    columns: list[ColumnEdge]


def respelt(edit: Editor, edges: Edges) -> Edges:
    """Sorted, and by today's URNs: a table may have been merged since, or a column renamed."""
    named = {*edges.inputs, *edges.outputs, *(end for one in edges.columns for end in (one.upstream, one.downstream))}
    known = nodes.by_urns(unfiltered(edit), named) if named else {}
    now = {urn: known[urn].urn if urn in known else urn for urn in named}
    columns = {ColumnEdge(now[one.downstream], one.operation, now[one.upstream]) for one in edges.columns}
    return Edges(sorted({now[urn] for urn in edges.inputs}), sorted({now[u] for u in edges.outputs}), sorted(columns))


def listed_columns(edit: Editor, urn: str) -> list[ColumnEdge]:
    return [ColumnEdge(*map(edge.get, ColumnEdge._fields)) for edge in edit.current(urn, COLUMNS).get("edges", ())]


def columns_in(value: Json) -> list[ColumnEdge]:
    return [
        ColumnEdge(downstream, entry.get("transformOperation", ""), upstream)
        for entry in value.get(FINE_GRAINED, ())
        for downstream in entry.get("downstreams", ())
        for upstream in entry.get("upstreams", ())
    ]


def in_job(value: Json) -> Edges:
    return Edges(value.get("inputDatasets", []), value.get("outputDatasets", []), columns_in(value))


def for_job(edges: Edges) -> Json:
    return {"inputDatasets": edges.inputs, "outputDatasets": edges.outputs, **_fine_grained(edges.columns)}


def in_table(urn: str, value: Json) -> Edges:
    return Edges([entry["dataset"] for entry in value.get("upstreams", ())], [urn], columns_in(value))


def for_table(edges: Edges) -> Json:
    upstreams = [{"dataset": urn, "type": "TRANSFORMED"} for urn in edges.inputs]
    return {"upstreams": upstreams, **_fine_grained(edges.columns)} if upstreams or edges.columns else {}


def _fine_grained(columns: Iterable[ColumnEdge]) -> Json:
    entries = [
        {
            "upstreamType": "FIELD_SET",
            "upstreams": [edge.upstream for edge in group],
            "downstreamType": "FIELD",
            "downstreams": [downstream],
            **({"transformOperation": operation} if operation else {}),
        }
        for (downstream, operation), group in groupby(sorted(columns), lambda edge: edge[:2])
    ]
    return {FINE_GRAINED: entries} if entries else {}
