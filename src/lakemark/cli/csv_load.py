"""`lakemark load --system`, for CSV files of structures."""

from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from msgspec import Struct
from rich.progress import Progress
from typer import Exit as Leave

from lakemark.cli.client import Exit, Failed
from lakemark.cli.gate import Format, Report
from lakemark.cli.job_progress import progress_bar, wait_for
from lakemark.cli.output import complain, counted, print_json, say
from lakemark.client import Client
from lakemark.errors import NotFound
from lakemark.formats.structure_csv import Part, check_header
from lakemark.model.codec import Json
from lakemark.model.verdicts import FailOn

_FORM_NAMES: dict[Part, str] = {
    "structures": "data_structures",
    "fields": "data_fields",
    "relations": "data_structure_relations",
}
_OUTCOMES = ("added", "changed", "deleted")


class CsvLoad(Struct):
    system: str
    files: dict[Part, Path]
    encoding: str
    domain: str | None
    merge: bool
    dry_run: bool
    create_system: bool


def load_csv(client: Client, load: CsvLoad, output: Report) -> None:
    # The server checks too, but a wrong file should cost no upload.
    for part, path in load.files.items():
        if path.exists() and not path.is_file():
            raise Failed(Exit.REFUSED, f"{path} is not a regular file; name the {part} CSV file itself")
        try:
            check_header(path, part, path.name, load.encoding)
        except OSError as error:
            raise Failed(Exit.REFUSED, f"cannot read {path}: {error.strerror}") from None
    if load.domain is not None:
        _check_domain(client, load.domain)
    if not load.create_system:
        _check_system(client, load.system)
    with progress_bar() as progress:
        job = wait_for(client, _upload(client, load, progress), progress)
    if output.format is Format.JSON:
        print_json(job)
    elif job["status"] == "failed":
        _print_errors(job)
    elif output.format is Format.TEXT:
        _print_outcome(job, load)
    if job["status"] == "failed":
        raise Leave(Exit.REFUSED)
    if load.dry_run:
        output.judge(job["verdict"], default=FailOn.NEVER)


def _check_domain(client: Client, external_id: str) -> None:
    # The upload passes over an unknown domain, as Truedat does, which would hide a typing mistake.
    domains = client.api.get("/api/domains")["data"]
    if all(domain["external_id"] != external_id for domain in domains):
        named = next((domain["external_id"] for domain in domains if domain["name"] == external_id), None)
        hint = f'; the one of that name has "{named}"' if named else ""
        raise Failed(Exit.NOT_FOUND, f'no domain has the external id "{external_id}"{hint}')


def _check_system(client: Client, system: str) -> None:
    # Asked apart from the upload, whose 404 comes only after all the bytes were sent.
    try:
        client.api.get("/v1/structures", system=system)
    except NotFound:
        raise NotFound(f'there is no system "{system}"; add --create-system to create it') from None


def _upload(client: Client, load: CsvLoad, progress: Progress) -> str:
    form = {
        "encoding": load.encoding,
        "domain": load.domain,
        "op": "merge" if load.merge else None,
        "dry_run": "true" if load.dry_run else None,
    }
    with ExitStack() as stack:
        files: dict[str, tuple[str, BinaryIO]] = {
            _FORM_NAMES[part]: (
                path.name,
                stack.enter_context(progress.open(path, "rb", description=f"Sending {part}")),
            )
            for part, path in load.files.items()
        }
        # A dot is encoded too, or a system named ".." would be resolved as a step in the path.
        route = f"/api/systems/{quote(load.system, safe='').replace('.', '%2E')}/metadata"
        route += "?create_system=true" if load.create_system else ""
        return client.api.upload(route, {name: value for name, value in form.items() if value is not None}, files)


def _print_errors(job: Json) -> None:
    errors = job["errors"]
    for error in errors:
        place = " ".join(filter(None, (error.get("file"), error.get("line") and f"line {error['line']}")))
        complain(f"{place}: {error['message']}" if place else error["message"])
    total = job["counts"].get("errors", len(errors))
    shown = f", of which these are the first {len(errors)}" if total > len(errors) else ""
    complain(f"the load failed with {counted(total, 'error')}{shown}")


def _print_outcome(job: Json, load: CsvLoad) -> None:
    counts = {name: job["counts"].get(name, 0) for name in (*_OUTCOMES, "unchanged")}
    summary = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    if not load.dry_run:
        say(f"Loaded into {load.system}: {summary}.")
        return
    say(f"Dry run, nothing stored. A load into {load.system} would give: {summary}.")
    for name in _OUTCOMES:
        if examples := job["examples"].get(name):
            say(f"Would be {name}:", "bold")
            for external_id in examples:
                say(f"  {external_id}")
            if counts[name] > len(examples):
                say(f"  and {counts[name] - len(examples):,} more")
