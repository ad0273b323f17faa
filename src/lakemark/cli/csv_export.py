"""`lakemark export-csv`."""

from itertools import chain
from pathlib import Path
from typing import Annotated

import msgspec
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from typer import Option

from lakemark.cli.client import DEFAULT_URL, AsJson, Exit, Failed, Url, connect
from lakemark.cli.output import counted, print_json, say
from lakemark.formats.structure_export import RELATIONS_FILE, STRUCTURES_FILE, Structure, write_structures
from lakemark.model import codec


def export_csv(
    system: Annotated[str, Option(help="The system's external id or name.")],
    folder: Annotated[Path, Option("--csv", file_okay=False, help="The folder for structures.csv and relations.csv.")],
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Write a system's structures as CSV files that `load` reads back unchanged."""
    pages = (page["structures"] for page in connect(url).api.pages("/v1/structures", system=system))
    # Asked for before the folder is made, so that a mistyped system leaves nothing behind.
    first = next(pages)
    structures = (codec.convert(one, Structure, "a structure") for page in chain([first], pages) for one in page)
    console = Console(stderr=True)
    columns = (TextColumn("Exporting"), BarColumn(), TextColumn("{task.completed:,.0f}"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
            written = write_structures(progress.track(structures), folder)
    except OSError as error:
        raise Failed(Exit.SETUP, f"cannot write to {folder}: {error.strerror}") from None
    files = [str(folder / STRUCTURES_FILE), str(folder / RELATIONS_FILE)]
    if as_json:
        print_json({"system": system, "files": files, **msgspec.structs.asdict(written)})
        return
    say(f"Wrote {counted(written.structures, 'structure')} to {files[0]}")
    say(f"Wrote {counted(written.relations, 'relation')} to {files[1]}")
