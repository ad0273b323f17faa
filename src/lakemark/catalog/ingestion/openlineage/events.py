"""Storing an event, in one transaction."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.executor import Executor
from lakemark.catalog.core.identity import Resolver
from lakemark.catalog.core.statements import Source
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.openlineage import dbt, lifecycle, runs
from lakemark.catalog.ingestion.openlineage.clocks import WROTE, Clock, part_of, stamp
from lakemark.catalog.ingestion.openlineage.datasets import column_speller, describe
from lakemark.catalog.ingestion.openlineage.edges import ColumnEdge, Edges, respelt
from lakemark.catalog.ingestion.openlineage.identity import DatasetIdentity, tables_first
from lakemark.catalog.ingestion.openlineage.jobs import record_job
from lakemark.catalog.ingestion.openlineage.labels import label_parts
from lakemark.catalog.ingestion.openlineage.lineage import JobLineage
from lakemark.catalog.ingestion.openlineage.optional import Part, store_parts
from lakemark.catalog.ingestion.openlineage.quality import quality_parts
from lakemark.formats.openlineage import Event
from lakemark.model import sources, urns
from lakemark.model.access import Right
from lakemark.model.columns import SCHEMA
from lakemark.model.errors import Forbidden, clip
from lakemark.model.locations import FILE_STORES, Location
from lakemark.model.records import Caller
from lakemark.store import nodes

# A run that only does these to its outputs does not say that they have no inputs.
_LEAVING_DATA = ("ALTER", "RENAME", "DROP")


async def receive(catalog: Executor, caller: Caller, event: Event) -> None:
    if dbt.is_of_dbt(event):
        event = await catalog.read(caller, partial(dbt.with_real_tables, event=event))
    await catalog.write(caller, partial(record, event=event))


@operation
def record(edit: Editor, event: Event) -> None:
    """The caller must be able to see what the job reads, and to change what it writes."""
    edit.warnings += event.warnings
    identity = DatasetIdentity(edit)
    found = _resolve(edit, identity, event)
    known = nodes.by_urns(unfiltered(edit), set(found.values()))
    closed = {urn for urn, node in known.items() if not edit.authorizer.rights(node) & Right.WRITE}
    events, parts, measures = Source(edit, sources.EVENTS), list[Part](), list[Part]()
    events.preload(known)
    source = sources.job(event.job.namespace, event.job.name) if event.job else sources.EVENTS
    for dataset, is_written in [*((one, False) for one in event.inputs), *((one, True) for one in event.outputs)]:
        measures += quality_parts(event, urn := found[dataset.location], dataset, is_written)
        if urn not in closed:
            describe(edit, events, urn, event.time, dataset, is_written)
            parts += label_parts(source, event.time, urn, dataset.labels)
        elif is_written:
            raise Forbidden(f'{clip(edit.caller.name)} may not change the output "{clip(known[urn].name)}"')
    inputs, outputs = (sorted({found[one.location] for one in side}) for side in (event.inputs, event.outputs))
    if event.job:
        stated = Edges(sorted({*inputs, *_inputs_of(edit, event.through)}), outputs, _columns(edit, event, found))
        job = record_job(edit, source, event.time, event.job)
        parts += label_parts(source, event.time, job, event.job.labels)
        at = _record_lineage(edit, event, job, source, stated)
    else:
        at = stamp(event.time, event.outputs[0].lifecycle.change)
        Clock(edit, outputs[0]).advance(part_of(WROTE, source), at)
    # Having created a stand-in is no reason to say who has rights on it: it may turn out to be another's table.
    store_parts(edit, parts, as_creator=False)
    store_parts(edit, measures)
    store_parts(edit, list(_lifecycle_parts(edit, identity.resolver, event, found, at)))


def _resolve(edit: Editor, identity: DatasetIdentity, event: Event) -> dict[Location, str]:
    found: dict[Location, str] = {}
    for at, one in enumerate((*event.outputs, *event.inputs)):
        previous = one.lifecycle.previous if event.is_done and at < len(event.outputs) else None
        if one.links or previous or one.location not in found:
            found[one.location] = identity.resolve(one.location, one.links, previous)
    found |= {location: identity.resolve(location) for location in event.locations if location not in found}
    edit.flush()
    # One may have been merged into a later one.
    known = nodes.by_urns(unfiltered(edit), set(found.values()))
    return {location: known[urn].urn if urn in known else urn for location, urn in found.items()}


def _inputs_of(edit: Editor, jobs: Sequence[str]) -> Iterator[str]:
    for stored in edit.load([*edit.by_urns(jobs).values()], ["dataJobInputOutput"]) if jobs else ():
        yield from stored.value("dataJobInputOutput").get("inputDatasets", ())


def _record_lineage(edit: Editor, event: Event, job: str, source: str, stated: Edges) -> str:
    """Gives the stamp by which the run is ordered among others."""
    leaves_data = event.outputs and all(one.lifecycle.change in _LEAVING_DATA for one in event.outputs)
    at, is_whole = stamp(event.time, (stated, True) if leaves_data else stated), event.is_done and not leaves_data
    if event.run and runs.is_expired(edit, event.run):
        # What its other events said is gone, and this one alone could take inputs, and their tags, off an output.
        edit.warnings.append(f'the run "{clip(event.run.id)}" has expired, so its state and lineage were left out')
        return stamp(event.time, event.run.id)
    if event.run:
        at, is_whole = runs.record_run(edit, event.time, job, event.run, is_whole)
    stated = runs.gather(edit, event.run, stated) if event.run else respelt(edit, stated)
    JobLineage(edit, job, source).record(at, stated, is_whole)
    return at


def _lifecycle_parts(
    edit: Editor, resolver: Resolver, event: Event, found: Mapping[Location, str], at: str
) -> Iterator[Part]:
    for one in event.outputs:
        urn, names = found[one.location], tables_first([one.location, *one.links])
        is_drop, previous = event.is_done and one.lifecycle.change == "DROP", one.lifecycle.previous
        is_former = lifecycle.is_former_name(edit, resolver, urn, names[0])
        # A table that is swapped for a new one is renamed away and dropped, while its old name lives on.
        is_reused = is_former and one.lifecycle.change != "DROP" and names[0].platform not in FILE_STORES
        is_renamed = previous and (node := resolver.locate(previous).node) and node.urn == urn
        if event.is_done and (is_renamed or is_reused):
            yield Part(f"the new name of {clip(urn)} was left out", partial(lifecycle.set_name, event.time, urn, names))
        if (is_drop := is_drop and not is_former) or lifecycle.was_dropped(edit, urn):
            yield Part(f"{clip(urn)} keeps its status", partial(lifecycle.set_existence, urn, at, is_drop))


def _columns(edit: Editor, event: Event, found: Mapping[Location, str]) -> list[ColumnEdge]:
    edit.flush()
    speller = cache(lambda urn: column_speller(edit.current(urn, SCHEMA)))

    def column(location: Location, name: str) -> str:
        """With no name, the table itself."""
        return urns.column(found[location], speller(found[location])(name)) if name else found[location]

    edges = {
        ColumnEdge(column(dataset.location, one.column), one.operation, column(one.source, one.source_column))
        for dataset in event.outputs
        for one in dataset.derivations
        if one.column or found[one.source] != found[dataset.location]
    }
    # A later run could not replace edges that the caller cannot see.
    if edit.authorizer.hidden_urns({end for edge in edges for end in (edge.upstream, edge.downstream)}):
        raise Forbidden(f"{clip(edit.caller.name)} may not state lineage of some of these columns")
    return sorted(edge for edge in edges if edge.upstream != edge.downstream)
