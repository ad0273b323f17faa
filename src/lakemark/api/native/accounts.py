"""Accounts, groups and tokens."""

from typing import Annotated, Literal

from litestar import delete, get, patch, post
from msgspec import Meta, Struct, structs

from lakemark.api.call import Call, Text
from lakemark.api.native.shapes import problems
from lakemark.catalog.access import grant_targets
from lakemark.catalog.access.accounts import TokenInfo, User
from lakemark.model import limits
from lakemark.model.records import iso_time

Names = Annotated[list[Text], Meta(max_length=limits.UPDATES)]
_CATALOGS = "Makes it a path token for these: URNs, `metalake/catalog`, or `catalog` in the default metalake."


class Me(Struct):
    name: str
    admin: Annotated[bool, Meta(description="Whether it may do everything, as all callers may in local mode.")]
    groups: list[str]
    secured: Annotated[bool, Meta(description="Whether the server has logins.")]


class PasswordChange(Struct, forbid_unknown_fields=True):
    old: str
    new: str


class UserRequest(Struct, forbid_unknown_fields=True):
    name: str
    password: str | None = None
    service: bool = False
    admin: bool = False
    groups: Names = []


class UserChange(Struct, forbid_unknown_fields=True):
    password: str | None = None
    admin: bool | None = None
    disabled: bool | None = None
    groups: Names | None = None


class UserView(Struct):
    name: str
    kind: Literal["user", "service"]
    admin: bool
    disabled: bool
    has_password: bool
    groups: list[str]
    created: str


class UserList(Struct):
    users: list[UserView]


class GroupView(Struct):
    name: str
    members: list[str]


class GroupList(Struct):
    groups: list[GroupView]


class TokenRequest(Struct, forbid_unknown_fields=True):
    account: str | None = None
    label: str = ""
    days: float | None = None
    # An empty list is refused, as it would make a token for everything.
    catalogs: Annotated[list[Text], Meta(min_length=1, max_length=limits.UPDATES, description=_CATALOGS)] | None = None


class TokenView(Struct):
    id: str
    account: str
    label: str
    created: str
    expires: str | None
    catalogs: list[str] | None


class CreatedToken(TokenView):
    token: Annotated[str, Meta(description="It is shown only here.")]


class TokenList(Struct):
    tokens: list[TokenView]


def _user(user: User) -> UserView:
    return UserView(**{**structs.asdict(user), "created": iso_time(user.created)})


def _token(info: TokenInfo) -> TokenView:
    expires = None if info.expires is None else iso_time(info.expires)
    return TokenView(info.id, info.account, info.label, iso_time(info.created), expires, info.catalogs)


@get("/v1/me", responses=problems())
async def me(request: Call) -> Me:
    """Who the credentials name."""
    caller, catalog = request.caller, request.catalog
    return Me(caller.name, not caller.limited, await catalog.accounts.groups_of(caller), catalog.logins.is_secured)


@post("/v1/me/password", status_code=204, responses=problems(), body=PasswordChange)
async def change_password(request: Call) -> None:
    """Change the caller's password, which ends its sessions. A wrong `old` is a failed login."""
    body = await request.parse(PasswordChange)
    await request.catalog.logins.prove_password(request.caller, body.old, request.address)
    await request.catalog.accounts.set_own_password(request.caller, body.new)


@get("/v1/users", responses=problems())
async def list_users(request: Call) -> UserList:
    """Every account."""
    return UserList([_user(user) for user in await request.catalog.accounts.users(request.caller)])


@post("/v1/users", responses=problems(409), body=UserRequest)
async def create_user(request: Call) -> UserView:
    """Create an account, and those of its groups that do not exist."""
    body = await request.parse(UserRequest)
    return _user(await request.catalog.accounts.create_user(request.caller, **structs.asdict(body)))


@patch("/v1/users/{name:str}", responses=problems(404, 409), body=UserChange)
async def change_user(request: Call) -> UserView:
    """Change the fields that are given. `groups` replaces the account's groups."""
    changes = structs.asdict(await request.parse(UserChange))
    return _user(await request.catalog.accounts.change_user(request.caller, request.segment("name"), **changes))


@delete("/v1/users/{name:str}", responses=problems(404, 409))
async def delete_user(request: Call) -> None:
    """Delete an account with its tokens, and take its roles away."""
    await request.catalog.accounts.delete_user(request.caller, request.segment("name"))


@delete("/v1/users/{name:str}/sessions", responses=problems(404))
async def end_sessions(request: Call) -> None:
    """Log an account out everywhere. Its tokens stay."""
    await request.catalog.accounts.end_sessions(request.caller, request.segment("name"))


@get("/v1/groups", responses=problems())
async def list_groups(request: Call) -> GroupList:
    """Every group, with its members."""
    groups = await request.catalog.accounts.groups(request.caller)
    return GroupList([GroupView(name, members) for name, members in groups.items()])


@delete("/v1/groups/{name:str}", responses=problems(404))
async def delete_group(request: Call) -> None:
    """Delete a group, and take its roles away. Its members stay."""
    await request.catalog.accounts.delete_group(request.caller, request.segment("name"))


@get("/v1/tokens", responses=problems())
async def list_tokens(request: Call) -> TokenList:
    """The caller's tokens; for an admin, everybody's."""
    return TokenList([_token(info) for info in await request.catalog.accounts.tokens(request.caller)])


@post("/v1/tokens", responses=problems(404, 413), body=TokenRequest)
async def create_token(request: Call) -> CreatedToken:
    """Make a token for the caller or, as an admin, for `account`.

    Without `days` it lasts until it is revoked, or 30 days for somebody who uses single sign-on.
    """
    body, caller, catalog = await request.parse(TokenRequest), request.caller, request.catalog
    urns = await catalog.read(
        caller, lambda snapshot: {grant_targets.catalog_urn(snapshot, n) for n in body.catalogs or ()}
    )
    info, text = await catalog.accounts.create_token(caller, body.account, body.label, body.days, urns)
    return CreatedToken(**structs.asdict(_token(info)), token=text)


@delete("/v1/tokens/{id:str}", responses=problems(404))
async def revoke_token(request: Call) -> None:
    """Revoke a token, from the next request on."""
    await request.catalog.accounts.revoke_token(request.caller, request.segment("id"))


ROUTES = [
    *(me, change_password, list_users, create_user, change_user, delete_user, end_sessions),
    *(list_groups, delete_group, list_tokens, create_token, revoke_token),
]
