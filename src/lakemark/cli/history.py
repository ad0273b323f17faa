"""`lakemark history` and `lakemark diff`."""

from typing import Annotated

from typer import Argument, Option

from lakemark.cli.client import DEFAULT_URL, AsJson, Client, Url
from lakemark.cli.output import print_json, say
from lakemark.cli.queries import Target, resolve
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
    client = Client(url)
    asked = {"urn": resolve(client, target), "limit": min(limit or _PAGE, _PAGE)}
    page = client.get("/v1/history", **asked)
    steps = page["steps"]
    while page["cursor"] and not 0 < limit <= len(steps):
        page = client.get("/v1/history", **asked, cursor=page["cursor"])
        steps += page["steps"]
    steps = steps[: limit or None]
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
    client = Client(url)
    urn = under and resolve(client, under)
    result = page = client.get("/v1/diff", **{"from": start}, to=to, urn=urn, limit=_PAGE)
    while page["cursor"]:
        ends = {end: result[end] for end in ("from", "to")}
        page = client.get("/v1/diff", **ends, urn=urn, limit=_PAGE, cursor=page["cursor"])
        result["entities"] += page["entities"]
    if as_json:
        print_json({**result, "cursor": None})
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
