"""Where values came from, and people's descriptions."""

from typing import Annotated

from litestar import get, post
from litestar.params import FromQuery
from msgspec import Meta, Struct

from lakemark.api.call import Call, Text
from lakemark.api.native.shapes import problems
from lakemark.catalog.assets import descriptions, origins
from lakemark.catalog.assets.cards import cards
from lakemark.catalog.assets.origins import Origin, Subject
from lakemark.catalog.core.snapshot import Transaction


class OriginList(Struct):
    origins: list[Origin]


class Reversion(Struct, forbid_unknown_fields=True):
    urn: Text
    subject: Subject
    target: Annotated[Text | None, Meta(description="The URN of the tag, term or owner to bring back.")] = None


class Description(Struct):
    description: str


class DescriptionEdit(Struct, forbid_unknown_fields=True):
    urn: Text
    description: str
    previous: Annotated[str | None, Meta(description="The text that was edited; 409 if that has changed.")] = None


@get("/v1/origins", responses=problems(404))
async def list_origins(request: Call, urn: FromQuery[str]) -> OriginList:
    """Who says an entity's or a column's description, domain, tags, terms and owners, and what a person has removed."""
    return OriginList(await request.catalog.read(request.caller, lambda snapshot: origins.origins_of(snapshot, urn)))


@post("/v1/origins/revert", status_code=200, responses=problems(404, 409), body=Reversion)
async def revert(request: Call) -> OriginList:
    """Go back to what the sources say."""
    body = await request.parse(Reversion)

    def work(transaction: Transaction) -> OriginList:
        origins.revert(transaction, body.urn, body.subject, body.target)
        return OriginList(origins.origins_of(transaction, body.urn))

    return await request.catalog.write(request.caller, work)


@get("/v1/description", responses=problems(404))
async def description(request: Call, urn: FromQuery[str]) -> Description:
    """The description that shows for an entity or a column, whoever wrote it."""
    return await request.catalog.read(
        request.caller, lambda one: Description(cards(one, [one.named(urn)])[0].description)
    )


@post("/v1/description", status_code=204, responses=problems(404, 409), body=DescriptionEdit)
async def describe(request: Call) -> None:
    """Describe an entity or a column as a person. Sending the text that shows changes nothing."""
    body = await request.parse(DescriptionEdit)
    seen = None if body.previous is None else descriptions.fingerprint(body.previous)
    await request.catalog.write(
        request.caller, lambda one: descriptions.revise(one, one.named(body.urn), body.description, seen)
    )


ROUTES = [list_origins, revert, description, describe]
