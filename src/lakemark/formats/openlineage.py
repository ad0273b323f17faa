"""Reading OpenLineage's run, job and dataset events. Facets that Lakemark does not use are not looked at."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Raw, Struct, field

from lakemark.formats.openlineage_facets import ABSENT, FacetReader, Labels, Lifecycle, Name, QualifiedName
from lakemark.formats.openlineage_names import locate
from lakemark.formats.openlineage_quality import Quality, QualityFacets, read_quality
from lakemark.model import codec, limits
from lakemark.model.errors import Invalid, TooLarge, clip
from lakemark.model.locations import Location

# It can be blank, as that of an index which pandas has written. Such a column is left out.
_ColumnName = Annotated[str, Meta(pattern=r"^[^\x00]*$", max_length=limits.URN_CHARS)]
RunState = Literal["START", "RUNNING", "COMPLETE", "ABORT", "FAIL", "OTHER"]
# Tags do not follow a column edge whose operation has this word.
MASKING = "MASKING"
# The operation of a column that a dataset is only joined, filtered, grouped or sorted by.
INDIRECT = "INDIRECT"


class _Transformation(Struct):
    type: str
    subtype: str | None = None
    masking: bool | None = None


class _InputField(QualifiedName):
    field: _ColumnName
    transformations: list[_Transformation] | None = None


class _OutputField(Struct, rename="camel"):
    input_fields: list[_InputField]
    # What producers sent before each input had its own transformations.
    transformation_type: str | None = None


class _ColumnLineage(Struct):
    fields: dict[_ColumnName, _OutputField] | None = None
    dataset: list[_InputField] | None = None


class _Field(Struct):
    name: _ColumnName | None = None
    type: str | None = None
    description: str | None = None
    fields: "list[_Field] | None" = None


class _Schema(Struct):
    fields: list[_Field] | None = None


class _Documentation(Struct):
    description: str | None = None


class _DatasetFacets(QualityFacets, rename="camel"):
    schema: _Schema | None = None
    documentation: _Documentation | None = None
    column_lineage: _ColumnLineage | None = None
    symlinks: Raw = ABSENT
    lifecycle_state_change: Raw = ABSENT
    tags: Raw = ABSENT
    ownership: Raw = ABSENT
    dbt_model: Raw = field(default=ABSENT, name="dbt_model")


class _Dataset(QualifiedName, rename="camel"):
    facets: _DatasetFacets | None = None
    input_facets: QualityFacets | None = None
    output_facets: QualityFacets | None = None


class _Sql(Struct):
    query: str | None = None
    dialect: object = None


class _JobType(Struct, rename="camel"):
    integration: str | None = None
    job_type: str | None = None


class _JobFacets(Struct, rename="camel"):
    documentation: _Documentation | None = None
    sql: _Sql | None = None
    job_type: _JobType | None = None
    tags: Raw = ABSENT
    ownership: Raw = ABSENT


class _Job(QualifiedName):
    facets: _JobFacets | None = None


class _RunId(Struct, rename="camel"):
    run_id: Name


class _Parent(Struct):
    run: _RunId


class _RunFacets(Struct):
    parent: _Parent | None = None


class _Run(_RunId):
    facets: _RunFacets | None = None


class _Event(Struct, rename="camel"):
    event_time: str
    event_type: RunState | None = None
    schema_url: str | None = field(default=None, name="schemaURL")
    run: _Run | None = None
    job: _Job | None = None
    dataset: _Dataset | None = None
    inputs: list[_Dataset] | None = None
    outputs: list[_Dataset] | None = None


class Column(NamedTuple):
    path: str
    type: str
    description: str | None


class Derivation(NamedTuple):
    """A column whose values go into one of the dataset's. An `INDIRECT` one shapes them all, and has no `column`."""

    column: str
    source: Location
    source_column: str
    operation: str


class Dataset(NamedTuple):
    location: Location
    namespace: str = ""
    description: str | None = None
    columns: Sequence[Column] = ()
    derivations: Sequence[Derivation] = ()
    # Its other names.
    links: Sequence[Location] = ()
    lifecycle: Lifecycle = Lifecycle()
    labels: Labels = Labels(None, None)
    # A dbt model that is no table: its SQL is put into that of its readers.
    is_ephemeral: bool = False
    quality: Quality = Quality()


class EventJob(NamedTuple):
    namespace: str
    name: str
    type: str | None
    description: str | None
    sql: str | None
    dialect: str
    labels: Labels


class EventRun(NamedTuple):
    id: str
    state: RunState
    parent: str | None


class Event(NamedTuple):
    """A job event has no run. A dataset event has no job either, and its dataset is the one output."""

    time: datetime
    job: EventJob | None
    run: EventRun | None
    inputs: list[Dataset]
    outputs: list[Dataset]
    warnings: list[str]
    # The URNs of jobs whose inputs are this one's too.
    through: Sequence[str] = ()

    @property
    def is_done(self) -> bool:
        """Whether what it describes has happened."""
        return self.run is None or self.run.state == "COMPLETE"

    @property
    def locations(self) -> list[Location]:
        sources = (one.source for dataset in self.outputs for one in dataset.derivations)
        return list(dict.fromkeys([*(dataset.location for dataset in (*self.outputs, *self.inputs)), *sources]))


