"""Notes: custom fields that people write on a structure, with a workflow. They need no template."""

from typing import Any

from litestar import delete, get, post, route

from lakemark.api.call import Call, Reply
from lakemark.api.truedat.errors import FieldError, coding
from lakemark.api.truedat.requests import (
    NUMBERS,
    body_of,
    data,
    identified,
    node_of,
    number_in,
    optional,
    reading,
    text,
    timestamp,
    writing,
)
from lakemark.catalog.core.paging import Window
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.governance import notes
from lakemark.catalog.search.structure_queries import StructureQuery
from lakemark.model import codec, limits
from lakemark.model.codec import Json
from lakemark.model.queries import Condition, Criterion, Search
from lakemark.model.records import Node
from lakemark.model.structures import STRUCTURE
from lakemark.model.writes import parse_time

_ALL = "/api/data_structures/{structure:str}/notes"
_ONE = _ALL + "/{note:str}"


def _shown(node: Node, note: Json) -> Json:
    id_ = node.id * NUMBERS + note["version"]
    link = {"href": f"/api/data_structures/{node.id}/notes/{id_}", "method": "PUT"}
    return {
        "id": id_,
        "status": note["status"],
        "version": note["version"],
        "updated_at": timestamp(note["lastModified"]["time"]),
        "df_content": note["content"],
        "dynamic_content": {name: {"value": value, "origin": "user"} for name, value in note["content"].items()},
        "_actions": {
            status: {**link, "input": {"status": status}} for status in notes.TRANSITIONS.get(note["status"], ())
        },
    }


def _content(given: Json) -> Json | None:
    def value(field: Any) -> Any:
        return field["value"] if isinstance(field, dict) and "value" in field else field

    content = optional(given, "df_content", Json)
    return content and {name: value(field) for name, field in content.items()}


def _structure(call: Call, snapshot: Snapshot) -> Node:
    return node_of(snapshot, STRUCTURE, number_in(call, "structure"))


def _addressed(call: Call, snapshot: Snapshot) -> tuple[Node, int]:
    """The structure, and the note's version."""
    node = _structure(call, snapshot)
    return node, number_in(call, "note") - node.id * NUMBERS


def _draft(transaction: Transaction, node: Node, given: Json, force: bool) -> Json:
    return _shown(node, notes.draft(transaction, node, _content(given), force))


@get(_ALL)
async def list_notes(request: Call) -> Reply:
    def work(snapshot: Snapshot) -> list[Json]:
        node = _structure(request, snapshot)
        return [_shown(node, note) for note in notes.of_structure(snapshot, node)]

    return data(await reading(request, work))


@post(_ALL)
async def create_note(request: Call) -> Reply:
    body = await body_of(request)
    given = optional(body, "structure_note", Json) or {}
    force = bool(body.get("force") or given.get("force"))
    note = await writing(
        request, lambda transaction: _draft(transaction, _structure(request, transaction), given, force)
    )
    return data(note, 201)


@post("/api/data_structure_notes")
async def force_note(request: Call) -> Reply:
    given = await body_of(request, "structure_note")
    id_ = text(given, "data_structure_external_id", limits.ROW_BYTES)
    note = await writing(
        request, lambda transaction: _draft(transaction, identified(transaction, STRUCTURE, id_), given, True)
    )
    return data(note, 201)


@get(_ONE)
async def load_note(request: Call) -> Reply:
    def work(snapshot: Snapshot) -> Json:
        node, version = _addressed(request, snapshot)
        return _shown(node, notes.numbered(notes.of_structure(snapshot, node), version))

    return data(await reading(request, work))


@route(_ONE, http_method=["PUT", "PATCH"])
async def update_note(request: Call) -> Reply:
    given = await body_of(request, "structure_note")
    content, status = _content(given), optional(given, "status", str)
    if content is None and status is None:
        raise FieldError("structure_note", "needs df_content or status")

    def work(transaction: Transaction) -> Json:
        node, version = _addressed(request, transaction)
        with coding(notes.WrongStatus, "only_draft_are_editable"), coding(notes.WrongTransition, "invalid_transition"):
            return _shown(node, notes.update(transaction, node, version, content, status))

    return data(await writing(request, work))


@delete(_ONE, status_code=200)
async def delete_note(request: Call) -> Reply:
    with coding(notes.WrongStatus, "undeletable_status"):
        await writing(request, lambda transaction: notes.delete(transaction, *_addressed(request, transaction)))
    return Reply(status=204)


@post("/api/data_structure_notes/search")
async def search_notes(request: Call) -> Reply:
    body = await body_of(request)
    statuses = {*(optional(body, "statuses", list[str]) or ()), *filter(None, [optional(body, "status", str)])}
    since, until = (parse_time(str(body[name]), name) if body.get(name) else None for name in ("since", "until"))
    cursor, system = optional(body, "cursor", Json) or {}, optional(body, "system_id", int)
    offset, size = (
        codec.integer(str(cursor.get(name, n)), name, 0) for name, n in (("offset", 0), ("size", limits.PAGE_SIZE))
    )
    query = StructureQuery(Search(filter=((Criterion("noteStatus", condition=Condition.EXISTS),),)))
    found = await request.catalog.structures.window(request.caller, query, 0, 2**31)
    shown = [
        {**_shown(one.node, note), "data_structure_id": one.node.id, "data_structure_external_id": one.row.external_id}
        for one in found.structures
        for note in one.notes
        if system in (None, one.system.id) and (not statuses or note["status"] in statuses)
        if (since or 0) <= note["lastModified"]["time"] <= (until or 2**63)
    ]
    return data(Window(offset, size).of(sorted(shown, key=lambda note: (note["updated_at"], note["id"]))))


ROUTES = [list_notes, create_note, force_note, load_note, update_note, delete_note, search_notes]
