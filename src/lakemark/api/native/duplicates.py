"""Possible duplicates and suspected renames, and settling them."""

from typing import Annotated

from litestar import get, post
from litestar.params import FromQuery, QueryParameter
from msgspec import Meta, Struct

from lakemark.api.call import Call, Text
from lakemark.api.native.shapes import problems
from lakemark.catalog.assets import merges, renames
from lakemark.catalog.assets.duplicates import Duplicates, possible_duplicates
from lakemark.catalog.assets.merges import Merged
from lakemark.catalog.assets.renames import SuspectedRenames

Limit = Annotated[int, QueryParameter(ge=1, le=1000)]


class MergeRequest(Struct, forbid_unknown_fields=True):
    keep: Text
    other: Text
    dry_run: bool = False


class Verdict(Struct, forbid_unknown_fields=True):
    urn: Text
    renamed: Annotated[bool, Meta(description="False if it is another column or table than the one that went.")]


class Decided(Struct):
    removed_tags: list[str]


@get("/v1/duplicates", responses=problems())
async def list_duplicates(request: Call, limit: Limit = 100, cursor: FromQuery[str | None] = None) -> Duplicates:
    """Pairs of tables that may be one, after the pairs of containers that hold them."""
    return await request.catalog.read(request.caller, lambda snapshot: possible_duplicates(snapshot, limit, cursor))


@post("/v1/merge", status_code=200, responses=problems(404, 409), body=MergeRequest)
async def merge(request: Call) -> Merged:
    """Make `other` an alias of `keep`, which takes in all that is said of it. It cannot be undone."""
    body = await request.parse(MergeRequest)
    return await merges.merge(request.catalog, request.caller, body.keep, body.other, body.dry_run)


@get("/v1/renames", responses=problems())
async def list_renames(request: Call, limit: Limit = 100, cursor: FromQuery[str | None] = None) -> SuspectedRenames:
    """The columns and tables that are taken for a dropped one under a new name."""
    return await request.catalog.read(
        request.caller, lambda snapshot: renames.suspected_renames(snapshot, limit, cursor)
    )


@post("/v1/renames", status_code=200, responses=problems(404, 409), body=Verdict)
async def decide_rename(request: Call) -> Decided:
    """Confirm a suspected rename, or reject it, which takes away the tags that carried over and the alias."""
    body = await request.parse(Verdict)
    return Decided(
        await request.catalog.write(
            request.caller, lambda transaction: renames.decide(transaction, body.urn, body.renamed)
        )
    )


ROUTES = [list_duplicates, merge, list_renames, decide_rename]
