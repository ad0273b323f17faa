"""`lakemark edit`: downloading a search as CSV, loading it back, and rolling that back."""

import base64
import sys
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from lakemark.cli.client import DEFAULT_URL, AsJson, Exit, Failed, Url, connect
from lakemark.cli.output import complain, counted, print_json, print_table, say
from lakemark.formats.csv_escapes import csv_header, csv_lines
from lakemark.formats.edit_csv import HEADER
from lakemark.model.codec import Json
from lakemark.model.errors import clip

edits = typer.Typer(name="edit", no_args_is_help=True, help="Edit many entities in a spreadsheet.")
DryRun = Annotated[bool, Option("--dry-run", help="Say what would change, and store nothing.")]
_PAGE, _CELL_CHARS = 200, 45


@edits.command()
def download(
    query: Annotated[list[str] | None, Argument(help="A search, as for `lakemark search`.")] = None,
    kind: Annotated[list[str] | None, Option(help="An entity type, such as dataset.")] = None,
    tag: Annotated[list[str] | None, Option(help="The name of a tag.")] = None,
    filter_: Annotated[list[str] | None, Option("--filter", help="field=value or field!=value.")] = None,
    under: Annotated[str | None, Option(help="Only what is below this entity.")] = None,
    columns: Annotated[bool, Option("--columns", help="Put each table's columns after it.")] = False,
    output: Annotated[Path | None, Option("--output", "-o", dir_okay=False, help="A new file to write.")] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Write every hit of a search as CSV, to a file or to the standard output."""
    client, rows = connect(url), dict[str, Json]()
    hits = client.search(" ".join(query or ()), kind=kind or (), tag=tag or (), filter=filter_ or (), under=under)
    while urns := [hit.urn for hit in islice(hits, _PAGE)]:
        found = client.api.post("/v1/edits/rows", {"urns": urns, "columns": columns})["rows"]
        rows |= {row["urn"]: row for row in found}
    if not rows:
        raise Failed(Exit.NOT_FOUND, "nothing matches")
    content = csv_header(HEADER) + csv_lines([row.get(title, "") for title in HEADER] for row in rows.values())
    if output is None:
        sys.stdout.buffer.write(content)
        return
    try:
        # An earlier download may hold edits that have not been loaded.
        with output.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise Failed(Exit.SETUP, f"cannot write {output}: {error.strerror}") from None
    say(f"Wrote {counted(len(rows), 'row')} to {output}.")


@edits.command()
def load(
    file: Annotated[Path, Argument(exists=True, dir_okay=False, help="A search's CSV, edited.")],
    dry_run: DryRun = False,
    create: Annotated[bool, Option("--create", help="Create unknown tags, owners, terms and domains.")] = False,
    conflicts: Annotated[
        Literal["refuse", "skip", "overwrite"], Option(help="For cells that somebody else has changed too.")
    ] = "refuse",
    role: Annotated[
        Literal["TECHNICAL_OWNER", "BUSINESS_OWNER", "DATA_STEWARD"], Option(help="That of added owners.")
    ] = "TECHNICAL_OWNER",
    encoding: Annotated[str, Option(help="The file's, such as cp1252.")] = "utf-8",
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Store the cells that were changed, all or none, as one run."""
    client, content = connect(url).api, base64.b64encode(file.read_bytes()).decode()
    name = file.name.encode(errors="replace").decode()
    body = {"file": content, "name": name, "encoding": encoding, "create": create, "conflicts": conflicts, "role": role}
    # Only a dry run lists every error.
    report = client.post("/v1/edits", {**body, "dry_run": True})
    is_refused = bool(report["errors"] or (report["conflicts"] and conflicts == "refuse"))
    if report["changes"] and not (dry_run or is_refused):
        report = client.post("/v1/edits", body)
    if as_json:
        print_json(report)
    else:
        _print_report(report, name, dry_run, is_refused)
    if report["errors"]:
        hint = "; --create creates the unknown names" if report["has_unknown_names"] else ""
        raise Failed(Exit.REFUSED, f"nothing was changed: {counted(report['counts']['errors'], 'error')}{hint}")
    if is_refused:
        count = counted(report["counts"]["conflicts"], "conflict")
        raise Failed(Exit.REFUSED, f"nothing was changed: {count}; choose --conflicts skip or --conflicts overwrite")


def _print_report(report: Json, name: str, dry_run: bool, is_refused: bool) -> None:
    if dry_run and report["changes"]:
        rows = ((one["line"], _place(one), one["field"], *_texts(one, "before", "after")) for one in report["changes"])
        print_table(("LINE", "OF", "FIELD", "BEFORE", "AFTER"), rows)
    for warning in report["warnings"]:
        complain(f"warning: {warning}")
    for error in report["errors"]:
        complain(f"{name} line {error['line']}: {error['message']}")
    for one in report["conflicts"]:
        was, now, yours = _texts(one, "downloaded", "before", "after")
        what = f'{one["field"]} of {_place(one)} went from "{was}" to "{now}" since the download; yours is "{yours}"'
        complain(f"{name} line {one['line']}: conflict: the {what}")
    for kind, count in report["counts"].items():
        if count > len(report[kind]) and (dry_run or kind != "changes"):
            complain(f"only the first {len(report[kind]):,} of {count:,} {kind} are listed")
    if is_refused:
        return
    for created in report["created"]:
        say(f"{'Would create' if dry_run else 'Created'} {created}.")
    changes = counted(report["counts"]["changes"], "change")
    if report["run"]:
        say(f"Stored {changes}. To undo that: lakemark edit rollback {report['run']}")
    else:
        say(
            f"Would store {changes}."
            if report["changes"]
            else f"Nothing to change in {counted(report['rows'], 'row')}."
        )


def _place(change: Json) -> str:
    return ".".join([*change["path"][-1:], change["name"]])


def _texts(change: Json, *names: str) -> list[str]:
    return [clip(change[name], _CELL_CHARS) for name in names]


@edits.command("list")
def list_(url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """List the newest bulk edits that you may roll back."""
    found = connect(url).api.get("/v1/edits")
    if as_json:
        print_json(found)
    elif found["runs"]:
        print_table(("TIME", "BY", "RUN"), ((one["time"], one["by"], one["run"]) for one in found["runs"]))
    else:
        say("There are no bulk edits.")


@edits.command()
def rollback(
    run: Annotated[str, Argument(help="As `load` printed it.")],
    dry_run: DryRun = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Undo each value that is still as a bulk edit left it."""
    done = connect(url).api.post("/v1/edits/rollback", {"run": run, "dry_run": dry_run})
    if as_json:
        print_json(done)
        return
    verb = "Would roll back" if dry_run else "Rolled back"
    count = f"{verb}. Entities changed, with their columns: {done['entities']:,}."
    say(count if done["entities"] else "Nothing is left to roll back.")
    if done["kept"]:
        complain(f"left alone, as changed or purged since: {counted(done['kept'], 'value')}")
