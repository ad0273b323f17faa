"""`lakemark load` for a dbt project's `target` folder."""

from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from rich.progress import Progress

from lakemark.cli.client import Exit, Failed
from lakemark.cli.gate import Format, Report
from lakemark.cli.job_progress import progress_bar, wait_for
from lakemark.cli.output import complain, counted, print_json, say
from lakemark.client import Client
from lakemark.formats.dbt_files import FILES, MANIFEST, check_size, is_manifest
from lakemark.model.codec import Json

_COUNTED = {
    "models": "model",
    "seeds": "seed",
    "snapshots": "snapshot",
    "sources": "source",
    "exposures": "exposure",
    "tests": "test",
    "freshness_checks": "freshness check",
}
_RESULTS = {"SUCCESS": "passed", "FAILURE": "failed", "ERROR": "ended in an error"}


def manifest_at(path: Path) -> Path | None:
    """Given a manifest, its folder, or the project's folder."""
    if (path / "dbt_project.yml").is_file():
        return path / "target" / MANIFEST
    manifest = path / MANIFEST if path.is_dir() else path
    try:
        return manifest if manifest.is_file() and is_manifest(manifest) else None
    except OSError as error:
        raise Failed(Exit.REFUSED, f"cannot read {manifest}: {error.strerror}") from None


def load_dbt(client: Client, manifest: Path, options: Json, output: Report) -> None:
    """`options` has the fields of the route's form."""
    with progress_bar() as progress:
        job = wait_for(client, _upload(client, manifest, options, progress), progress)
    if output.format is Format.JSON:
        print_json(job)
    if job["status"] == "failed":
        raise Failed(Exit.REFUSED, job["errors"][0]["message"])
    if output.format is Format.TEXT:
        _print_outcome(job, options["dry_run"])
    _warn_of_untraced(job["dbt"])
    if options["dry_run"]:
        output.judge(job["verdict"])


def _upload(client: Client, manifest: Path, options: Json, progress: Progress) -> str:
    paths = {name: path for name in FILES if (path := manifest.with_name(name)).is_file()} | {MANIFEST: manifest}
    form = {name: "true" if value is True else value for name, value in options.items() if value not in (None, False)}
    with ExitStack() as stack:
        files = {}
        for name, path in paths.items():
            try:
                check_size(name, path.stat().st_size)
                file = stack.enter_context(progress.open(path, "rb", description=f"Sending {name}"))
            except OSError as error:
                raise Failed(Exit.REFUSED, f"cannot read {path}: {error.strerror}") from None
            files[name.removesuffix(".json")] = name, file
        return client.api.upload("/v1/dbt", form, files)


def _print_outcome(job: Json, is_dry: bool) -> None:
    report = job["dbt"]
    parts = ", ".join(counted(report[name], word) for name, word in _COUNTED.items() if report[name])
    say(f"{'Tried' if is_dry else 'Loaded'} the dbt project {report['project']} on {report['platform']}: {parts}.")
    counts = ", ".join(f"{job['counts'][name]:,} {name}" for name in ("added", "changed", "deleted", "unchanged"))
    say(f"Dry run, nothing stored. A load would give: {counts}." if is_dry else f"Tables and dashboards: {counts}.")
    if results := [
        f"{report['results'][type_]:,} {word}" for type_, word in _RESULTS.items() if type_ in report["results"]
    ]:
        say(f"Results: {', '.join(results)}.")
    if report["columns"]:
        say(f"Lineage was traced for {report['traced_columns']:,} of {counted(report['columns'], 'column')}.")


def _warn_of_untraced(report: Json) -> None:
    untraced = defaultdict(list)
    for one in report["untraced"]:
        untraced[one["table"], one["reason"]].append(one["column"])
    for (table, reason), columns in untraced.items():
        complain(f"warning: {table}: not traced: {', '.join(columns)}: {reason}")
    if (more := report["untraced_count"] - len(report["untraced"])) > 0:
        complain(f"warning: and {counted(more, 'more column')}")
