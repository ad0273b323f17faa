"""Commands that read the catalog."""

import time
from typing import Annotated

from typer import Argument, Option

from lakemark.cli.client import DEFAULT_URL, AsJson, Exit, Failed, Url, connect, failure_of
from lakemark.cli.entity_view import print_entity
from lakemark.cli.output import complain, counted, plain, print_json, print_table, say
from lakemark.client import paging
from lakemark.errors import Overloaded, Unavailable
from lakemark.model import urns
from lakemark.model.codec import Json

Target = Annotated[str, Argument(help="A URN, or a name that only one entity has; TABLE.COLUMN for a column.")]
AsOf = Annotated[str | None, Option(help="A revision, or an ISO 8601 time.")]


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
    client = connect(url)
    asked = {"q": " ".join(query or ()), "kind": kind, "tag": tag, "filter": filter_, "sort": sort}
    result = paging.collected(client.api.get, "/v1/search", "hits", limit, **asked)
    hits = result["hits"]
    if as_json:
        print_json(result)
    elif hits:
        rows = ((hit["name"], hit["kind"], " > ".join(hit["path"][1:-1]), hit["urn"]) for hit in hits)
        print_table(("NAME", "KIND", "IN", "URN"), rows)
        say(f"{len(hits):,} of {counted(result['total'], 'hit')}", "dim")
        if relaxed := result["relaxed"]:
            how = "allow for typos" if relaxed == "typos" else "have only some of the words"
            complain(f"few or none match exactly, so these {how}")
    if not hits:
        raise Failed(Exit.NOT_FOUND, "nothing matches")


def get(
    target: Target,
    aspect: Annotated[list[str] | None, Option(help="Print only this aspect, as JSON.")] = None,
    as_of: AsOf = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Show an entity."""
    client = connect(url)
    entity = client.api.get("/v1/entity", urn=client.resolve(target), as_of=as_of)
    if aspect:
        for name in set(aspect) - entity["aspects"].keys():
            raise Failed(Exit.NOT_FOUND, f"it has no aspect {name}; it has {', '.join(entity['aspects'])}")
        entity["aspects"] = {name: entity["aspects"][name] for name in aspect}
    elif as_of is None and _says_anything(health := client.api.get("/v1/quality", urn=entity["urn"])):
        entity["quality"] = health
    if as_json or aspect:
        return print_json(entity if as_json else entity["aspects"])
    asked, kind = {"urn": entity["urn"], "as_of": as_of}, entity["kind"]
    tags = client.api.get("/v1/tags", **asked)["tags"]
    column_tags = client.api.get("/v1/tags/columns", **asked)["columns"] if kind == "dataset" else {}
    is_current_column = kind == urns.COLUMN and as_of is None and not entity["removed"]
    description = client.description(entity["urn"]) if is_current_column else ""
    return print_entity(entity, tags, column_tags, description)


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
    client = connect(url)
    graph = client.api.get("/v1/lineage", urn=client.resolve(target), direction=direction, depth=depth, as_of=as_of)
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
    client = connect(url)
    head = client.api.get("/v1/index")["head"]
    position: int = after if after is not None else max(head - limit, 0) if limit else 0
    last = min(head, position + limit) if limit else head
    while True:
        try:
            for change in paging.changes(client.api.get, position, None if follow else last):
                position = change["revision"]
                if as_json:
                    print_json(change, indent=None)
                else:
                    print(plain("{revision:>8}  {time}  {type:6}  {aspect:28}  {urn}".format(**change)), flush=True)
            return
        except (Unavailable, Overloaded) as error:
            if not follow:
                raise
            complain(f"{failure_of(error)} Trying again.")
            time.sleep(2)
