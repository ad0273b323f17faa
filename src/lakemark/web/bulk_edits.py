"""Loading an edited CSV with a preview, labelling the ticked hits of a search, and rolling either back."""

import asyncio
import base64
import zlib

import msgspec
from litestar import get, post
from litestar.datastructures import UploadFile

from lakemark.api.call import Call, Reply
from lakemark.catalog.governance.bulk_edits.applying import add_to_all, load_file
from lakemark.catalog.governance.bulk_edits.report import EditOptions
from lakemark.catalog.history.edit_runs import recent_edits
from lakemark.formats.edit_csv import Field
from lakemark.model import limits
from lakemark.model.errors import Invalid, clip
from lakemark.web.forms import Form
from lakemark.web.pages import page, read


def _options(form: Form, dry_run: bool) -> EditOptions:
    chosen = {name: value for name in ("conflicts", "role") if (value := form.text(name))}
    try:
        return msgspec.convert({**chosen, "dry_run": dry_run, "create": form.flag("create")}, EditOptions)
    except msgspec.ValidationError:
        raise Invalid("the form has a choice that it does not offer") from None


def _packed(content: bytes) -> str:
    """The preview carries the file, so that nothing is stored for it and any server can take the next step."""
    return base64.urlsafe_b64encode(zlib.compress(content)).decode()


def _unpacked(text: str) -> bytes:
    try:
        # One byte past the limit is enough to be refused.
        return zlib.decompressobj().decompress(base64.urlsafe_b64decode(text), limits.BODY_BYTES + 1)
    except (ValueError, zlib.error):
        raise Invalid("the file did not come with the form; choose it again") from None


@get("/ui/edits")
async def edits(request: Call) -> Reply:
    return await page(request, "edits", runs=await read(request, recent_edits), undone=None)


@post("/ui/edits", request_max_body_size=2 * limits.BODY_BYTES)
async def load(request: Call) -> Reply:
    parts = await request.multipart()
    form = Form(parts)
    if isinstance(given := parts.get("file"), UploadFile) and given.filename:
        await given.seek(0)
        content, name = await given.read(), given.filename
    elif form.raw("packed"):
        content, name = await asyncio.to_thread(_unpacked, form.raw("packed")), form.text("name")
    else:
        raise Invalid("choose a CSV file")
    name, encoding, options = clip(name, 100), form.text("encoding") or "utf-8", _options(form, not form.flag("apply"))
    report = await load_file(request.catalog, request.caller, content, name, encoding, options)
    packed = await asyncio.to_thread(_packed, content) if options.dry_run else None
    carried = {"packed": packed, "name": name, "encoding": encoding, "role": options.role}
    return await page(request, "edit_report", report=report, options=options, title=name, carried=carried, back=None)


@post("/ui/edits/ticked")
async def label_ticked(request: Call) -> Reply:
    form = await Form.of(request)
    field: Field = "owners" if form.flag("as_owner") else "tags"
    if not (chosen := form.all("urn")):
        raise Invalid("tick the results that you mean")
    name, options = form.required("name"), _options(form, dry_run=False)
    report = await add_to_all(request.catalog, request.caller, chosen, field, name, options)
    title = f"{'Owner' if field == 'owners' else 'Tag'} {name}"
    return await page(request, "edit_report", report=report, options=options, title=title, back=form.back("/ui/search"))


@post("/ui/edits/rollback")
async def roll_back(request: Call) -> Reply:
    undone = await request.catalog.runs.roll_back_edit(request.caller, (await Form.of(request)).required("run"), False)
    return await page(request, "edits", runs=await read(request, recent_edits), undone=undone)


ROUTES = [edits, load, label_ticked, roll_back]