def read_event(body: bytes | Raw) -> Event:
    sent = codec.parse(body, _Event, "the event")
    time, reader = _time(sent.event_time), FacetReader()
    if sent.run is None and (sent.event_type or (sent.schema_url or "").endswith("/RunEvent")):
        raise Invalid("a run event needs run.runId")
    if sent.job is None:
        if sent.dataset is None or sent.run:
            raise Invalid('an event needs a "job", or else a "dataset" and no "run"')
        event = Event(time, None, None, [], [_dataset(sent.dataset, reader)._replace(derivations=[])], reader.warnings)
    else:
        inputs, outputs = ([_dataset(one, reader) for one in side or ()] for side in (sent.inputs, sent.outputs))
        run = _run(sent.run, sent.event_type) if sent.run else None
        event = Event(time, _job(sent.job, reader), run, inputs, outputs, reader.warnings)
    listed = [*event.inputs, *event.outputs]
    if (count := max(len(event.locations), len(listed), sum(len(one.links) for one in listed))) > limits.EVENT_DATASETS:
        raise TooLarge(f"the event names {count:,} datasets; the limit is {limits.EVENT_DATASETS:,}")
    return event


def split_batch(body: bytes) -> list[Raw]:
    found = codec.parse(body, list[Raw], "the batch")
    if len(found) > limits.BATCH_EVENTS:
        raise TooLarge(f"the batch has {len(found):,} events; the limit is {limits.BATCH_EVENTS:,}")
    return found


def _time(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise Invalid(f'eventTime must be an ISO 8601 time, not "{clip(text)}"') from None


def _run(run: _Run, state: RunState | None) -> EventRun:
    parent = run.facets.parent if run.facets else None
    return EventRun(run.run_id.strip(), state or "OTHER", parent.run.run_id.strip() if parent else None)


def _job(job: _Job, reader: FacetReader) -> EventJob:
    facets = job.facets or _JobFacets()
    kind = facets.job_type or _JobType()
    return EventJob(
        job.namespace.strip(),
        job.name.strip(),
        " ".join(filter(None, (kind.integration, kind.job_type))) or None,
        facets.documentation.description if facets.documentation else None,
        facets.sql.query if facets.sql else None,
        str(facets.sql.dialect or "").lower() if facets.sql else "",
        reader.labels(facets.tags, facets.ownership),
    )


def _dataset(dataset: _Dataset, reader: FacetReader) -> Dataset:
    facets = dataset.facets or _DatasetFacets()
    columns = {column.path: column for column in _columns((facets.schema or _Schema()).fields or (), ())}
    if len(columns) > limits.TABLE_FIELDS:
        raise TooLarge(f'"{clip(dataset.name)}" has {len(columns):,} fields; the limit is {limits.TABLE_FIELDS:,}')
    description = facets.documentation.description if facets.documentation else None
    return Dataset(
        locate(dataset.namespace, dataset.name),
        dataset.namespace,
        description,
        list(columns.values()),
        list(_derivations(facets.column_lineage or _ColumnLineage())),
        reader.links(facets.symlinks),
        reader.lifecycle(facets.lifecycle_state_change),
        reader.labels(facets.tags, facets.ownership),
        reader.is_ephemeral(facets.dbt_model),
        read_quality(reader, dataset.input_facets, dataset.output_facets, facets),
    )


def _derivations(facet: _ColumnLineage) -> Iterator[Derivation]:
    """The entries of `dataset` concern every row, and no column takes their values."""
    stated = [(INDIRECT, "", source) for source in facet.dataset or ()]
    for name, output in (facet.fields or {}).items():
        for source in output.input_fields:
            direct = [one for one in source.transformations or () if one.type.upper() != INDIRECT]
            if len(direct) < len(source.transformations or ()):
                stated.append((INDIRECT, "", source))
            if name.strip() and (direct or not source.transformations):
                stated.append((_operation(direct, output.transformation_type), name, source))
    for operation, name, source in stated:
        if source.field.strip():
            yield Derivation(name, locate(source.namespace, source.name), source.field, operation)


def _columns(fields: Sequence[_Field], above: tuple[str, ...]) -> Iterator[Column]:
    if len(above) > limits.JSON_DEPTH:
        raise Invalid(f"a schema's fields are nested more than {limits.JSON_DEPTH} levels deep")
    for one in fields:
        path = (*above, one.name if one.name and one.name.strip() else "")
        if path[-1]:
            yield Column(".".join(filter(None, path)), one.type or "", one.description)
        yield from _columns(one.fields or (), path)


def _operation(direct: Sequence[_Transformation], overall: str | None) -> str:
    """An input that also arrives unmasked is not masked."""
    clear = [one for one in direct if not one.masking]
    if (direct and not clear) or (overall or "").upper() == "MASKED":
        return MASKING
    return ",".join(sorted({one.subtype.upper() for one in clear if one.subtype})) or (overall or "").upper()
