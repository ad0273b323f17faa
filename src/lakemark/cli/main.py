"""The `lakemark` command."""

import sys
from typing import Annotated

import typer

from lakemark import __version__
from lakemark.cli import (
    accounts,
    backups,
    bulk_edits,
    classification,
    crawls,
    csv_export,
    curation,
    duplicates,
    history,
    impact,
    loads,
    notifications,
    quality,
    queries,
    resolve,
    roles,
    serve,
    sources,
    tags,
)
from lakemark.cli.client import Exit, Failed, failure_of
from lakemark.cli.output import complain
from lakemark.errors import AmbiguousName, UnknownName
from lakemark.model.errors import LakemarkError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    serve.serve,
    serve.worker,
    queries.search,
    queries.get,
    queries.lineage,
    queries.changes,
    loads.load,
    crawls.crawl,
    csv_export.export_csv,
    resolve.resolve,
    tags.tag,
    tags.block,
    curation.describe,
    curation.owner,
    quality.expect,
    quality.deprecate,
    notifications.watch,
    notifications.unwatch,
    notifications.inbox,
    classification.classify,
    classification.review,
    duplicates.duplicates,
    duplicates.merge,
    duplicates.renames,
    impact.impact,
    history.history,
    history.diff,
    serve.reindex,
    serve.rotate_key,
    backups.backup,
    backups.restore,
    backups.export,
    backups.verify,
    backups.purge,
):
    app.command()(command)
app.command("import")(backups.import_)
for group in (
    sources.sources,
    bulk_edits.edits,
    classification.kinds,
    quality.incidents,
    notifications.channels,
    accounts.users,
    roles.roles,
    accounts.tokens,
):
    app.add_typer(group)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"lakemark {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A metadata catalog that speaks the protocols your clients already use."""


def main() -> None:
    try:
        app(prog_name="lakemark")
    except AmbiguousName as error:
        _give_up(Exit.REFUSED, f'several entities are called "{error.name}":', *(f"  {u}" for u in error.candidates))
    except UnknownName as error:
        _give_up(Exit.NOT_FOUND, f'nothing is called "{error.name}"', *(f"  perhaps {u}" for u in error.candidates))
    except (Failed, LakemarkError) as error:
        failure = error if isinstance(error, Failed) else failure_of(error)
        _give_up(failure.code, str(failure))


def _give_up(code: Exit, *lines: str) -> None:
    for line in lines:
        complain(line)
    sys.exit(code)
