"""`lakemark user` and `lakemark token`."""

import math
import os
import sys
from typing import Annotated

import typer
from typer import Argument, BadParameter, Option

from lakemark.cli.client import DEFAULT_URL, AsJson, Url, connect, segment
from lakemark.cli.output import complain, print_json, print_table, say
from lakemark.model.codec import Json

users = typer.Typer(name="user", help="Manage accounts and their groups.", no_args_is_help=True)
tokens = typer.Typer(name="token", help="Make, list and revoke tokens.", no_args_is_help=True)
Name = Annotated[str, Argument(help="The account's name.")]


def read_secret(prompt: str, is_new: bool = True) -> str:
    """From a terminal without echo, or else the next line of the standard input."""
    if sys.stdin.isatty():
        return str(typer.prompt(prompt, hide_input=True, confirmation_prompt=is_new, err=True))
    try:
        line = sys.stdin.buffer.readline().decode().rstrip("\r\n")
    except UnicodeDecodeError:
        raise BadParameter(f"the {prompt.lower()} on the standard input is not UTF-8") from None
    if not line:
        raise BadParameter(f"the standard input has no line with the {prompt.lower()}")
    return line


def _show_users(found: list[Json]) -> None:
    def row(user: Json) -> tuple[str, ...]:
        login = "token" if user["kind"] == "service" else "password" if user["has_password"] else "provider"
        status = ", ".join(flag for flag in ("admin", "disabled") if user[flag])
        return user["name"], user["kind"], login, status, ", ".join(user["groups"])

    print_table(("NAME", "KIND", "LOGIN", "STATUS", "GROUPS"), map(row, found))


def _show_user(user: Json, as_json: bool) -> None:
    if as_json:
        print_json(user)
    else:
        _show_users([user])


@users.command("me")
def me(url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """Show whom the server takes you for."""
    result = connect(url).api.get("/v1/me")
    if as_json:
        print_json(result)
    else:
        status = ("admin" if result["admin"] else "") if result["secured"] else "the server has no logins"
        print_table(("NAME", "STATUS", "GROUPS"), [(result["name"], status, ", ".join(result["groups"]))])


@users.command("list")
def list_users(url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """List the accounts."""
    result = connect(url).api.get("/v1/users")
    if as_json:
        print_json(result)
    else:
        _show_users(result["users"])


@users.command("add")
def add_user(
    name: Name,
    group: Annotated[list[str] | None, Option(help="A group to be in; one that does not exist is created.")] = None,
    admin: Annotated[bool, Option("--admin", help="It may do everything.")] = False,
    service: Annotated[bool, Option("--service", help="It has only tokens.")] = False,
    no_password: Annotated[bool, Option("--no-password", help="It logs in through the identity provider.")] = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Create an account. Its password is asked for, or read from the standard input."""
    password = None if service or no_password else read_secret("Password")
    body = {"name": name, "password": password, "service": service, "admin": admin, "groups": group or []}
    _show_user(connect(url).api.post("/v1/users", body), as_json)


@users.command("change")
def change_user(
    name: Name,
    group: Annotated[list[str] | None, Option(help="Its groups, in place of those that it has.")] = None,
    no_groups: Annotated[bool, Option("--no-groups", help="Take it out of every group.")] = False,
    admin: Annotated[bool | None, Option("--admin/--no-admin", help="Whether it may do everything.")] = None,
    disabled: Annotated[bool | None, Option("--disable/--enable", help="Whether its logins are refused.")] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Change an account."""
    if group and no_groups:
        raise BadParameter("it contradicts --group", param_hint="--no-groups")
    body = {"admin": admin, "disabled": disabled, "groups": [] if no_groups else group or None}
    _show_user(connect(url).api.patch(f"/v1/users/{segment(name)}", body), as_json)


@users.command("password")
def set_password(
    name: Annotated[str | None, Argument(help="For admins: the account. Without it, your own.")] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Set a password. To change your own, the old one is asked for, unless LAKEMARK_PASSWORD has it."""
    if name is None:
        old = os.environ.get("LAKEMARK_PASSWORD") or read_secret("Old password", is_new=False)
        connect(url).api.post("/v1/me/password", {"old": old, "new": read_secret("New password")})
    else:
        connect(url).api.patch(f"/v1/users/{segment(name)}", {"password": read_secret("New password")})
    say("Changed the password.")


@users.command("log-out")
def end_sessions(name: Name, url: Url = DEFAULT_URL) -> None:
    """End an account's sessions. Its tokens stay."""
    connect(url).api.delete(f"/v1/users/{segment(name)}/sessions")
    say(f"Ended the sessions of {name}.")


@users.command("delete")
def delete_user(name: Name, url: Url = DEFAULT_URL) -> None:
    """Delete an account with its tokens."""
    connect(url).api.delete(f"/v1/users/{segment(name)}")
    say(f"Deleted the account {name}.")


@users.command("groups")
def list_groups(url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """List the groups, with their members."""
    result = connect(url).api.get("/v1/groups")
    if as_json:
        print_json(result)
    else:
        print_table(("GROUP", "MEMBERS"), ((group["name"], ", ".join(group["members"])) for group in result["groups"]))


@users.command("delete-group")
def delete_group(name: Annotated[str, Argument(help="The group's name.")], url: Url = DEFAULT_URL) -> None:
    """Delete a group. Its members stay, and lose its roles."""
    connect(url).api.delete(f"/v1/groups/{segment(name)}")
    say(f"Deleted the group {name}.")


@tokens.command("create")
def create_token(
    account: Annotated[str | None, Argument(help="For admins: whose it is. Without it, yours.")] = None,
    label: Annotated[str, Option(help="What it is for.")] = "",
    days: Annotated[float | None, Option(help="How long it lasts; by default until it is revoked.")] = None,
    catalog: Annotated[
        list[str] | None, Option(help="Make a path token, which only reads these: CATALOG, METALAKE/CATALOG or a URN.")
    ] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Make a token and print it, this once."""
    # JSON has no such numbers, and the null that would be sent means for ever.
    if days is not None and not math.isfinite(days):
        raise BadParameter("it is not a number of days", param_hint="--days")
    body = {"account": account, "label": label, "days": days, "catalogs": catalog or None}
    result = connect(url).api.post("/v1/tokens", body)
    if as_json:
        print_json(result)
    else:
        print(result["token"])
        complain(f"this token, {result['id']}, is not shown again")


@tokens.command("list")
def list_tokens(url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """List your tokens; as an admin, everybody's."""
    result = connect(url).api.get("/v1/tokens")
    if as_json:
        print_json(result)
    else:
        rows = (
            (one["id"], one["account"], one["label"], one["expires"] or "never", ", ".join(one["catalogs"] or ()))
            for one in result["tokens"]
        )
        print_table(("ID", "ACCOUNT", "LABEL", "EXPIRES", "CATALOGS"), rows)


@tokens.command("revoke")
def revoke_token(
    id_: Annotated[str, Argument(metavar="ID", help="As `token list` shows it.")], url: Url = DEFAULT_URL
) -> None:
    """Revoke a token."""
    # It would go into a URL, and from there into logs.
    if id_.startswith("lm_"):
        raise BadParameter("that is the token itself; `lakemark token list` shows its id", param_hint="ID")
    connect(url).api.delete(f"/v1/tokens/{segment(id_)}")
    say(f"Revoked the token {id_}.")
