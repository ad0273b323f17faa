"""An entity's owners, and changing them by name."""

from typing import Annotated

from litestar import get, post
from litestar.params import FromQuery
from msgspec import Meta, Struct

from lakemark.api.call import Call, Text
from lakemark.api.native.shapes import problems
from lakemark.catalog.assets.cards import cards
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.governance import owner_names
from lakemark.model import limits, urns

Names = Annotated[list[Text], Meta(description="Ids, names or URNs.", max_length=limits.UPDATES)]


class OwnerView(Struct):
    urn: str
    name: str
    kind: str
    roles: list[str]


class OwnerList(Struct):
    owners: list[OwnerView]


class OwnerChange(Struct, forbid_unknown_fields=True):
    urn: Text
    add: Names = []
    remove: Names = []
    role: Annotated[Text | None, Meta(description="technical, business, steward, none, or a role of your own.")] = None
    group: Annotated[bool, Meta(description="The names are of groups.")] = False
    create: Annotated[bool, Meta(description="Take a name that nobody has for a new user, or a new group.")] = False


def _listed(snapshot: Snapshot, urn: str) -> OwnerList:
    found = [one for card in cards(snapshot, [snapshot.whole(snapshot.named(urn))]) for one in card.owners]
    return OwnerList([OwnerView(one.urn, one.name, urns.kind_of(one.urn), [*one.roles]) for one in found])


@get("/v1/owners", responses=problems(404))
async def list_owners(request: Call, urn: FromQuery[str]) -> OwnerList:
    """An entity's own owners, with those of its twins."""
    return await request.catalog.read(request.caller, lambda snapshot: _listed(snapshot, urn))


@post("/v1/owners", status_code=200, responses=problems(404), body=OwnerChange)
async def change_owners(request: Call) -> OwnerList:
    """Add and remove owners as a person, all or none."""
    body = await request.parse(OwnerChange)

    def work(transaction: Transaction) -> OwnerList:
        node = transaction.whole(transaction.named(body.urn))
        owner_names.change(transaction, node, body.add, body.remove, body.role, body.group, body.create)
        return _listed(transaction, body.urn)

    return await request.catalog.write(request.caller, work)


ROUTES = [list_owners, change_owners]
