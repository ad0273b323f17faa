"""The small forms that change an entity in place."""

from collections.abc import Callable
from typing import Any

from litestar import get, post

from lakemark.api.call import Call, Reply
from lakemark.catalog.assets.entity_details import header_of
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance import curating, tag_propagation, tagging
from lakemark.model.records import Node
from lakemark.web.forms import Form, no_form
from lakemark.web.pages import page, read, see
from lakemark.web.text import entity_link

_OFFERED = 1000
_VOCABULARY = ("tag", curating.TERM, curating.TERM_GROUP)
# By form, what it offers to choose from.
_FORMS: dict[str, Callable[[Snapshot], list[Node]]] = {
    "description": lambda snapshot: [],
    "name": lambda snapshot: [],
    "tag": lambda snapshot: sorted(snapshot.tags(None), key=lambda tag: tag.name.casefold()),
    "term": lambda snapshot: curating.vocabulary(snapshot, curating.TERM),
    "owner": lambda snapshot: curating.vocabulary(snapshot, *curating.OWNER_KINDS),
}


def _term(edit: Editor, form: Form) -> Node:
    return curating.named(edit, form.required("term"), curating.TERM)


_CHANGES: dict[str, Callable[[Editor, Node, Form], object]] = {
    "description": lambda edit, node, form: curating.describe(edit, node, form.text("description")),
    "name": lambda edit, node, form: curating.rename(
        edit, curating.named(edit, node.urn, *_VOCABULARY), form.required("name")
    ),
    "tag": lambda edit, node, form: tagging.change_by_name(
        edit, node.urn, [form.required("tag")], [], form.flag("propagate") or None
    ),
    "untag": lambda edit, node, form: tagging.change_by_name(edit, node.urn, [], [form.required("tag")]),
    "term": lambda edit, node, form: tagging.attach(edit, node, [_term(edit, form).urn], [], tagging.TERMS),
    "unterm": lambda edit, node, form: tagging.attach(edit, node, [], [_term(edit, form)], tagging.TERMS),
    "owner": lambda edit, node, form: curating.add_owner(
        edit, node, form.required("owner"), form.required("kind"), form.required("role")
    ),
    "unowner": lambda edit, node, form: curating.remove_owner(edit, node, form.required("owner")),
    "block": lambda edit, node, form: tag_propagation.set_block(
        edit, form.required("upstream"), node.urn, form.flag("blocked")
    ),
    "propagate": lambda edit, node, form: tag_propagation.set_propagation(
        edit, curating.named(edit, node.urn, "tag").urn, form.flag("propagate")
    ),
    "delete": lambda edit, node, form: curating.retire(edit, curating.named(edit, node.urn, *_VOCABULARY)),
}


@get("/ui/edit/{what:str}")
async def show_form(request: Call) -> Reply:
    what, urn = request.segment("what"), request.required("urn")
    if what not in _FORMS:
        raise no_form(what)

    def work(snapshot: Snapshot) -> dict[str, Any]:
        return {"subject": header_of(snapshot, urn), "offered": _FORMS[what](snapshot)[:_OFFERED]}

    return await page(request, "edit", what=what, **await read(request, work))


@post("/ui/edit/{what:str}")
async def change(request: Call) -> Reply:
    what, form = request.segment("what"), await Form.of(request)
    if what not in _CHANGES:
        raise no_form(what)
    urn = form.required("urn")
    await request.catalog.tree.edit(request.caller, lambda edit: _CHANGES[what](edit, curating.named(edit, urn), form))
    return see(form.back(entity_link(urn)))


ROUTES = [show_form, change]
