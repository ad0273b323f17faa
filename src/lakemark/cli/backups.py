"""Commands that copy, check and purge a catalog. The server is imported late, so that other commands start quickly."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from rich.console import Console
from rich.status import Status
from typer import Argument, Option

from lakemark.cli.client import DEFAULT_URL, AsJson, Exit, Url, connect
from lakemark.cli.output import complain, counted, print_json, say
from lakemark.cli.serve import Data, Database, KeyFile, Registries, Search
from lakemark.model.codec import Json
from lakemark.model.dumps import Summary
from lakemark.model.errors import Invalid
from lakemark.model.findings import Report
from lakemark.model.retention import kinds_named, words_of
from lakemark.server.settings import Settings


def _settings(
    data: Path, database: str | None, key_file: Path | None = None, registry: list[Path] | None = None
) -> Settings:
    key = os.environ.get("LAKEMARK_SECRET_KEY")
    return Settings(data, database=database or None, registry=tuple(registry or ()), key_file=key_file, secret_key=key)


def _working(text: str) -> Status:
    return Console(stderr=True).status(text)


def _tell_copied(summary: Summary, path: Path, as_json: bool) -> None:
    if as_json:
        print_json({"path": str(path), **msgspec.structs.asdict(summary)})
    elif path != Path("-"):
        say(f"Wrote the catalog, as of revision {summary.revision}, to {path}")
    if summary.keys:
        complain(f"its secrets are sealed, and need the key {', '.join(summary.keys)}; keep the key file elsewhere")


def _tell_created(summary: Summary, settings: Settings, as_json: bool) -> None:
    from lakemark.server.backups import key_warning

    if as_json:
        print_json(msgspec.structs.asdict(summary))
    else:
        say(f"The catalog is at revision {summary.revision}. `lakemark serve` builds its search index.")
    if warning := key_warning(settings, summary.keys):
        complain(warning)


def backup(
    folder: Annotated[Path, Argument(help="The folder to make.")],
    data: Data = Settings.data,
    database: Database = None,
    as_json: AsJson = False,
) -> None:
    """Copy the catalog as of one moment, while it keeps serving. The key file is not copied."""
    from lakemark.server import backups

    with _working("Backing up"):
        summary = backups.back_up(_settings(data, database), folder)
    _tell_copied(summary, folder, as_json)


def restore(
    folder: Annotated[Path, Argument(help="A folder that `backup` made.")],
    data: Data = Settings.data,
    database: Database = None,
    key_file: KeyFile = None,
    as_json: AsJson = False,
) -> None:
    """Make a catalog from a backup, in a new folder or an empty database."""
    from lakemark.server import backups

    settings = _settings(data, database, key_file)
    with _working("Restoring"):
        summary = backups.restore(settings, folder)
    _tell_created(summary, settings, as_json)


def export(
    file: Annotated[Path, Argument(help="The file to make; compressed if it ends in .gz, and - is standard output.")],
    data: Data = Settings.data,
    database: Database = None,
    as_json: AsJson = False,
) -> None:
    """Write the catalog with its history as JSON Lines, while it keeps serving."""
    from lakemark.server import backups

    if as_json and file == backups.PIPE:
        raise typer.BadParameter("standard output is taken by the export", param_hint="--json")
    with _working("Exporting"):
        summary = backups.export(_settings(data, database), file)
    _tell_copied(summary, file, as_json)


def import_(
    file: Annotated[Path, Argument(help="A file that `export` wrote; - is standard input.")],
    data: Data = Settings.data,
    database: Database = None,
    key_file: KeyFile = None,
    as_json: AsJson = False,
) -> None:
    """Make a catalog from an export, in a new folder or an empty database."""
    from lakemark.server import backups

    settings = _settings(data, database, key_file)
    with _working("Importing"):
        summary = backups.import_(settings, file)
    _tell_created(summary, settings, as_json)


def verify(
    data: Data = Settings.data,
    database: Database = None,
    search: Search = None,
    registry: Registries = None,
    key_file: KeyFile = None,
    as_json: AsJson = False,
) -> None:
    """Check the log, current values, tree, edges and search index against each other."""
    from lakemark.server import verification

    with _working("Checking"):
        report = verification.verify(replace(_settings(data, database, key_file, registry), search=search or None))
    if as_json:
        print_json(msgspec.to_builtins(report))
    else:
        _print_report(report)
    if report.faults:
        sys.exit(Exit.DAMAGED)


def _print_report(report: Report) -> None:
    for finding in report.findings:
        say(f"{finding.area}: {finding.text}")
    for note in report.notes:
        say(note, "dim")
    if not report.faults:
        checked = ", ".join(counted(number, noun.removesuffix("s")) for noun, number in report.checked.items())
        say(f"No faults as of revision {report.revision}: checked {checked}.")
        return
    areas = ", ".join(f"{number:,} in {area}" for area, number in report.faults.items())
    remedies = {"index": "`lakemark reindex` mends the index", "access": "Each fault of access says what to do"}
    is_damaged = report.faults.keys() - remedies.keys()
    remedy = "Restore a backup" if is_damaged else ". ".join(remedies[area] for area in report.faults)
    say(f"Found {counted(sum(report.faults.values()), 'fault')}: {areas}. {remedy}.", "bold")


def purge(
    urn: Annotated[str | None, Argument(help="An entity to delete, and whose values to blank.")] = None,
    keep_current: Annotated[bool, Option("--keep-current", help="Keep the entity; blank only its past.")] = False,
    before: Annotated[str | None, Option(help="An ISO 8601 date or time: blank what was replaced before it.")] = None,
    expire: Annotated[
        list[str] | None, Option(help="With --before: remove older runs, profiles, usage, checks, operations, or all.")
    ] = None,
    keep_history: Annotated[bool, Option("--keep-history", help="With --expire: blank no other values.")] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Blank the values of one entity, or of history before a date, for good."""
    if (urn is None) == (before is None) or (keep_current and urn is None):
        raise typer.BadParameter("give either a URN, with or without --keep-current, or --before")
    body: Json = {"urn": urn, "keep_current": keep_current, "before": before}
    if expire or keep_history:
        kinds = _expiring(expire or [], before)
        body |= {"expire": kinds, "keep_history": keep_history}
        blanking = "" if keep_history else ", and blank every value that was replaced before then"
        question = f"Remove the {', '.join(kinds)} from before {before}, other than the newest{blanking}"
    elif urn is None:
        question = f"Blank every value that was replaced before {before}"
    else:
        question = f"Blank the past values of {urn}" if keep_current else f"Delete {urn} and blank all of its values"
    if not yes:
        typer.confirm(f"{question}? This cannot be undone.", abort=True, err=True)
    with _working("Purging"):
        result = connect(url).api.post("/v1/purge", body)
    if as_json:
        print_json(result)
        return
    if not keep_history:
        whose = "History" if urn is None else "Its history"
        say(f"Blanked {counted(result['values'], 'value')}. {whose} now begins at revision {result['horizon']}.")
    if expire:
        say(f"Removed {counted(result['runs'], 'run')} and {counted(result['points'], 'point')}.")
    elif urn is None:
        say("Old runs, profiles, usage and check results were left. To remove them too, add --expire all.")


def _expiring(values: list[str], before: str | None) -> list[str]:
    try:
        kinds = list(dict.fromkeys(kinds_named(words_of(values))))
    except Invalid as error:
        raise typer.BadParameter(str(error), param_hint="--expire") from None
    if before is None or not kinds:
        raise typer.BadParameter("--expire needs --before and a kind, and --keep-history needs --expire")
    return kinds
