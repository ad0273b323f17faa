"""`lakemark tag`."""

from typing import Annotated

import msgspec
from typer import Argument, BadParameter, Option

from lakemark.cli.client import DEFAULT_URL, AsJson, Url, connect
from lakemark.cli.output import complain, print_json, print_table, say
from lakemark.cli.queries import AsOf, Target
from lakemark.model import urns


def tag(
    target: Target,
    add: Annotated[list[str] | None, Argument(help="Tags to attach; those that do not exist are created.")] = None,
    remove: Annotated[list[str] | None, Option(help="A tag to detach.")] = None,
    propagate: Annotated[
        bool | None, Option(help="Whether the attached tags flow downstream, from everything that has them.")
    ] = None,
    as_of: AsOf = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Attach or detach tags, and show the entity's effective tags with where each comes from."""
    if as_of and (add or remove):
        raise BadParameter("the past cannot be changed", param_hint="--as-of")
    if propagate is not None and not add:
        raise BadParameter("name the tags that it is meant for", param_hint="--propagate")
    client = connect(url)
    if add or remove:
        found = client.tag(target, *(add or ()), remove=remove or (), propagate=propagate)
    else:
        found = client.tags(target, as_of=as_of)
    if as_json:
        print_json({"tags": msgspec.to_builtins(found)})
    elif found:
        rows = ((one.name, one.origin, " > ".join(map(urns.label, one.via))) for one in found)
        print_table(("TAG", "ORIGIN", "FROM"), rows)
    else:
        say("It has no tags.")
    for kept in found:
        if kept.via and kept.name in (remove or ()):
            complain(f"{kept.name} still applies, as it comes from {kept.via[0]}")


def block(
    upstream: Target,
    downstream: Target,
    reason: Annotated[str | None, Option(help="Why, for those who come later.")] = None,
    undo: Annotated[bool, Option("--undo", help="Let tags pass again.")] = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Stop tags from flowing along one lineage edge."""
    client = connect(url)
    ends = {"upstream": client.resolve(upstream), "downstream": client.resolve(downstream)}
    client.api.post("/v1/tags/blocks", {**ends, "blocked": not undo, "reason": reason})
    say(f"Tags {'flow' if undo else 'no longer flow'} from {upstream} to {downstream}.")
