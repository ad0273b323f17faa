"""`lakemark impact`."""

import msgspec

from lakemark.cli.client import DEFAULT_URL, AsJson, Url, connect
from lakemark.cli.output import complain, counted, print_json, print_table, say
from lakemark.cli.queries import AsOf, Target
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.verdicts import Dependent


def impact(target: Target, as_of: AsOf = None, url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """List what lies downstream of a table or column, and its owners with their addresses."""
    client = connect(url)
    found = client.api.get("/v1/impact", urn=client.resolve(target), as_of=as_of)
    if as_json:
        print_json(found)
    elif found["dependents"]:
        print_dependents(msgspec.convert(found["dependents"], list[Dependent]))
        if found["truncated"]:
            complain(f"only the nearest {counted(len(found['dependents']), 'dependent')} are shown")
        _print_owners(found.get("owners", []))
    else:
        say(f"Nothing depends on {label_of(found['path'])}.")


def print_dependents(dependents: list[Dependent]) -> None:
    rows = (
        (
            f"{one.depth}{'~' * one.indirect}{'?' * (not one.certain)}",
            label_of(one.path),
            "column" if one.kind == urns.COLUMN else one.kind,
            ", ".join(map(urns.short_name, one.owners)) or "-",
        )
        for one in dependents
    )
    print_table(("DEPTH", "NAME", "KIND", "OWNERS"), rows)
    if not all(one.certain for one in dependents):
        say("? reads a table on the way, and does not say which of its columns.", "dim")
    if any(one.indirect for one in dependents):
        say("~ is only joined, filtered, grouped or sorted by it.", "dim")


def _print_owners(owners: list[Json]) -> None:
    if owners:
        say("")
        rows = ((one["name"], one["email"] or "-", one["slack"] or "-", str(one["dependents"])) for one in owners)
        print_table(("OWNER", "E-MAIL", "SLACK", "DEPENDENTS"), rows)


def label_of(path: list[str]) -> str:
    """Without the metalake."""
    return ".".join(path[1:] or path)
