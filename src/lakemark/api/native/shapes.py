"""The bodies of the native API, from which its OpenAPI document is made."""

from typing import Annotated, Any, Literal

from litestar.openapi import ResponseSpec
from msgspec import UNSET, Meta, Raw, Struct, UnsetType, field

from lakemark.catalog.lineage.impact import Impact
from lakemark.formats.change_views import ChangeView
from lakemark.model.queries import FacetValue, Relaxation
from lakemark.model.verdicts import Verdict

PROBLEM_TYPE = "application/problem+json"
Path = Annotated[list[str], Meta(description="The names from the metalake down to the entity itself.")]


class Problem(Struct):
    type: str
    title: str
    status: int
    detail: str


def problems(*statuses: int) -> dict[int, ResponseSpec]:
    meanings = {
        400: "The request is malformed, or breaks the model.",
        401: "The credentials are missing or wrong.",
        403: "The caller may not do this.",
        404: "There is no such entity.",
        409: "What was to be created exists.",
        410: "The cursor has expired, or that part of history was purged.",
        412: "A version is not the expected one.",
        413: "A stated limit was passed.",
        429: "Too much of something is open at once.",
        503: "The database or the index cannot answer now.",
    }
    return {
        status: ResponseSpec(Problem, False, meanings[status], PROBLEM_TYPE)
        for status in (400, 401, 403, *statuses, 429, 503)
    }


class Hit(Struct):
    urn: str
    name: str
    kind: str
    path: Path


class SearchResult(Struct):
    total: int
    hits: list[Hit]
    facets: Annotated[dict[str, list[FacetValue]], Meta(description="Only the first page has facets.")]
    cursor: Annotated[str | None, Meta(description="For the next page; null on the last.")]
    relaxed: Annotated[Relaxation | None, Meta(description="How the query was loosened, as it found too little.")]


class NameMatches(Struct):
    matches: list[Hit]
    similar: Annotated[list[Hit], Meta(description="If nothing matches, the best search hits.")]


class EntityView(Struct, omit_defaults=True):
    urn: str
    kind: str
    name: str
    path: Path
    removed: Annotated[bool, Meta(description="Whether it is soft-deleted, or a dropped column.")]
    aspects: dict[str, Any]
    combined: Annotated[dict[str, Any], Meta(description="The aspects that differ with its twins' taken in.")] = {}
    twins: Annotated[list[str], Meta(description="Its dbt entities and partitions.")] = []
    untraced: Annotated[dict[str, str], Meta(description="By column URN, why its lineage was not traced.")] = {}


class ChangePage(Struct):
    changes: list[ChangeView]
    head: Annotated[int, Meta(description="The newest revision.")]
    until: Annotated[int, Meta(description="The next call's `after`: changes that the caller may not see leave gaps.")]


class WriteItem(Struct, forbid_unknown_fields=True):
    urn: str
    aspect: Annotated[str | None, Meta(description="Leave it out to delete a whole entity.")] = None
    op: Literal["upsert", "create", "create_entity", "patch", "delete"] = "upsert"
    value: Annotated[Raw, Meta(description="The aspect, or for `patch` the patch.")] = field(default_factory=Raw)
    if_version: Annotated[int | None, Meta(description="The version it must have; -1 for absent.")] = None
    skip_existing: Annotated[bool, Meta(description="Drop a create whose target exists.")] = False
    source: Annotated[str | None, Meta(description="In an ingestion, the name of the pipeline that states it.")] = None
    curated: Annotated[bool, Meta(description="The source is a file that people keep, not a database.")] = False


class WriteBatch(Struct, forbid_unknown_fields=True):
    writes: list[WriteItem]
    run: Annotated[str | None, Meta(description="A run id, by which the batch can be rolled back.")] = None
    ingestion: Annotated[bool, Meta(description="The writes are a source's statements, not a person's edits.")] = False
    skip_unknown: Annotated[bool, Meta(description="Skip aspects that the registry lacks.")] = False
    dry_run: Annotated[bool, Meta(description="Store nothing, and say what the batch would drop or break.")] = False


class Skipped(Struct):
    kind: str
    aspect: str
    count: int


class WriteResult(Struct):
    revision: int
    changed: int
    unchanged: int
    skipped: list[Skipped]
    drops: (
        Annotated[list[Impact], Meta(description="Of a dry run: the columns and assets that would go.")] | UnsetType
    ) = UNSET
    verdict: Annotated[Verdict, Meta(description="Of a dry run: its changes, each judged.")] | UnsetType = UNSET


class Rebuilt(Struct):
    documents: int


class TagView(Struct):
    name: str
    origin: Literal["direct", "inherited", "propagated"]
    via: Annotated[list[str], Meta(description="The URNs that it came through, from where it is attached.")]
    urn: str


class TagList(Struct):
    tags: list[TagView]


class ColumnTags(Struct):
    columns: Annotated[dict[str, list[TagView]], Meta(description="By `fieldPath`, for the columns that have any.")]


TagNames = Annotated[list[str], Meta(description="Names or URNs.", max_length=1000)]


class TagChange(Struct, forbid_unknown_fields=True):
    urn: str
    add: TagNames = []
    remove: TagNames = []
    propagate: Annotated[bool | None, Meta(description="Whether the added tags flow downstream, everywhere.")] = None


class TagBlock(Struct, forbid_unknown_fields=True):
    upstream: str
    downstream: str
    blocked: bool = True
    reason: Annotated[str, Meta(max_length=1000)] | None = None


class RevealView(Struct):
    id: int
    time: str
    actor: str
    urn: Annotated[str, Meta(description="The system whose secrets were revealed.")]
    properties: list[str]
    token: Annotated[str | None, Meta(description="The id of the token that was used.")]


class RevealPage(Struct):
    reveals: list[RevealView]
