"""`lakemark source`."""

import os
from typing import Annotated

import typer
from typer import Argument, BadParameter, Option

from lakemark.cli.client import DEFAULT_URL, AsJson, Url, connect
from lakemark.cli.crawls import PASSWORD_VARIABLE, with_password
from lakemark.cli.output import counted, print_json, say
from lakemark.model.codec import Json

sources = typer.Typer(name="source", help="Show, change and remove sources.", no_args_is_help=True)
Name = Annotated[str, Argument(help="The system's name or URN.")]
Servers = Annotated[list[str] | None, Option(help="A host, or an OpenLineage namespace.")]
Instances = Annotated[list[str] | None, Option(help="A platform instance, as in a DataHub recipe.")]


def _show(source: Json, as_json: bool) -> None:
    if as_json:
        return print_json(source)
    say(source["name"], "bold")
    schedule = source["schedule"]
    for label, value in (
        ("URL", source["url"]),
        ("Schedule", schedule and f"every {counted(schedule['seconds'], 'second')}, next at {schedule['next']}"),
        ("Other servers", ", ".join(source["servers"])),
        ("Other instances", ", ".join(source["instances"])),
    ):
        say(f"{label}: {value or 'none'}")
    return None


@sources.command()
def show(name: Name, url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """Show a source's connection, schedule and other names."""
    _show(connect(url).api.get("/v1/databases", system=name), as_json)


@sources.command()
def edit(
    name: Name,
    address: Annotated[
        str | None, Argument(help="The database's new URL. With no password, the stored one stays.")
    ] = None,
    password: Annotated[bool, Option("--password", help=f"Set the one in {PASSWORD_VARIABLE}, or ask.")] = False,
    add_server: Servers = None,
    remove_server: Servers = None,
    add_instance: Instances = None,
    remove_instance: Instances = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Change a source's host or password, or the other names that tools know it by. Its tables keep their URNs."""
    if not (address or password or add_server or remove_server or add_instance or remove_instance):
        raise BadParameter("give a URL, --password, or a name to add or remove")
    given = os.environ.get(PASSWORD_VARIABLE)
    request = {
        "system": name,
        "url": address and with_password(address),
        "password": (given or typer.prompt("New password", hide_input=True, err=True)) if password else None,
        "add": {"servers": add_server or [], "instances": add_instance or []},
        "remove": {"servers": remove_server or [], "instances": remove_instance or []},
    }
    _show(connect(url).api.patch("/v1/databases", request), as_json)


@sources.command()
def remove(
    name: Name,
    delete_tables: Annotated[bool, Option("--delete-tables", help="Also delete the system, with its tables.")] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """End a source's schedule and forget its password. Its tables stay, unless you ask to delete them."""
    if delete_tables and not yes:
        question = f"Delete {name} and its tables, with their descriptions, tags and lineage? This cannot be undone."
        typer.confirm(question, abort=True, err=True)
    removal = connect(url).api.delete("/v1/databases", system=name, delete_tables=delete_tables)
    if as_json:
        return print_json(removal)
    if removal["had_connection"]:
        ended = "Its schedule has ended, and its" if removal["had_schedule"] else "Its"
        say(f"{removal['name']} is no longer crawled. {ended} URL and password are forgotten.")
    tables = counted(removal["tables"], "table")
    if removal["deleted"]:
        return say(f"The system {removal['name']} is deleted, with {tables}. The history is kept.")
    return say(f"The system stays in the catalog with {tables}, their tags and lineage. --delete-tables deletes it.")
