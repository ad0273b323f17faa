"""`lakemark describe` and `lakemark owner`."""

import sys
from typing import Annotated

import msgspec
from typer import Argument, BadParameter, Option

from lakemark.cli.client import DEFAULT_URL, AsJson, Url, connect
from lakemark.cli.output import print_json, print_table, say
from lakemark.cli.queries import Target
from lakemark.errors import Invalid


def describe(
    target: Target,
    text: Annotated[str | None, Argument(help="The new description; - reads it from standard input.")] = None,
    clear: Annotated[bool, Option("--clear", help="Take the description away, the source's too.")] = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Describe an entity or a column, and show its description. Crawls and loads leave yours alone."""
    if clear and text is not None:
        raise BadParameter("give either a text or --clear")
    if text == "-":
        try:
            text = sys.stdin.buffer.read().decode("utf-8-sig").strip()
        except UnicodeDecodeError:
            raise Invalid("standard input is not UTF-8") from None
    # An unset variable in a script must not erase anything.
    if text is not None and not text.strip():
        raise BadParameter("the text is empty; --clear takes a description away")
    client = connect(url)
    urn = client.resolve(target)
    if clear or text:
        client.describe(urn, text or "")
    shown = client.description(urn)
    if as_json:
        print_json({"urn": urn, "description": shown})
        return
    for line in shown.splitlines() or ["It has no description."]:
        say(line)


def owner(
    target: Target,
    add: Annotated[list[str] | None, Argument(help="Users or groups to add, each by its id, name or URN.")] = None,
    remove: Annotated[list[str] | None, Option(help="An owner to remove: from every role, or from --role.")] = None,
    role: Annotated[str | None, Option(help="technical (the default), business, steward, none, or your own.")] = None,
    group: Annotated[bool, Option("--group", help="The names are of groups.")] = False,
    create: Annotated[bool, Option("--create", help="Take a name that nobody has for a new user or group.")] = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Add or remove owners, and show those that the entity has."""
    client = connect(url)
    if add or remove:
        found = client.change_owners(target, *(add or ()), remove=remove or (), role=role, group=group, create=create)
    elif role or group or create:
        raise BadParameter("name the owners that --role, --group and --create are for")
    else:
        found = client.owners(target)
    if as_json:
        print_json({"owners": msgspec.to_builtins(found)})
    elif found:
        print_table(("OWNER", "ROLES", "URN"), ((one.name, ", ".join(one.roles) or "-", one.urn) for one in found))
    else:
        say("It has no owners of its own.")
