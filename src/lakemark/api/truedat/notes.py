"""Notes: custom fields that people write on a structure, with a workflow. They need no template."""

from typing import Any

from litestar import delete, get, post, route

from lakemark.api.call import Call, Reply
from lakemark.api.truedat.errors import FieldError, RuleError
from lakemark.api.truedat.filters import as_text
from lakemark.api.truedat.requests import (
    NUMBERS,
    body_of,
    data,
    editing,
    identified,
    node_of,
    number_in,
    optional,
    reading,
    text,
    timestamp,
)
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.search.structure_queries import StructureQuery
from lakemark.model import codec, limits
from lakemark.model.codec import Json
from lakemark.model.errors import Conflict, NotFound
from lakemark.model.queries import Condition, Criterion, Search
from lakemark.model.records import Node
from lakemark.model.structures import NOTES, STRUCTURE
from lakemark.model.writes import parse_time

_ALL = "/api/data_structures/{structure:str}/notes"
_ONE = _ALL + "/{note:str}"
_NEXT = {
    "draft": ("pending_approval", "published"),
    "pending_approval": ("published", "rejected"),
    "rejected": ("draft",),
    "published": ("deprecated",),
}
_OPEN = ("draft", "pending_approval", "rejected")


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
        "_actions": {status: {**link, "input": {"status": status}} for status in _NEXT.get(note["status"], ())},
    }


def _content(given: Json) -> Json | None:
    def value(field: Any) -> Any:
        return field["value"] if isinstance(field, dict) and "value" in field else field

    content = optional(given, "df_content", Json)
    return content and {name: value(field) for name, field in content.items()}


def _notes(snapshot: Snapshot, node: Node) -> list[Json]:
    notes: list[Json] = snapshot.load_one(node, NOTES).value(NOTES).get("notes", [])
    return notes


def _structure(call: Call, snapshot: Snapshot) -> Node:
    return node_of(snapshot, STRUCTURE, number_in(call, "structure"))


def _addressed(call: Call, snapshot: Snapshot) -> tuple[Node, list[Json], Json]:
    node, id_ = _structure(call, snapshot), number_in(call, "note")
    notes = _notes(snapshot, node)
    for note in notes:
        if node.id * NUMBERS + note["version"] == id_:
            return node, notes, note
    raise NotFound(f"the structure has no note {id_}")


def _store(edit: Editor, node: Node, notes: list[Json]) -> None:
    published: Json = next((note["content"] for note in notes if note["status"] == "published"), {})
    pairs = [
        f"{name}={as_text(one)}"
        for name, value in published.items()
        for one in (value if isinstance(value, list) else [value])
        if isinstance(one, str | int | float) and one != ""
    ]
    latest = {"latestStatus": notes[-1]["status"], "latestActor": notes[-1]["lastModified"]["actor"]} if notes else {}
    edit.put(node.urn, NOTES, {"notes": notes, **latest, "publishedValues": pairs} if notes else None)


def _draft(edit: Editor, node: Node, given: Json, force: bool) -> Json:
    notes, content = _notes(edit, node), _content(given)
    if notes and notes[-1]["status"] in _OPEN:
        if not force:
            raise Conflict(f"the newest note is still {notes[-1]['status']}; send force to discard it")
        notes.pop()
    last: Json = notes[-1] if notes else {"version": 0, "content": {}}
    content = last["content"] if content is None else content
    note = {"version": last["version"] + 1, "status": "draft", "content": content, "lastModified": edit.stamp}
    _store(edit, node, [*notes, note])
    return _shown(node, note)


@get(_ALL)
async def list_notes(request: Call) -> Reply:
    node, notes = await reading(
        request, lambda snapshot: (found := _structure(request, snapshot), _notes(snapshot, found))
    )
    return data([_shown(node, note) for note in notes])


@post(_ALL)
async def create_note(request: Call) -> Reply:
    body = await body_of(request)
    given = optional(body, "structure_note", Json) or {}
    force = bool(body.get("force") or given.get("force"))
    return data(await editing(request, lambda edit: _draft(edit, _structure(request, edit), given, force)), 201)


@post("/api/data_structure_notes")
async def force_note(request: Call) -> Reply:
    given = await body_of(request, "structure_note")
    id_ = text(given, "data_structure_external_id", limits.ROW_BYTES)
    return data(await editing(request, lambda edit: _draft(edit, identified(edit, STRUCTURE, id_), given, True)), 201)


@get(_ONE)
async def load_note(request: Call) -> Reply:
    node, _, note = await reading(request, lambda snapshot: _addressed(request, snapshot))
    return data(_shown(node, note))


@route(_ONE, http_method=["PUT", "PATCH"])
async def update_note(request: Call) -> Reply:
    given = await body_of(request, "structure_note")
    content, status = _content(given), optional(given, "status", str)
    if content is None and status is None:
        raise FieldError("structure_note", "needs df_content or status")

    def work(edit: Editor) -> Json:
        node, notes, note = _addressed(request, edit)
        if content is not None:
            if note["status"] != "draft":
                raise RuleError("only_draft_are_editable")
            note["content"] = content
        if status is not None and (content is None or status != note["status"]):
            if status not in _NEXT.get(note["status"], ()) or note is not notes[-1]:
                raise RuleError("invalid_transition")
            for earlier in notes[:-1] if status == "published" else ():
                earlier["status"] = earlier["status"].replace("published", "versioned")
            note["status"] = status
        note["lastModified"] = edit.stamp
        _store(edit, node, notes)
        return _shown(node, note)

    return data(await editing(request, work))


@delete(_ONE, status_code=200)
async def delete_note(request: Call) -> Reply:
    def work(edit: Editor) -> None:
        node, notes, note = _addressed(request, edit)
        if note["status"] not in ("draft", "rejected"):
            raise RuleError("undeletable_status")
        _store(edit, node, [other for other in notes if other is not note])

    await editing(request, work)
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
    notes = [
        {**_shown(one.node, note), "data_structure_id": one.node.id, "data_structure_external_id": one.row.external_id}
        for one in found.structures
        for note in one.notes
        if system in (None, one.system.id) and (not statuses or note["status"] in statuses)
        if (since or 0) <= note["lastModified"]["time"] <= (until or 2**63)
    ]
    return data(sorted(notes, key=lambda note: (note["updated_at"], note["id"]))[offset : offset + size])


ROUTES = [list_notes, create_note, force_note, load_note, update_note, delete_note, search_notes]
