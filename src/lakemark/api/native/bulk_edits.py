"""Editing many entities through a CSV file, and rolling that back."""

from typing import Annotated

from litestar import get, post
from msgspec import Meta, Struct

from lakemark.api.call import Call, Text
from lakemark.api.native.shapes import problems
from lakemark.catalog.assets.cards import cards
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance.bulk_edits.applying import load_file
from lakemark.catalog.governance.bulk_edits.cells import download
from lakemark.catalog.governance.bulk_edits.report import EditOptions, EditReport
from lakemark.catalog.history.edit_runs import EditRun, recent_edits
from lakemark.model import limits
from lakemark.model.errors import clip


class RowsRequest(Struct, forbid_unknown_fields=True):
    urns: Annotated[list[Text], Meta(max_length=limits.UPDATES)]
    columns: Annotated[bool, Meta(description="Put each table's columns after it.")] = False


class Rows(Struct):
    rows: Annotated[list[dict[str, str]], Meta(description="The cells of each, by the title of their column.")]


class EditRequest(EditOptions, kw_only=True):
    file: Annotated[bytes, Meta(description="The CSV file, in base64.")]
    name: Text = "the file"
    encoding: Text = "utf-8"


class EditRuns(Struct):
    runs: list[EditRun]


class RollbackRequest(Struct, forbid_unknown_fields=True):
    run: Text
    dry_run: bool = False


class RolledBack(Struct):
    entities: Annotated[int, Meta(description="How many were changed back. A table stands for its columns.")]
    kept: Annotated[int, Meta(description="Values that stay, as they have been changed or purged since.")]


@post("/v1/edits/rows", status_code=200, responses=problems(), body=RowsRequest)
async def editable_rows(request: Call) -> Rows:
    """The rows of a file to edit. What does not exist is left out."""
    body = await request.parse(RowsRequest)

    def read(snapshot: Snapshot) -> Rows:
        found = snapshot.by_urns(body.urns)
        made = cards(snapshot, [found[urn] for urn in body.urns if urn in found and found[urn].is_present])
        return Rows([row for _, row in download(snapshot, made, body.columns)])

    return await request.catalog.read(request.caller, read)


@post(
    "/v1/edits",
    status_code=200,
    responses=problems(409, 413),
    body=EditRequest,
    request_max_body_size=2 * limits.BODY_BYTES,
)
async def load_edits(request: Call) -> EditReport:
    """Store the cells that were changed in a file, all or none. A dry run lists errors and conflicts by line."""
    body = await request.parse(EditRequest)
    return await load_file(request.catalog, request.caller, body.file, clip(body.name, 100), body.encoding, body)


@get("/v1/edits", responses=problems())
async def list_edits(request: Call) -> EditRuns:
    """The newest bulk edits that you may roll back."""
    return EditRuns(await request.catalog.read(request.caller, recent_edits))


@post("/v1/edits/rollback", status_code=200, responses=problems(404), body=RollbackRequest)
async def roll_back_edits(request: Call) -> RolledBack:
    """Undo each value that is still as a bulk edit left it."""
    body = await request.parse(RollbackRequest)
    report = await request.catalog.runs.roll_back_edit(request.caller, body.run, body.dry_run)
    return RolledBack(report.entities, report.kept)


ROUTES = [editable_rows, load_edits, list_edits, roll_back_edits]
