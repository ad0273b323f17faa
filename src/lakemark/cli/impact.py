"""`lakemark impact`, and the report of a dry run that would drop something."""

from lakemark.cli.client import DEFAULT_URL, AsJson, Client, Url
from lakemark.cli.output import complain, counted, print_json, print_table, say
from lakemark.cli.queries import AsOf, Target, resolve
from lakemark.model import urns
from lakemark.model.codec import Json


def impact(target: Target, as_of: AsOf = None, url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """List what lies downstream of a table or column, with its owners."""
    client = Client(url)
    found = client.get("/v1/impact", urn=resolve(client, target), as_of=as_of)
    if as_json:
        print_json(found)
    elif found["dependents"]:
        _print_dependents(found)
    else:
        say(f"Nothing depends on {_label(found)}.")


def print_drops(impacts: list[Json]) -> None:
    for one in impacts:
        what = "column" if one["kind"] == urns.COLUMN else one["kind"]
        count = len(one["dependents"])
        outcome = f"it has {counted(count, 'dependent')}:" if count else "nothing depends on it."
        say(f"Would drop the {what} {_label(one)}; {outcome}", "bold red" if count else "")
        if count:
            _print_dependents(one)


def _print_dependents(found: Json) -> None:
    rows = (
        (
            f"{one['depth']}{'~' * one['indirect']}{'?' * (not one['certain'])}",
            _label(one),
            "column" if one["kind"] == urns.COLUMN else one["kind"],
            ", ".join(map(urns.short_name, one["owners"])) or "-",
        )
        for one in found["dependents"]
    )
    print_table(("DEPTH", "NAME", "KIND", "OWNERS"), rows)
    if not all(one["certain"] for one in found["dependents"]):
        say("? reads a table on the way, and does not say which of its columns.", "dim")
    if any(one["indirect"] for one in found["dependents"]):
        say("~ is only joined, filtered, grouped or sorted by it.", "dim")
    if found["truncated"]:
        complain(f"only the nearest {counted(len(found['dependents']), 'dependent')} are shown")


def _label(one: Json) -> str:
    """Without the metalake."""
    return ".".join(one["path"][1:] or one["path"])
