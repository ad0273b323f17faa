"""Storing an event, in one transaction."""

from collections.abc import Mapping
from functools import cache

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.openlineage.datasets import column_speller, describe
from lakemark.catalog.ingestion.openlineage.identity import DatasetIdentity
from lakemark.catalog.ingestion.openlineage.jobs import StatedColumnEdge, Statement, record_job
from lakemark.formats.openlineage import Event
from lakemark.model import urns
from lakemark.model.access import Right
from lakemark.model.columns import SCHEMA
from lakemark.model.errors import Forbidden, clip
from lakemark.model.locations import Location
from lakemark.store import nodes


@operation
def record(edit: Editor, event: Event) -> None:
    """The caller must be able to see what the job reads, and to change what it writes."""
    identity = DatasetIdentity(edit)
    found = {location: identity.resolve(location) for location in event.locations}
    known = nodes.by_urns(unfiltered(edit), set(found.values()))
    closed = {urn for urn, node in known.items() if node.exists and not edit.authorizer.rights(node) & Right.WRITE}
    for dataset in event.inputs:
        if found[dataset.location] not in closed:
            describe(edit, identity.source, found[dataset.location], event.time, dataset, is_written=False)
    for dataset in event.outputs:
        if (urn := found[dataset.location]) in closed:
            raise Forbidden(f'{clip(edit.caller.name)} may not change the output "{clip(known[urn].name)}"')
        describe(edit, identity.source, urn, event.time, dataset, is_written=True)
    if event.job:
        inputs, outputs = (sorted({found[one.location] for one in side}) for side in (event.inputs, event.outputs))
        record_job(edit, event.time, event.job, event.run, Statement(inputs, outputs, _columns(edit, event, found)))


def _columns(edit: Editor, event: Event, found: Mapping[Location, str]) -> list[StatedColumnEdge]:
    edit.flush()
    speller = cache(lambda urn: column_speller(edit.current(urn, SCHEMA)))

    def column(location: Location, name: str) -> str:
        return urns.column(found[location], speller(found[location])(name))

    edges = {
        StatedColumnEdge(column(dataset.location, one.column), one.operation, column(one.source, one.source_column))
        for dataset in event.outputs
        for one in dataset.derivations
    }
    # A later run could not replace edges that the caller cannot see.
    if edit.authorizer.hidden_urns({end for edge in edges for end in (edge.upstream, edge.downstream)}):
        raise Forbidden(f"{clip(edit.caller.name)} may not state lineage of some of these columns")
    return sorted(edge for edge in edges if edge.upstream != edge.downstream)
