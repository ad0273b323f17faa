"""`lakemark load`: its options, and the load of DataHub's JSON files."""

import secrets
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from msgspec import Raw, convert, to_builtins
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from typer import Argument, BadParameter, Option

from lakemark.cli.client import DEFAULT_URL, AsJson, Url, connect
from lakemark.cli.csv_load import CsvLoad, load_csv
from lakemark.cli.dbt_load import load_dbt, manifest_at
from lakemark.cli.gate import FailOnOption, Format, FormatOption, Report, report_for
from lakemark.cli.output import counted, print_json, print_table, say
from lakemark.client import Client
from lakemark.formats.datahub_files import data_files, read_file
from lakemark.formats.structure_csv import Part
from lakemark.model import codec, limits, sources, writes
from lakemark.model.codec import Json
from lakemark.model.errors import LakemarkError, UnknownAspect
from lakemark.model.registry import Registry
from lakemark.model.verdicts import Verdict, combined, nothing_to_check
from lakemark.model.writes import Proposal

_BATCH_WRITES = 500
_BATCH_BYTES = limits.BODY_BYTES // 4
_CSV, _DBT = "CSV files", "dbt"


def load(
    paths: Annotated[
        list[Path],
        Argument(
            help="A dbt target folder, DataHub JSON files or folders of them, or one CSV file.",
        ),
    ],
    run: Annotated[str | None, Option(help="The run id, by which a load of JSON files can be rolled back.")] = None,
    system: Annotated[
        str | None, Option(help="The system: for CSV files, and for dbt if several could be meant.")
    ] = None,
    fields: Annotated[Path | None, Option(help="The file of fields.", rich_help_panel=_CSV)] = None,
    relations: Annotated[Path | None, Option(help="The file of relations.", rich_help_panel=_CSV)] = None,
    encoding: Annotated[str | None, Option(help="The files' encoding, if not UTF-8.", rich_help_panel=_CSV)] = None,
    domain: Annotated[str | None, Option(help="The external id of a domain to assign.", rich_help_panel=_CSV)] = None,
    merge: Annotated[
        bool, Option("--merge", help="Keep the mm: keys that the files leave out.", rich_help_panel=_CSV)
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show what would change, and store nothing.")] = False,
    fail_on: FailOnOption = None,
    format_: FormatOption = None,
    create_system: Annotated[
        bool, Option("--create-system", help="Create the system if it is absent.", rich_help_panel=_CSV)
    ] = False,
    project: Annotated[
        str | None, Option(help="A name for this target, if the project has several.", rich_help_panel=_DBT)
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Load although most models are now other tables.", rich_help_panel=_DBT)
    ] = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Load a dbt project, DataHub JSON files or, with --system, CSV files. All is checked before any is stored."""
    output = report_for(dry_run, fail_on, format_, as_json)
    csv_only = {
        "--fields": fields,
        "--relations": relations,
        "--encoding": encoding,
        "--domain": domain,
        "--merge": merge,
        "--create-system": create_system,
    }
    if manifest := next(filter(None, map(manifest_at, paths)), None):
        if given := [name for name, value in {**csv_only, "--run": run}.items() if value]:
            raise BadParameter("it is not for a dbt project", param_hint=given[0])
        if len(paths) > 1:
            raise BadParameter(f"a dbt project loads by itself, with the files beside it: lakemark load {manifest}")
        options = {"system": system, "project": project, "dry_run": dry_run, "force": force}
        load_dbt(connect(url), manifest, options, output)
        return
    if project or force:
        raise BadParameter("it is for a dbt project", param_hint="--project" if project else "--force")
    if system is None:
        if sheet := next((path for path in paths if path.suffix.lower() in (".csv", ".tsv")), None):
            raise BadParameter(f"a CSV file loads into a system: lakemark load --system NAME {sheet}")
        if given := [name for name, value in csv_only.items() if value]:
            raise BadParameter("it is for CSV files, which need --system NAME", param_hint=given[0])
        _load_json(connect(url), data_files(paths), run, dry_run, output)
        return
    if not system.strip():
        raise BadParameter("it is empty", param_hint="--system")
    if run is not None:
        raise BadParameter("it is for DataHub JSON files, and --system for CSV files", param_hint="--run")
    if len(paths) > 1 or paths[0].suffix.lower() == ".json":
        raise BadParameter("--system takes one CSV file of structures; give the others with --fields and --relations")
    parts: dict[Part, Path | None] = {"structures": paths[0], "fields": fields, "relations": relations}
    files = {part: path for part, path in parts.items() if path}
    load_csv(connect(url), CsvLoad(system, files, encoding or "utf-8", domain, merge, dry_run, create_system), output)


def _load_json(client: Client, files: list[Path], run: str | None, dry_run: bool, output: Report) -> None:
    registry = Registry()
    run = run or f"load-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    totals: Counter[str] = Counter(changed=0, unchanged=0)
    skipped: Counter[tuple[str, str]] = Counter()
    drops: dict[str, Json] = {}
    verdict = Verdict()
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        # Files are read twice, so that only one is in memory at a time.
        size = sum(_check(registry, file, dry_run) for file in progress.track(files, description="Checking"))
        task = progress.add_task("Loading", total=size)
        for file in files:
            for batch in _batches(read_file(registry, file)):
                result = _send(client, file, batch, run, dry_run, totals["changed"])
                drops.update({one["urn"]: one for one in result.get("drops", ())})
                verdict = combined(verdict, convert(result.get("verdict", {}), Verdict))
                totals.update(changed=result["changed"], unchanged=result["unchanged"])
                skipped.update({(s["kind"], s["aspect"]): s["count"] for s in result["skipped"]})
                progress.advance(task, len(batch))
        # A search returns only once the index holds everything before it.
        client.api.get("/v1/search", limit=0, facet="")
    rows = [(kind, aspect, count) for (kind, aspect), count in sorted(skipped.items())]
    if dry_run and not totals.total():
        raise nothing_to_check("the registry has none of the files' aspects")
    if output.format is Format.JSON:
        names = [{"kind": kind, "aspect": aspect, "count": count} for kind, aspect, count in rows]
        outcome = {"drops": list(drops.values()), "verdict": to_builtins(verdict)} if dry_run else {"run": run}
        print_json({**outcome, "files": len(files), **totals, "skipped": names})
    elif output.format is Format.TEXT:
        what = (
            f"Tried {counted(len(files), 'file')}" if dry_run else f"Loaded {counted(len(files), 'file')} as run {run}"
        )
        changed = f"{counted(totals['changed'], 'aspect')} {'would change' if dry_run else 'changed'}"
        say(f"{what}: {changed}, {totals['unchanged']:,} unchanged.")
        if rows:
            say(f"Skipped {counted(skipped.total(), 'record')} with aspects that the registry lacks:")
            print_table(("KIND", "ASPECT", "RECORDS"), rows)
    if dry_run:
        output.judge(verdict, bool(drops))


def _check(registry: Registry, file: Path, dry_run: bool) -> int:
    proposals = read_file(registry, file)
    if dry_run and not proposals:
        raise nothing_to_check(f"{file} has no records")
    for proposal in proposals:
        try:
            writes.prepare(registry, [proposal])
        except UnknownAspect:
            # The server may know it, from a registry file of its own. It must still be JSON.
            codec.parse(proposal.body or b"{}", Raw, f"{file}: record {proposal.number}")
        except LakemarkError as error:
            raise error.within(str(file)) from None
    return len(proposals)


def _batches(proposals: list[Proposal]) -> Iterator[list[Proposal]]:
    batch: list[Proposal] = []
    size = 0
    for proposal in proposals:
        if batch and (len(batch) == _BATCH_WRITES or size + len(proposal.body or b"") > _BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(proposal)
        size += len(proposal.body or b"") + len(proposal.urn)
    if batch:
        yield batch


def _item(proposal: Proposal) -> Json:
    item: Json = {
        "urn": proposal.urn,
        "aspect": proposal.aspect,
        "op": proposal.op,
        "value": Raw(proposal.body or b"{}"),
    }
    if (pipeline := sources.pipeline_of(proposal.system))[0]:
        item["source"], item["curated"] = pipeline
    if conditions := proposal.conditions:
        return {**item, "if_version": conditions.version, "skip_existing": conditions.skip_existing}
    return item


def _send(client: Client, file: Path, batch: list[Proposal], run: str, dry_run: bool, stored: int) -> Json:
    body = {"writes": list(map(_item, batch)), "run": run, "ingestion": True, "skip_unknown": True, "dry_run": dry_run}
    try:
        result: Json = client.api.post("/v1/write", body)
    except LakemarkError as error:
        place = f"{file}, in the batch that begins at record {batch[0].number}"
        kept = f" Before it, run {run} changed {counted(stored, 'aspect')}." if stored and not dry_run else ""
        raise type(error)(f"{place}: {error}{kept}") from None
    return result
