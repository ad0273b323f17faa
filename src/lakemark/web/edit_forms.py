"""The small forms that change an entity in place."""

from typing import Any

from litestar import get, post

from lakemark.api.call import Call, Reply
from lakemark.catalog.assets import descriptions
from lakemark.catalog.assets.cards import names_of
from lakemark.catalog.assets.entity_details import EntityHeader, header_of
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.governance import nesting
from lakemark.catalog.governance.domains import DOMAINS
from lakemark.web import edits, picking
from lakemark.web.forms import Form, no_form
from lakemark.web.pages import page, read
from lakemark.web.questions import save_or_ask
from lakemark.web.text import entity_link
from lakemark.web.vocabulary import by_path

# Any other can be typed.
_OFFERED = 1000
_FORMS = ("description", "name", "move", *picking.KINDS)


def _offers(snapshot: Snapshot, what: str, subject: EntityHeader) -> dict[str, Any]:
    node = subject.card.node
    if what == "move":
        snapshot.named(node.urn, *nesting.NESTINGS)
        parent = nesting.parents_of(snapshot, [node]).get(node.id)
        return {"places": by_path(snapshot, nesting.places_for(snapshot, node)), "parent": parent}
    if what not in picking.KINDS:
        return {"seen": descriptions.fingerprint(subject.card.description)}
    replaced = snapshot.load_one(node, DOMAINS).value(DOMAINS).get("domains", ()) if what == "domain" else ()
    return {
        "offered": picking.options_of(snapshot, picking.known_for(snapshot, what, node)[:_OFFERED]),
        "replaced": list(names_of(snapshot, replaced).values()),
    }


@get("/ui/edit/{what:str}")
async def show_form(request: Call) -> Reply:
    what = request.segment("what")
    if what not in _FORMS:
        raise no_form(what)
    return await _form_page(request, what, request.required("urn"))


async def _form_page(call: Call, what: str, urn: str, unsaved: str | None = None) -> Reply:
    """`unsaved` is a description that met a conflict."""

    def work(snapshot: Snapshot) -> dict[str, Any]:
        subject = header_of(snapshot, urn)
        return {"subject": subject, **_offers(snapshot, what, subject)}

    return await page(
        call, "edit", 200 if unsaved is None else 409, what=what, unsaved=unsaved, **await read(call, work)
    )


@post("/ui/edit/{what:str}")
async def change(request: Call) -> Reply:
    what, form = request.segment("what"), await Form.of(request)

    def work(transaction: Transaction) -> str:
        edits.change(transaction, what, form)
        return form.back(entity_link(form.required("urn")))

    try:
        return await save_or_ask(request, form, work)
    except descriptions.EditedMeanwhile:
        return await _form_page(request, what, form.required("urn"), form.text("description"))


ROUTES = [show_form, change]
