"""Commands that read the catalog."""

import time
from typing import Annotated

import typer
from typer import Argument, Option

from lakemark.cli.client import DEFAULT_URL, AsJson, Client, Exit, Failed, Url
from lakemark.cli.entity_view import print_entity
from lakemark.cli.output import complain, counted, plain, print_json, print_table, say
from lakemark.model import limits, urns
from lakemark.model.codec import Json

Target = Annotated[str, Argument(help="A URN, or a name that only one entity has; TABLE.COLUMN for a column.")]
AsOf = Annotated[str | None, Option(help="A revision, or an ISO 8601 time.")]
_PAGE = 1000


def search(
    query: Annotated[list[str] | None, Argument(help="Words, phrases, AND, OR, NOT and field:value.")] = None,
    kind: Annotated[list[str] | None, Option(help="An entity type, such as dataset.")] = None,
    tag: Annotated[list[str] | None, Option(help="The name of a tag.")] = None,
    filter_: Annotated[list[str] | None, Option("--filter", help="field=value or field!=value.")] = None,
    sort: Annotated[str | None, Option(help="A field; a leading - reverses it.")] = None,
    limit: Annotated[int, Option(min=0, help="How many hits to show; 0 for all.")] = 20,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Find tables, columns and anything else. Exits with 1 if nothing matches."""
    client = Client(url)
    asked = {"q": " ".join(query or ()), "kind": kind, "tag": tag, "filter": filter_, "sort": sort}
    result = page = client.get("/v1/search", **asked, limit=min(limit or _PAGE, _PAGE))
    hits = result["hits"]
    while page["cursor"] and (left := (limit or page["total"]) - len(hits)) > 0:
        page = client.get("/v1/search", **asked, limit=min(left, _PAGE), cursor=page["cursor"])
        hits += page["hits"]
    if as_json:
        print_json({**result, "cursor": page["cursor"]})
    elif hits:
        rows = ((hit["name"], hit["kind"], " > ".join(hit["path"][1:-1]), hit["urn"]) for hit in hits)
        print_table(("NAME", "KIND", "IN", "URN"), rows)
        say(f"{len(hits):,} of {counted(result['total'], 'hit')}", "dim")
        if relaxed := result["relaxed"]:
            how = "allow for typos" if relaxed == "typos" else "have only some of the words"
            complain(f"few or none match exactly, so these {how}")
    if not hits:
        raise Failed(Exit.NOT_FOUND, "nothing matches")


def resolve(client: Client, target: str) -> str:
    if target.startswith("urn:"):
        return target
    # What has been soft-deleted or dropped still has a past.
    for removed in (False, True):
        hits = client.get("/v1/search", q=target, limit=100, facet="", removed=removed)["hits"]
        if named := [hit for hit in hits if target.casefold() in _spellings(hit)]:
            break
    found = [hit for hit in named if hit["kind"] != urns.COLUMN] or named
    if len(found) == 1:
        return str(found[0]["urn"])
    complain(f'several entities are called "{target}":' if found else f'nothing is called "{target}"')
    for hit in found or hits[:5]:
        complain(f"  {'' if found else 'perhaps '}{hit['urn']}")
    raise typer.Exit(Exit.REFUSED if found else Exit.NOT_FOUND)


def _spellings(hit: Json) -> set[str]:
    """Each dotted tail of the path, and of the name inside the URN."""
    owner, column = urns.split_column(hit["urn"]) or (hit["urn"], None)
    key = urns.tuple_parts(urns.split(owner)[1]) or []
    wholes = [".".join(hit["path"]), *(f"{part}.{hit['name']}" if column else part for part in key[1:2])]
    parts = [whole.casefold().split(".") for whole in wholes]
    return {".".join(steps[start:]) for steps in parts for start in range(len(steps))}


def get(
    target: Target,
    aspect: Annotated[list[str] | None, Option(help="Print only this aspect, as JSON.")] = None,
    as_of: AsOf = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Show an entity."""
    client = Client(url)
    entity = client.get("/v1/entity", urn=resolve(client, target), as_of=as_of)
    if aspect:
        for name in set(aspect) - entity["aspects"].keys():
            raise Failed(Exit.NOT_FOUND, f"it has no aspect {name}; it has {', '.join(entity['aspects'])}")
        entity["aspects"] = {name: entity["aspects"][name] for name in aspect}
    elif as_of is None and _says_anything(health := client.get("/v1/quality", urn=entity["urn"])):
        entity["quality"] = health
    if as_json or aspect:
        print_json(entity if as_json else entity["aspects"])
    else:
        print_entity(entity)


def _says_anything(quality: Json) -> bool:
    return any(value not in (None, []) for name, value in quality.items() if name != "status")


def lineage(
    target: Target,
    direction: Annotated[str, Option(help="upstream or downstream.")] = "upstream",
    depth: Annotated[int | None, Option(min=1, help="How many hops; with none, all.")] = None,
    as_of: AsOf = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """List where a table or column comes from, or where it flows."""
    client = Client(url)
    graph = client.get("/v1/lineage", urn=resolve(client, target), direction=direction, depth=depth, as_of=as_of)
    if as_json:
        print_json(graph)
    elif graph["nodes"]:
        rows = ((node["depth"], node["name"], node["kind"], node["urn"]) for node in graph["nodes"])
        print_table(("DEPTH", "NAME", "KIND", "URN"), rows)
    else:
        say(f"Nothing lies {direction}.")
    if graph["truncated"]:
        complain(f"only the nearest {counted(len(graph['nodes']), 'node')} are shown")


def changes(
    after: Annotated[int | None, Option(min=0, help="Start after this revision; else show the newest.")] = None,
    limit: Annotated[int, Option(min=0, help="How many to show before following; 0 for all.")] = 20,
    follow: Annotated[bool, Option("--follow", "-f", help="Keep printing changes as they happen.")] = False,
    url: Url = DEFAULT_URL,
    as_json: Annotated[bool, Option("--json", help="Print a JSON object to a line.")] = False,
) -> None:
    """Show the change log."""
    client = Client(url)
    head = client.get("/v1/index")["head"]
    position: int = after if after is not None else max(head - limit, 0) if limit else 0
    last = min(head, position + limit) if limit else head
    while follow or position < last:
        size, wait = (_PAGE, limits.POLL_SECONDS) if follow else (min(last - position, _PAGE), 0)
        try:
            page = client.get("/v1/changes", after=position, limit=size, wait=wait)
        except Failed as error:
            if not (follow and error.code is Exit.UNAVAILABLE):
                raise
            complain(f"{error} Trying again.")
            time.sleep(2)
            continue
        position = page["until"]
        for change in page["changes"]:
            if as_json:
                print_json(change, indent=None)
            else:
                print(plain("{revision:>8}  {time}  {type:6}  {aspect:28}  {urn}".format(**change)), flush=True)
