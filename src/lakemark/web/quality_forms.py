"""The forms that raise and resolve an incident, expect updates, and deprecate."""

from functools import partial
from typing import Any

from litestar import get, post

from lakemark.api.call import Call, Reply
from lakemark.catalog.assets.entity_details import header_of_whole
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.governance.deprecation import Deprecation, deprecation_of, set_deprecated
from lakemark.catalog.quality import freshness, incidents
from lakemark.catalog.search.naming import Candidates, candidates
from lakemark.model.queries import Search
from lakemark.model.records import iso_time
from lakemark.model.writes import parse_time
from lakemark.web.forms import Form, no_form
from lakemark.web.pages import page, read, see, write
from lakemark.web.text import entity_link

_FORMS = ("incident", "resolve", "expect", "deprecate")


def _ends(date: str, old: Deprecation | None) -> int | None:
    """The form has only the day, so an unchanged one keeps its time."""
    if old and old.ends and iso_time(old.ends)[:10] == date:
        return old.ends
    return parse_time(date, "the date") if date else None


def _change(transaction: Transaction, what: str, form: Form, replacement: str | None) -> None:
    node = transaction.whole(transaction.named(form.required("urn")))
    match what:
        case "incident":
            incidents.raise_incident(transaction, node, form.required("title"), form.text("description"))
        case "resolve":
            incidents.resolve(transaction, transaction.named(node.urn, "incident"), form.text("message"))
        case "expect":
            freshness.expect(transaction, node, form.number("hours"))
        case "unexpect":
            freshness.expect(transaction, node, None)
        case "deprecate":
            ends = _ends(form.text("ends"), deprecation_of(transaction, node))
            instead = transaction.named(replacement) if replacement else None
            set_deprecated(transaction, [node], True, form.text("note"), ends, instead)
        case "undeprecate":
            set_deprecated(transaction, [node], False, "", None)
        case other:
            raise no_form(other)


async def _replacement(call: Call, form: Form) -> str | Candidates | None:
    """Its URN, or what to choose from if the name is not that of one entity of the same type."""
    name = form.text("replacement")
    if not name or name.startswith("urn:li:"):
        return name or None
    if name == form.text("offered_for") and form.text("chosen"):
        return form.text("chosen")
    node = await read(call, lambda snapshot: snapshot.whole(snapshot.named(form.required("urn"))))
    work = partial(candidates, name=name, besides=node)
    found = await call.catalog.search.folded(call.caller, Search(name), {"kind": (node.kind,)}, work)
    return found.cards[0].node.urn if found.have_the_name and len(found.cards) == 1 else found


async def _form_page(call: Call, what: str, urn: str, typed: Form | None, offered: Candidates | None) -> Reply:
    def work(snapshot: Snapshot) -> dict[str, Any]:
        subject = header_of_whole(snapshot, urn, None)
        node = subject.card.node
        return {
            "subject": subject,
            "hours": freshness.expected_hours(snapshot, node),
            "old": deprecation_of(snapshot, node),
        }

    values = await read(call, work)
    return await page(call, "quality_form", 409 if typed else 200, what=what, typed=typed, offered=offered, **values)


@get("/ui/quality/{what:str}")
async def show_form(request: Call) -> Reply:
    if (what := request.segment("what")) not in _FORMS:
        raise no_form(what)
    return await _form_page(request, what, request.required("urn"), None, None)


@post("/ui/quality/{what:str}")
async def change(request: Call) -> Reply:
    what, form = request.segment("what"), await Form.of(request)
    replacement = await _replacement(request, form) if what == "deprecate" else None
    if isinstance(replacement, Candidates):
        return await _form_page(request, what, form.required("urn"), form, replacement)
    await write(request, partial(_change, what=what, form=form, replacement=replacement))
    return see(form.back(entity_link(form.required("urn"))))


ROUTES = [show_form, change]
