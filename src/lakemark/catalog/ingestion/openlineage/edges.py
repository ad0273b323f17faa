"""The lineage that events state, and the aspects that hold it."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.formats.openlineage import INDIRECT
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.store import nodes

COLUMNS = "openLineageColumns"
FINE_GRAINED = "fineGrainedLineages"


class ColumnEdge(NamedTuple):
    # A column or, for an indirect use, a table.
    downstream: str
    operation: str
    upstream: str

    @property
    def is_indirect(self) -> bool:
        return urns.split_column(self.downstream) is None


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


def _columns_in(value: Json, details: Json) -> list[ColumnEdge]:
    return [ColumnEdge(use["downstream"], INDIRECT, use["upstream"]) for use in details.get("indirect", ())] + [
        ColumnEdge(downstream, entry.get("transformOperation", ""), upstream)
        for entry in value.get(FINE_GRAINED, ())
        for downstream in entry.get("downstreams", ())
        for upstream in entry.get("upstreams", ())
    ]


def in_job(value: Json, details: Json) -> Edges:
    return Edges(value.get("inputDatasets", []), value.get("outputDatasets", []), _columns_in(value, details))


def for_job(edges: Edges) -> Json:
    return {"inputDatasets": edges.inputs, "outputDatasets": edges.outputs, **_fine_grained(edges.columns)}


def in_table(urn: str, value: Json, details: Json) -> Edges:
    return Edges([entry["dataset"] for entry in value.get("upstreams", ())], [urn], _columns_in(value, details))


def for_table(edges: Edges) -> Json:
    upstreams = [{"dataset": urn, "type": "TRANSFORMED"} for urn in edges.inputs]
    fine = _fine_grained(edges.columns)
    return {"upstreams": upstreams, **fine} if upstreams or fine else {}


def for_details(edges: Edges) -> Json:
    uses = [{"upstream": one.upstream, "downstream": one.downstream} for one in edges.columns if one.is_indirect]
    return {"indirect": uses} if uses else {}


def _fine_grained(columns: Iterable[ColumnEdge]) -> Json:
    entries = [
        {
            "upstreamType": "FIELD_SET",
            "upstreams": [edge.upstream for edge in group],
            "downstreamType": "FIELD",
            "downstreams": [downstream],
            **({"transformOperation": operation} if operation else {}),
        }
        for (downstream, operation), group in groupby(
            sorted(one for one in columns if not one.is_indirect), lambda edge: edge[:2]
        )
    ]
    return {FINE_GRAINED: entries} if entries else {}
