"""The `lakemark` command."""

import sys
from typing import Annotated

import typer

from lakemark import __version__
from lakemark.cli import (
    accounts,
    backups,
    classification,
    crawls,
    csv_export,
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
from lakemark.cli.client import Exit, Failed
from lakemark.cli.output import complain
from lakemark.model.errors import LakemarkError, SetupError, Unavailable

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
    except Failed as error:
        complain(str(error))
        sys.exit(error.code)
    except Unavailable as error:
        complain(str(error))
        sys.exit(Exit.UNAVAILABLE)
    except LakemarkError as error:
        complain(str(error))
        sys.exit(Exit.SETUP if isinstance(error, SetupError) else Exit.REFUSED)
