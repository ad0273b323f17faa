"""`lakemark crawl`."""

import os
import re
from typing import Annotated
from urllib.parse import urlencode

import typer

from lakemark.cli.client import DEFAULT_URL, AsJson, Exit, Failed, Url, connect
from lakemark.cli.gate import FailOnOption, Format, FormatOption, report_for
from lakemark.cli.job_progress import progress_bar, wait_for
from lakemark.cli.output import complain, counted, print_json, say
from lakemark.client import Client
from lakemark.errors import NotFound
from lakemark.model import limits
from lakemark.model.codec import Json
from lakemark.sources.registry import default_name, parse_url

PASSWORD_VARIABLE = "LAKEMARK_SOURCE_PASSWORD"
_UNITS = {"m": 60, "h": 3600, "d": 86_400}


def crawl(
    target: Annotated[str, typer.Argument(help="A registered system's name or URN, or a database's URL.")],
    name: Annotated[str | None, typer.Option(help="With a URL: the system's name; by default the database's.")] = None,
    instance: Annotated[str | None, typer.Option(help="The platform instance in a new system's URNs.")] = None,
    env: Annotated[str, typer.Option(help="The environment in a new system's URNs.")] = "PROD",
    confirm: Annotated[
        int | None, typer.Option(metavar="JOB", help="Delete just the tables that this job missed.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Store nothing, and judge what would change.")] = False,
    fail_on: FailOnOption = None,
    format_: FormatOption = None,
    force: Annotated[bool, typer.Option("--force", help="Go ahead with a mass deletion.")] = False,
    every: Annotated[str | None, typer.Option(help="Crawl again every 30m, 6h or 1d; `never` ends that.")] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Read a database's tables, columns and view lineage. LAKEMARK_SOURCE_PASSWORD can hold its password."""
    source = with_password(target) if ":" in target and not target.startswith("urn:li:") else None
    if source is None and (name, instance, env) != (None, None, "PROD"):
        raise typer.BadParameter("--name, --instance and --env go with a database's URL")
    if every is not None and dry_run:
        raise typer.BadParameter("a dry run sets no schedule", param_hint="--every")
    output = report_for(dry_run, fail_on, format_, as_json)
    seconds, client = _seconds(every), connect(url)
    system = target if source is None else name or default_name(parse_url(source))
    if source is not None and not dry_run:
        client.api.post("/v1/databases", {"url": source, "name": system, "instance": instance, "env": env})
    if every is not None:
        database = client.api.post("/v1/databases/schedule", {"system": system, "seconds": seconds})
        if seconds is None:
            return print_json(database) if as_json else say(f"{database['name']} is not crawled on a schedule.")
    deleting = {"force": force, "confirms": confirm}
    job = _run(client, {"system": system, "dry_run": dry_run, **deleting, "url": source if dry_run else None})
    if output.format is Format.JSON:
        print_json(job)
    elif output.format is Format.MARKDOWN:
        _print_warnings(job["report"])
    elif job["status"] == "succeeded":
        _print_report(job, system, dry_run)
        if every is not None:
            say(f"It is crawled again every {every}.")
    elif job["report"]["needs_force"]:
        _print_names("Gone", job["report"]["missing_tables"], job["report"]["dropped_tables"])
        say(f"To delete just these, crawl again with --confirm {job['id']}.")
    if job["status"] == "failed":
        raise Failed(Exit.REFUSED, job["errors"][0]["message"])
    if dry_run:
        output.judge(job["verdict"], bool(job["report"]["dropped_tables"] or job["report"]["dropped_columns"]))
    return None


def with_password(source: str) -> str:
    """It has no flag, as other users can read a process's arguments."""
    address, password = parse_url(source), os.environ.get(PASSWORD_VARIABLE)
    if not password or address.password or not address.host:
        return source
    return f"{source.strip()}{'&' if '?' in source else '?'}{urlencode({'password': os.fsencode(password)})}"


def _seconds(every: str | None) -> int | None:
    if every is None or every == "never":
        return None
    match = re.fullmatch(r"([0-9]{1,9})([mhd])", every)
    seconds = int(match[1]) * _UNITS[match[2]] if match else 0
    if not limits.SCHEDULE_SHORTEST_SECONDS <= seconds <= limits.SCHEDULE_LONGEST_SECONDS:
        raise typer.BadParameter("give a time from 1m to 365d, such as 6h, or never", param_hint="--every")
    return seconds


def _run(client: Client, request: Json) -> Json:
    try:
        job = client.api.post("/v1/crawls", request)
    except NotFound as error:
        if request["url"]:
            raise NotFound(f"{error} to compare with; a dry run registers none, so give --name") from None
        raise
    with progress_bar() as progress:
        return wait_for(client, f"/v1/jobs/{job['id']}", progress)


def _print_report(job: Json, system: str, dry_run: bool) -> None:
    report = job["report"]
    found = ", ".join(counted(report[f"{noun}s"], noun) for noun in ("schema", "table", "view", "column"))
    say(f"{'Dry run, nothing stored. Read' if dry_run else 'Crawled'} {system}: {found}.")
    outcomes = ", ".join(f"{job['counts'][name]:,} {name}" for name in ("added", "changed", "deleted", "unchanged"))
    say(f"Tables and views: {outcomes}; {counted(report['dropped_columns'], 'column')} dropped.")
    if report["views"]:
        traced = f"{report['traced_columns']:,} of {counted(report['view_columns'], 'view column')} traced"
        say(f"Lineage: {counted(report['view_edges'], 'edge')} into views; {traced}.")
    if not dry_run:
        _print_names("Deleted", report["missing_tables"], report["dropped_tables"])
        _print_changes(report)
    elif report["needs_force"]:
        say("That is a mass deletion, so the crawl needs --force.")
    _print_warnings(report)


def _print_warnings(report: Json) -> None:
    for warning in report["warnings"]:
        complain(f"{warning['table']}: {warning['message']}")
    if more := report["warning_count"] - len(report["warnings"]):
        complain(f"and {counted(more, 'more warning')}")


def _print_names(heading: str, names: list[str], count: int) -> None:
    if names:
        say(f"{heading}: {', '.join(names)}{f' and {count - len(names):,} more' if count > len(names) else ''}.")


def _print_changes(report: Json) -> None:
    suspected = {True: " (suspected; see `lakemark renames`)", False: ""}
    for one in report["renamed_tables"]:
        say(f"Table {one['former']} renamed to {one['table']}{suspected[one['is_suspected']]}.")
    for one in report["column_changes"]:
        what = {
            "dropped": "dropped",
            "renamed": f"renamed to {one['detail']}",
            "retyped": f"retyped from {one['detail']}",
        }
        say(f"Column {one['table']}.{one['column']} {what[one['change']]}{suspected[one['is_suspected']]}.")
