"""`lakemark history` and `lakemark diff`."""

from typing import Annotated

from typer import Argument, Option

from lakemark.cli.client import DEFAULT_URL, AsJson, Url, connect
from lakemark.cli.output import print_json, say
from lakemark.cli.queries import Target
from lakemark.client.paging import collected
from lakemark.model import urns
from lakemark.model.codec import Json

_PAGE = 500
_MARKS = {"added": ("+", "green"), "dropped": ("-", "red")}


def history(
    target: Target,
    limit: Annotated[int, Option(min=0, help="How many steps to show; 0 for all.")] = 20,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Show what happened to an entity, newest first."""
    client = connect(url)
    steps = collected(client.api.get, "/v1/history", "steps", limit, _PAGE, urn=client.resolve(target))["steps"]
    if as_json:
        print_json({"steps": steps})
        return
    for step in steps:
        by = urns.short_name(step["actor"]) + (f" in run {step['run']}" if step["run"] else "")
        say(f"Revision {step['revision']}  {step['time']}  {step['name']} {step['change']} by {by}", "bold")
        _print_differences(step)
    if not steps:
        say("Nothing has been written about it.")


def diff(
    start: Annotated[str, Argument(metavar="FROM", help="A revision, or an ISO 8601 time.")],
    to: Annotated[str | None, Argument(help="The same; with none, now.")] = None,
    under: Annotated[str | None, Option(help="Only this entity and what is below it.")] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Show what differs between two moments."""
    client = connect(url)
    urn = under and client.resolve(under)
    result = collected(client.api.get, "/v1/diff", "entities", 0, _PAGE, **{"from": start}, to=to, urn=urn)
    if as_json:
        print_json(result)
        return
    for entity in result["entities"]:
        say(f"{'.'.join(entity['path'][1:] or entity['path'])} ({entity['kind']}) {entity['change']}", "bold")
        _print_differences(entity)
    if not result["entities"]:
        say(f"Nothing differs between revisions {result['from']} and {result['to']}.")


def _print_differences(holder: Json) -> None:
    for one in holder["differences"]:
        mark, style = _MARKS.get(one["change"], ("~", "yellow"))
        say(f"  {mark} {one['text']}", style)
