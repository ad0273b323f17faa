"""The one route of DataHub's front end that `datahub user add` calls. Here it takes an admin's credentials."""

from litestar import post
from msgspec import Struct

from lakemark.api.call import Call, Reply, reply
from lakemark.catalog.core.snapshot import Transaction
from lakemark.catalog.governance import people
from lakemark.model import urns
from lakemark.model.errors import Invalid, clip


class _SignUp(Struct, rename="camel"):
    user_urn: str
    full_name: str
    email: str
    password: str
    title: str | None = None


def account_name(urn: str) -> str:
    if urns.split(urn)[0] != "corpuser":
        raise Invalid(f"{clip(urn)} is not a user")
    return urns.short_name(urn)


@post("/signUp", status_code=200)
async def sign_up(request: Call) -> Reply:
    body = await request.parse(_SignUp)
    request.catalog.entities.type_of(body.user_urn)

    def describe(transaction: Transaction) -> None:
        people.describe_user(transaction, body.user_urn, body.full_name, body.email, body.title)

    await request.catalog.accounts.create_user(request.caller, account_name(body.user_urn), body.password)
    await request.catalog.write(request.caller, describe)
    return reply({})
