"""Events of `dbt-ol`, which takes ephemeral models and some CTEs for tables, and does not see through them."""

from collections.abc import Sequence
from functools import cache
from typing import cast

from lakemark.catalog.core.identity import Resolver
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.ingestion.openlineage.jobs import job_urn
from lakemark.formats.dbt_adapters import adapter_of
from lakemark.formats.openlineage import INDIRECT, Column, Dataset, Derivation, Event, EventJob
from lakemark.formats.openlineage_names import locate
from lakemark.model import limits
from lakemark.model.columns import SCHEMA, column_name
from lakemark.model.lineage import UNTRACED, QueryLineage
from lakemark.model.locations import Location

_MODEL, _SNAPSHOT, _TEST = "DBT MODEL", "DBT SNAPSHOT", "DBT TEST"


def is_of_dbt(event: Event) -> bool:
    return event.job is not None and event.job.type in (_MODEL, _SNAPSHOT, _TEST)


def with_real_tables(snapshot: Snapshot, event: Event) -> Event:
    """A model's lineage is traced from its SQL. That takes a while, so it is done before the event's transaction."""
    job, resolver = event.job, Resolver(snapshot)
    assert job is not None
    is_test = job.type == _TEST

    def is_table(one: Dataset) -> bool:
        """A test does not say whether its model is ephemeral, and with structured logs it names itself as a table."""
        return not one.is_ephemeral and (not is_test or resolver.locate(one.location).node is not None)

    inputs = [one for one in event.inputs if is_table(one)]
    outputs = [_without_ctes(one, event.inputs) for one in event.outputs if is_table(one)]
    if job.sql and not is_test and len(outputs) == 1:
        if len(job.sql) > limits.EVENT_SQL_CHARS:
            event.warnings.append(f"the SQL was not traced, as it has over {limits.EVENT_SQL_CHARS:,} characters")
        elif (traced := _trace(snapshot, resolver, job, inputs, outputs[0])).tables:
            read = {table: Dataset(table) for table in cast(list[Location], traced.tables)}
            read |= {one.location: one for one in inputs}
            read.pop(outputs[0].location, None)
            return event._replace(inputs=[*read.values()], outputs=[_described(outputs[0], traced, job.type == _MODEL)])
    # With structured logs there is no SQL, but an ephemeral model has a run. Its job keeps its inputs for its readers.
    if len(event.outputs) == 1 and event.outputs[0].is_ephemeral:
        job = job._replace(name=_job_name(event.outputs[0].location))
    through = [job_urn(job.namespace, _job_name(one.location)) for one in event.inputs if one.is_ephemeral]
    return event._replace(job=job, inputs=inputs, outputs=outputs, through=through)


def _job_name(ephemeral: Location) -> str:
    return f"ephemeral.{ephemeral.name}"


def _without_ctes(output: Dataset, inputs: Sequence[Dataset]) -> Dataset:
    """dbt names every table with its schema."""
    ephemeral = {one.location for one in inputs if one.is_ephemeral}
    real = [one for one in output.derivations if len(one.source.path) > 1 and one.source not in ephemeral]
    return output._replace(derivations=real)


def _trace(
    snapshot: Snapshot, resolver: Resolver, job: EventJob, inputs: Sequence[Dataset], output: Dataset
) -> QueryLineage:
    """Its tables are `Location`s."""
    from lakemark.sources.sql.lineage import trace
    from lakemark.sources.sql.values import Table

    listed = {one.location.name.casefold(): one.location for one in (output, *inputs)}

    def place(parts: tuple[str, ...]) -> Location | None:
        if len(parts) < 2 or parts[-2].casefold() in ("information_schema", "pg_catalog"):
            return None
        location = locate(output.namespace, ".".join([*output.location.path[: -len(parts)], *parts]))
        return listed.get(location.name.casefold(), location)

    @cache
    def with_columns(parts: tuple[str, ...]) -> Table:
        node = resolver.locate(location).node if (location := place(parts)) else None
        fields = (
            f for one in snapshot.load([node] if node else [], [SCHEMA]) for f in one.value(SCHEMA).get("fields", ())
        )
        names = dict.fromkeys(column_name(field["fieldPath"]) for field in fields)
        return Table(
            location, [name for name in names if name.partition(".")[0] not in names or "." not in name] or None
        )

    dialect = adapter_of(job.dialect or output.location.platform).dialect
    traced = trace(job.sql or "", dialect, with_columns)
    if traced.untraced:
        # The catalog's columns can be older than this run, or only those that somebody has documented.
        by_name = trace(job.sql or "", dialect, lambda parts: Table(place(parts), None))
        for name in (by_name.columns.keys() & traced.untraced.keys()) - by_name.untraced.keys():
            traced.columns[name] = by_name.columns[name]
            del traced.untraced[name]
    return traced


def _described(output: Dataset, traced: QueryLineage, is_model: bool) -> Dataset:
    """A model has the columns that it selects. Its readers need them to expand a `*`."""
    listed = {column.path.casefold(): column for column in output.columns}
    derivations = [
        Derivation(name, cast(Location, table), column, UNTRACED if name in traced.untraced else "")
        for name, found in traced.columns.items()
        for table, column in found
    ]
    if traced.is_partial:
        # With indirect uses, impact would take it that the other columns are not read.
        return output._replace(derivations=derivations or output.derivations)
    derivations += [Derivation("", cast(Location, table), column, INDIRECT) for table, column in traced.indirect]
    selected = {name.casefold(): Column(name, "", None) for name in traced.columns if is_model}
    return output._replace(columns=[*(selected | listed).values()], derivations=derivations)
