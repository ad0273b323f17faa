"""`lakemark classify`, `review` and `kind`."""

import shlex
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Annotated

import typer
from typer import Argument, BadParameter, Option

from lakemark.cli.client import DEFAULT_URL, AsJson, Exit, Failed, Url, connect
from lakemark.cli.job_progress import progress_bar, wait_for
from lakemark.cli.output import complain, counted, print_json, print_table, say
from lakemark.client import Client
from lakemark.model import limits, urns
from lakemark.model.codec import Json

Under = Annotated[str | None, Argument(help="A system, a schema or a table; by default the default metalake.")]
kinds = typer.Typer(name="kind", help="Kinds of data of your own for `classify` to look for.", no_args_is_help=True)


def classify(
    target: Under = None,
    tag: Annotated[str | None, Option(help="The tag to suggest; by default the source's, or pii.")] = None,
    sample: Annotated[bool | None, Option(help="For a source: from now on, also read a few of its values.")] = None,
    on_crawl: Annotated[bool | None, Option(help="For a source: from now on, classify it after each crawl.")] = None,
    region: Annotated[str | None, Option(help="For a source: the country of its telephone numbers.")] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Look for personal data, and suggest tags for it. Nothing is tagged until `lakemark review` accepts them."""
    client = connect(url)
    urn = client.resolve(target) if target else urns.DEFAULT_METALAKE
    if (sample, on_crawl, region) != (None, None, None):
        if not target:
            raise BadParameter("name the source that --sample, --on-crawl and --region are for")
        given = {"sample": sample, "on_crawl": on_crawl, "region": region, "tag": tag if on_crawl else None}
        client.api.post("/v1/classify/settings", {"system": urn, **given})
    queued = client.api.post("/v1/classify", {"urn": urn, "tag": tag})
    with progress_bar() as progress:
        job = wait_for(client, f"/v1/jobs/{queued['id']}", progress)
    if as_json:
        print_json(job)
    if job["status"] == "failed":
        raise Failed(Exit.REFUSED, job["errors"][0]["message"])
    if not as_json:
        found = Counter(one.kind for one in client.suggestions(urn))
        by_kind = ", ".join(f"{count:,} {kind}" for kind, count in found.most_common())
        say(f"{counted(found.total(), 'suggestion')} to review{f': {by_kind}' if found else ''}.")
        if found:
            say("`lakemark review` lists them, and `lakemark review --accept-all` tags them.", "dim")


def _pages(client: Client, under: str | None) -> Iterator[list[Json]]:
    return (page["suggestions"] for page in client.api.pages("/v1/suggestions", under=under, limit=limits.UPDATES))


def review(
    target: Annotated[str | None, Argument(help="Only what lies under this system, schema or table.")] = None,
    accept: Annotated[list[str] | None, Option(metavar="COLUMN", help="Tag this column as suggested.")] = None,
    reject: Annotated[list[str] | None, Option(metavar="COLUMN", help="Never suggest that tag for it again.")] = None,
    accept_all: Annotated[bool, Option("--accept-all", help="Accept all that would be listed.")] = False,
    reject_all: Annotated[bool, Option("--reject-all", help="Reject all that would be listed.")] = False,
    kind: Annotated[list[str] | None, Option(help="Only suggestions of this kind, such as email.")] = None,
    at_least: Annotated[float, Option(min=0, max=1, help="Only those with at least this confidence.")] = 0,
    limit: Annotated[int, Option(min=0, help="How many to list; 0 for all.")] = 100,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """List the suggested tags, sources first, or decide on them. --accept and --reject come before the others."""
    if accept_all and reject_all:
        raise BadParameter("give either --accept-all or --reject-all")
    client, outcome = connect(url), Counter[str]()
    under = client.resolve(target) if target else None
    pages = (
        [one for one in page if one["confidence"] >= at_least and (not kind or one["kind"] in kind)]
        for page in _pages(client, under)
    )
    if not (accept or reject or accept_all or reject_all):
        listed = list(islice((one for page in pages for one in page), limit + 1 if limit else None))
        return print_json({"suggestions": listed[: limit or None]}) if as_json else _print_open(client, listed, limit)
    named = {"accept": accept or (), "reject": reject or ()}
    outcome.update(
        client.api.post("/v1/suggestions", {n: [{"urn": client.resolve(c)} for c in own] for n, own in named.items()})
    )
    for page in pages if accept_all or reject_all else ():
        chosen = [{"urn": one["urn"], "tag": one["tag"]} for one in page if one["may_decide"]]
        outcome.update(client.api.post("/v1/suggestions", {"accept" if accept_all else "reject": chosen}))
    if as_json:
        return print_json(dict(outcome))
    covered = f", and lineage takes the tag to {outcome['covered']:,} more of them" if outcome["covered"] else ""
    return say(f"Tagged {counted(outcome['tagged'], 'column')}{covered}. Rejected {outcome['rejected']:,}.")


def _print_open(client: Client, listed: list[Json], limit: int) -> None:
    rows = (
        (
            ".".join(one["path"][1:]),
            one["tag"],
            one["kind"],
            f"{one['confidence']:.2f}",
            one["downstream"],
            one["reason"],
        )
        for one in listed[: limit or None]
    )
    if listed:
        print_table(("COLUMN", "TAG", "KIND", "CONFIDENCE", "DOWNSTREAM", "WHY"), rows)
    else:
        say("No suggested tag waits for a decision.")
    if 0 < limit < len(listed):
        say("There are more; --limit 0 lists all.", "dim")
    for tag in dict.fromkeys(one["tag"] for one in listed if one.get("not_propagating")):
        how = f"`lakemark tag COLUMN {shlex.quote(tag)} --propagate` on one column turns that on for all"
        complain(f"the tag {tag} does not follow lineage, so it would miss the columns downstream; {how}")
    for name, noun in (("renames", "suspected rename"), ("duplicates", "possible duplicate")):
        if total := client.api.get(f"/v1/{name}", limit=1)["total"]:
            say(f"Also to review: {counted(total, noun)}; see `lakemark {name}`.")


@kinds.command("list")
def list_(url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """List the kinds that are looked for."""
    found = connect(url).api.get("/v1/classify/kinds")
    if as_json:
        return print_json(found)
    rows = [
        (k["name"], k["tag"], ", ".join(k["columns"]), k["values"] or "", k["number"] or "") for k in found["kinds"]
    ]
    if rows:
        print_table(("KIND", "TAG", "COLUMNS", "VALUES", "NUMBER"), rows)
    return say(f"Built in: {', '.join(found['built_in'])}.")


@kinds.command()
def add(
    name: Annotated[str, Argument(help="Such as badge_number.")],
    tag: Annotated[str, Option(help="The tag to suggest for it.")] = "pii",
    column: Annotated[list[str] | None, Option(help="A pattern such as '*badge*' or 'patient.ward'.")] = None,
    values: Annotated[str | None, Option(help="A regular expression for whole sampled values.")] = None,
    number: Annotated[str | None, Option(help="python-stdnum's name for a number, such as de.idnr.")] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Add a kind, or replace the one of that name."""
    kind = {"name": name, "tag": tag, "columns": column or [], "values": values, "number": number}
    connect(url).api.post("/v1/classify/kinds", kind)
    say(f"`lakemark classify` now looks for {name} too.")


@kinds.command()
def remove(name: str, url: Url = DEFAULT_URL) -> None:
    """Stop looking for a kind. What it has tagged stays."""
    connect(url).api.delete("/v1/classify/kinds", name=name)
    say(f"{name} is no longer looked for.")
