"""Lineage that was traced from SQL, as the aspects that state it."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

from lakemark.model import urns
from lakemark.model.codec import Json

LINEAGE = "upstreamLineage"
# What DataHub's model has no place for: the columns that a query only joins, filters, groups or sorts by, and
# the columns whose sources could not be traced.
DETAILS = "lineageDetails"
# The transformation of an edge that is a guess.
UNTRACED = "UNTRACED"
# The reason for a column that a table has, and that its query does not make.
NOT_SELECTED = "the query does not select it"
# With the time in it, each run would be a change.
NO_STAMP = {"time": 0, "actor": "urn:li:corpuser:unknown"}
# A table, as whoever asks for the trace knows it, and one of its columns.
TracedColumn = tuple[Hashable, str]


@dataclass
class QueryLineage:
    tables: list[Hashable] = field(default_factory=list)
    # By column of the result, those that it is computed from. A constant has none.
    columns: dict[str, frozenset[TracedColumn]] = field(default_factory=dict)
    # The columns that it only joins, filters, groups or sorts by.
    indirect: frozenset[TracedColumn] = frozenset()
    # By column of the result, why its sources are only a guess.
    untraced: dict[str, str] = field(default_factory=dict)
    # Whether `columns` lacks some, such as when the query takes `*` from a table whose columns are not known.
    is_partial: bool = False
    # By column of the result, the one that it is an unchanged copy of.
    copies: dict[str, TracedColumn] = field(default_factory=dict)


def lineage_aspects(urn: str, traced: QueryLineage, urn_of: Callable[[Any], str], type_: str) -> dict[str, Json]:
    """For the table that the query makes. `type_` is VIEW or TRANSFORMED. An aspect that says nothing is empty."""

    def named(found: Iterable[TracedColumn]) -> list[str]:
        return sorted({urns.column(urn_of(table), name) for table, name in found})

    tables = sorted({urn_of(table) for table in traced.tables} - {urn})
    columns = [
        {
            "upstreamType": "FIELD_SET",
            "upstreams": sources,
            "downstreamType": "FIELD",
            "downstreams": [urns.column(urn, name)],
            **({"transformOperation": UNTRACED, "confidenceScore": 0.0} if name in traced.untraced else {}),
        }
        for name, found in traced.columns.items()
        if (sources := [source for source in named(found) if source != urns.column(urn, name)])
    ]
    lineage = {"upstreams": [{"dataset": table, "type": type_, "auditStamp": NO_STAMP} for table in tables]}
    details = {
        "indirect": [
            {"upstream": column, "downstream": urn}
            for column in named(one for one in traced.indirect if urn_of(one[0]) != urn)
        ],
        "untraced": [{"fieldPath": name, "reason": reason} for name, reason in traced.untraced.items()],
    }
    return {
        LINEAGE: {**lineage, **({"fineGrainedLineages": columns} if columns else {})} if tables else {},
        DETAILS: {name: entries for name, entries in details.items() if entries},
    }
