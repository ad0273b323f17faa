"""Access tokens, and what `datahub user add` asks for."""

from typing import Any

from lakemark.api.datahub.filters import holds
from lakemark.api.datahub.graphql.context import Context
from lakemark.api.datahub.graphql.listing import page_of
from lakemark.api.datahub.graphql.mapping import Resolvers
from lakemark.api.datahub.graphql.mutations import mutation
from lakemark.api.datahub.graphql.searching import filter_in
from lakemark.api.datahub.sign_up import account_name
from lakemark.catalog.access import standard_roles
from lakemark.catalog.access.accounts import TokenInfo
from lakemark.catalog.core.snapshot import Transaction
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.records import Caller

_DAYS = {
    "ONE_HOUR": 1 / 24,
    "ONE_DAY": 1,
    "ONE_WEEK": 7,
    "ONE_MONTH": 30,
    "THREE_MONTHS": 90,
    "SIX_MONTHS": 180,
    "ONE_YEAR": 365,
    "NO_EXPIRY": None,
}
# A token has one label, which holds DataHub's name and description.
_BETWEEN = " -- "
# The client insists on one. It opens nothing: signing somebody up takes an admin's own credentials.
_INVITATION = {"inviteToken": "only-admins-add-users"}


def _metadata(token: TokenInfo) -> Json:
    (name, _, description), holder = token.label.partition(_BETWEEN), Caller(token.account).urn
    shown = {
        "urn": urns.make("dataHubAccessToken", token.id),
        "type": "ACCESS_TOKEN",
        "id": token.id,
        "name": name,
        "description": description or None,
        "actorUrn": holder,
        "ownerUrn": holder,
        "createdAt": token.created,
        "expiresAt": token.expires,
    }
    return {field: value for field, value in shown.items() if value is not None}


async def _create(context: Context, _: Any, input: Json) -> Json:
    account, days = account_name(input["actorUrn"]), _DAYS[input["duration"]]
    label = input["name"] + (_BETWEEN + input["description"] if input.get("description") else "")
    async with context.meter.turn():
        token, text = await context.catalog.accounts.create_token(context.caller, account, label, days)
    return {"accessToken": text, "metadata": _metadata(token)}


async def _list(context: Context, _: Any, input: Json) -> Json:
    filter_ = filter_in(context, input)
    async with context.meter.turn():
        tokens = await context.catalog.accounts.tokens(context.caller)
    context.meter.spend(len(tokens))
    return page_of("tokens", [one for one in map(_metadata, tokens) if holds(filter_, one)], input)


async def _revoke(context: Context, _: Any, **given: str) -> bool:
    async with context.meter.turn():
        await context.catalog.accounts.revoke_token(context.caller, given["tokenId"])
    return True


async def _assign_role(context: Context, source: Any, input: Json) -> Any:
    def work(transaction: Transaction, given: Json) -> None:
        role = given["roleUrn"].removeprefix("urn:li:dataHubRole:") if given.get("roleUrn") else None
        names = [account_name(urn) for urn in given["actors"]]
        standard_roles.assign(transaction, names, role, context.catalog.logins.has_provider)

    return await mutation(work)(context, source, input)


ACCOUNTS: Resolvers = {
    "Query.listAccessTokens": _list,
    "Query.getInviteToken": lambda context, _, input: _INVITATION,
    "Mutation.createAccessToken": _create,
    "Mutation.revokeAccessToken": _revoke,
    "Mutation.batchAssignRole": _assign_role,
}
