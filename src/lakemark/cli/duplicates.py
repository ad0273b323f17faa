"""`lakemark duplicates`, `merge` and `renames`."""

from typing import Annotated

from typer import Argument, BadParameter, Option

from lakemark.cli.client import DEFAULT_URL, AsJson, Url, connect
from lakemark.cli.output import complain, counted, print_json, print_table, say
from lakemark.client import Client
from lakemark.client.paging import collected
from lakemark.model.codec import Json

Limit = Annotated[int, Option(min=0, help="How many to show; 0 for all.")]


def _listed(client: Client, name: str, limit: int) -> Json:
    return collected(client.api.get, f"/v1/{name}", name, limit)


def _place(entity: Json) -> str:
    return " > ".join(entity["path"][1:])


def duplicates(limit: Limit = 100, url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """List the tables that may exist twice, after the schemas that hold them."""
    result = _listed(connect(url), "duplicates", limit)
    if as_json:
        return print_json(result)
    for pair in result["duplicates"]:
        holding = (
            f" ({counted(pair['tables'], 'table')}, which merging these two also merges)" if pair["tables"] else ""
        )
        say(pair["keep"]["name"] + holding, "bold")
        for side in ("keep", "other"):
            say(f"  {side:5}  {_place(pair[side])}  {pair[side]['urn']}")
    if not result["total"]:
        return say("There are no possible duplicates.")
    shown = f"{len(result['duplicates']):,} of {counted(result['total'], 'possible duplicate')}"
    return say(f"{shown}. `lakemark merge KEEP OTHER` makes two of them one.", "dim")


def merge(
    keep: Annotated[str, Argument(help="The table or container that stays. It wins where both say something.")],
    other: Annotated[str, Argument(help="The one that becomes its alias.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be overruled.")] = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Make two tables, or two containers, one. Tags, owners, lineage and history are kept. It cannot be undone."""
    client = connect(url)
    request = {"keep": client.resolve(keep), "other": client.resolve(other), "dry_run": dry_run}
    result = client.api.post("/v1/merge", request)
    if as_json:
        return print_json(result)
    done = "Dry run, nothing stored. It would merge" if dry_run else "Merged"
    say(f"{done} {result['other']['urn']} into {result['keep']['urn']}: {counted(result['tables'], 'table')}.")
    if overruled := result["overruled"]:
        say(f"{counted(result['overruled_count'], 'value')} overruled:")
        rows = (
            (one["of"], f"{one['subject']} {one['name'] or ''}", one["lost"] or "", one["kept"] or "")
            for one in overruled
        )
        print_table(("OF", "WHAT", "OTHER HAD", "KEPT"), rows)
    else:
        say("Nothing is overruled.")
    for warning in result["warnings"]:
        complain(f"warning: {warning}")
    return None


def renames(
    confirm: Annotated[str | None, Option(metavar="TARGET", help="It is the same column or table.")] = None,
    reject: Annotated[str | None, Option(metavar="TARGET", help="It is another, so take the tags off it.")] = None,
    limit: Limit = 100,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """List the suspected renames, whose tags have carried over, or decide on one."""
    if confirm and reject:
        raise BadParameter("give either --confirm or --reject")
    client = connect(url)
    if target := confirm or reject:
        result = client.api.post("/v1/renames", {"urn": client.resolve(target), "renamed": bool(confirm)})
    else:
        result = _listed(client, "renames", limit)
    if as_json:
        print_json(result)
    elif confirm:
        say(f"{confirm} keeps its tags, and answers to its old name too.")
    elif reject:
        say(f"{reject} is no rename. Tags taken off it: {', '.join(result['removed_tags']) or 'none'}.")
    elif result["renames"]:
        print_table(("NOW", "WAS", "URN"), ((_place(one), one["former"], one["urn"]) for one in result["renames"]))
        say(f"{len(result['renames']):,} of {counted(result['total'], 'suspected rename')}", "dim")
    else:
        say("There are no suspected renames.")
