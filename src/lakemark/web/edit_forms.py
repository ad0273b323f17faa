"""The small forms that change an entity in place."""

from collections.abc import Callable
from typing import Any, cast, get_args

from litestar import get, post

from lakemark.api.call import Call, Reply
from lakemark.catalog.assets import descriptions, origins
from lakemark.catalog.assets.entity_details import header_of
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.governance import glossary, owners, tag_propagation, tags
from lakemark.catalog.governance.glossary import TERM, TERM_GROUP
from lakemark.model.access import OWNER_KINDS
from lakemark.model.records import Node
from lakemark.web.forms import Form, no_form
from lakemark.web.pages import page, read, see, write
from lakemark.web.text import entity_link, sorted_by_name

_OFFERED = 1000
# By form, what it offers to choose from.
_FORMS: dict[str, Callable[[Snapshot], list[Node]]] = {
    "description": lambda snapshot: [],
    "name": lambda snapshot: [],
    "tag": lambda snapshot: snapshot.tags(None),
    "term": lambda snapshot: snapshot.of_kind(TERM),
    "owner": lambda snapshot: [node for kind in OWNER_KINDS for node in snapshot.of_kind(kind)],
}


def _change(transaction: Transaction, what: str, form: Form) -> None:
    node = transaction.named(form.required("urn"))
    match what:
        case "description":
            descriptions.revise(transaction, node, form.text("description"), form.text("seen") or None)
        case "revert":
            if (subject := form.required("subject")) not in get_args(origins.Subject):
                raise no_form(subject)
            origins.revert(transaction, node.urn, cast(origins.Subject, subject), form.text("target") or None)
        case "name" if node.kind == tags.TAG:
            tags.rename(transaction, node, form.required("name"))
        case "name":
            glossary.rename(transaction, transaction.named(node.urn, tags.TAG, TERM, TERM_GROUP), form.required("name"))
        case "delete" if node.kind == tags.TAG:
            tags.delete(transaction, node)
        case "delete":
            glossary.delete(transaction, transaction.named(node.urn, tags.TAG, TERM, TERM_GROUP))
        case "tag":
            tags.attach_by_name(transaction, node.urn, [form.required("tag")], propagate=form.flag("propagate") or None)
        case "untag":
            tags.attach_by_name(transaction, node.urn, remove=[form.required("tag")])
        case "term":
            glossary.attach(transaction, [node], add=[transaction.named(form.required("term"), TERM)])
        case "unterm":
            glossary.attach(transaction, [node], remove=[transaction.named(form.required("term"), TERM)])
        case "owner":
            who = owners.urn_for(transaction, form.required("owner"), form.required("kind"))
            owners.add(transaction, [node], [owners.Owner(who, form.required("role"))])
        case "unowner":
            owners.remove(transaction, [node], [form.required("owner")])
        case "block":
            tag_propagation.set_block(transaction, form.required("upstream"), node.urn, form.flag("blocked"))
        case "propagate":
            tag = transaction.named(node.urn, tags.TAG)
            tag_propagation.set_propagation(transaction, tag.urn, form.flag("propagate"))
        case other:
            raise no_form(other)


@get("/ui/edit/{what:str}")
async def show_form(request: Call) -> Reply:
    what = request.segment("what")
    if what not in _FORMS:
        raise no_form(what)
    return await _form_page(request, what, request.required("urn"))


async def _form_page(call: Call, what: str, urn: str, unsaved: str | None = None) -> Reply:
    """`unsaved` is a description that met a conflict."""

    def work(snapshot: Snapshot) -> dict[str, Any]:
        subject, offered = header_of(snapshot, urn), sorted_by_name(_FORMS[what](snapshot))[:_OFFERED]
        return {"subject": subject, "offered": offered, "seen": descriptions.fingerprint(subject.card.description)}

    return await page(
        call, "edit", 200 if unsaved is None else 409, what=what, unsaved=unsaved, **await read(call, work)
    )


@post("/ui/edit/{what:str}")
async def change(request: Call) -> Reply:
    what, form = request.segment("what"), await Form.of(request)
    try:
        await write(request, lambda transaction: _change(transaction, what, form))
    except descriptions.EditedMeanwhile:
        return await _form_page(request, what, form.required("urn"), form.text("description"))
    return see(form.back(entity_link(form.required("urn"))))


ROUTES = [show_form, change]
