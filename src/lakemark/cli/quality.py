"""Commands that say how far an entity can be trusted."""

from typing import Annotated

import typer
from typer import Argument, BadParameter, Option

from lakemark.cli.client import DEFAULT_URL, Url, connect
from lakemark.cli.output import say
from lakemark.cli.queries import Target

incidents = typer.Typer(name="incident", help="Raise and resolve incidents.", no_args_is_help=True)


@incidents.command("raise")
def raise_(
    target: Target,
    title: Annotated[str, Argument(help="What is wrong, in a few words.")],
    description: Annotated[str | None, Option(help="More about it.")] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Mark an entity as failing until the incident is resolved, and print the incident's URN."""
    say(connect(url).raise_incident(target, title, description))


@incidents.command("resolve")
def resolve_(
    incident: Annotated[str, Argument(help="The incident's URN, which `lakemark get` shows.")],
    message: Annotated[str | None, Option(help="What was done.")] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """End an incident."""
    connect(url).resolve_incident(incident, message)
    say("The incident is resolved.")


def expect(
    target: Target,
    hours: Annotated[int | None, Option(help="The longest time between two updates.")] = None,
    undo: Annotated[bool, Option("--undo", help="Expect nothing any more.")] = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Expect a table to be updated regularly. It is failing while it is overdue."""
    if undo == (hours is not None):
        raise BadParameter("give either --hours or --undo")
    client = connect(url)
    client.api.post("/v1/freshness", {"urn": client.resolve(target), "hours": hours})
    say(f"No update of {target} is expected." if undo else f"{target} is expected to be updated every {hours} h.")


def deprecate(
    target: Target,
    replacement: Annotated[str | None, Option(help="What to use instead: a URN, or a name.")] = None,
    note: Annotated[str, Option(help="Why.")] = "",
    ends: Annotated[str | None, Option(help="The date on which it will be taken away.")] = None,
    undo: Annotated[bool, Option("--undo", help="It is no longer deprecated.")] = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Tell people to stop using an entity."""
    client = connect(url)
    named = {"urn": client.resolve(target), "replacement": replacement and client.resolve(replacement)}
    client.api.post("/v1/deprecation", {**named, "deprecated": not undo, "note": note, "ends": ends})
    say(f"{target} is {'no longer ' if undo else ''}deprecated.")
