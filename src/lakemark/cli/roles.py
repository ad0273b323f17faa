"""`lakemark role`."""

from typing import Annotated

import typer
from typer import Argument, BadParameter, Option

from lakemark.cli.client import DEFAULT_URL, AsJson, Url, connect, segment
from lakemark.cli.output import print_json, print_table, say
from lakemark.model import urns
from lakemark.model.access import Effect
from lakemark.model.codec import Json

roles = typer.Typer(name="role", help="Manage roles, their grants and who holds them.", no_args_is_help=True)
Name = Annotated[str, Argument(help="The role's name.")]
Metalake = Annotated[str, Option(help="The metalake that the role belongs to.")]
Users = Annotated[list[str] | None, Option("--user", help="A user.")]
Groups = Annotated[list[str] | None, Option("--group", help="A group.")]
Privileges = Annotated[list[str], Argument(help="read, write, manage, reveal, confidential, or Gravitino's names.")]
On = Annotated[str | None, Option(help="A URN, or a name that only one entity has. It covers all below it.")]
Tag = Annotated[str | None, Option(help="Or whatever has this tag.")]
Everything = Annotated[bool, Option("--all", help="Or the whole metalake.")]
WithEffect = Annotated[Effect, Option(help="With a tag, `only` denies everybody who lacks such a grant.")]


def _marked(role: Json, kind: str) -> list[str]:
    return [f"{name} (unknown)" if name in role.get(f"unknown_{kind}", ()) else name for name in role[kind]]


def _show(found: list[Json]) -> None:
    rows = []
    for role in found:
        holders = ", ".join([*_marked(role, "users"), *(f"group {name}" for name in _marked(role, "groups"))])
        grants = [(g["effect"], g["privilege"], g.get("urn") or f"what has {g['tag']}") for g in role["grants"]]
        for number, grant in enumerate(grants or [("", "", "")]):
            rows.append((*(("", "") if number else (role["name"], holders)), *grant))
    print_table(("ROLE", "HELD BY", "EFFECT", "PRIVILEGE", "ON"), rows)


def _show_one(role: Json, as_json: bool) -> None:
    if as_json:
        print_json(role)
    else:
        _show([role])


@roles.command("list")
def list_roles(metalake: Metalake = "default", url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """List the roles, with their holders and grants."""
    result = connect(url).api.get("/v1/roles", metalake=metalake)
    if as_json:
        print_json(result)
    else:
        _show(result["roles"])


@roles.command("create")
def create_role(
    name: Name,
    user: Users = None,
    group: Groups = None,
    metalake: Metalake = "default",
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Create a role, and give it to users and groups."""
    body = {"name": name, "metalake": metalake, "users": user or [], "groups": group or []}
    _show_one(connect(url).api.post("/v1/roles", body), as_json)


def _grants_command(verb: str, text: str) -> None:
    @roles.command(verb, help=text)
    def change(
        name: Name,
        privileges: Privileges,
        on: On = None,
        tag: Tag = None,
        everything: Everything = False,
        effect: WithEffect = "allow",
        metalake: Metalake = "default",
        url: Url = DEFAULT_URL,
        as_json: AsJson = False,
    ) -> None:
        if (on is not None) + (tag is not None) + everything != 1:
            raise BadParameter("give one of --on, --tag and --all")
        client = connect(url)
        if tag is not None:
            target = {"tag": tag}
        else:
            target = {"urn": urns.make("metalake", metalake) if on is None else client.resolve(on)}
        grants = [{"privilege": privilege.lower(), "effect": effect, **target} for privilege in privileges]
        _show_one(client.api.patch(f"/v1/roles/{segment(name)}", {"metalake": metalake, verb: grants}), as_json)


def _holders_command(command: str, verb: str, text: str) -> None:
    @roles.command(command, help=text)
    def change(
        name: Name,
        user: Users = None,
        group: Groups = None,
        metalake: Metalake = "default",
        url: Url = DEFAULT_URL,
        as_json: AsJson = False,
    ) -> None:
        if not (user or group):
            raise BadParameter("give --user or --group")
        body = {"metalake": metalake, f"{verb}_users": user or [], f"{verb}_groups": group or []}
        _show_one(connect(url).api.patch(f"/v1/roles/{segment(name)}", body), as_json)


_grants_command("grant", "Add grants to a role.")
_grants_command("revoke", "Remove grants from a role.")
_holders_command("give", "add", "Give a role to users and groups.")
_holders_command("take", "remove", "Take a role away from users and groups.")


@roles.command("delete")
def delete_role(name: Name, metalake: Metalake = "default", url: Url = DEFAULT_URL) -> None:
    """Delete a role with its grants."""
    connect(url).api.delete(f"/v1/roles/{segment(name)}", metalake=metalake)
    say(f"Deleted the role {name}.")
