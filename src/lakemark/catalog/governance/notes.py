"""Notes: custom fields that people write on a structure. Each version is drafted, reviewed and published."""

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model.codec import Json
from lakemark.model.errors import Conflict, NotFound
from lakemark.model.records import Node
from lakemark.model.structures import NOTES, filter_text

# The statuses that a note can go to from each one.
TRANSITIONS = {
    "draft": ("pending_approval", "published"),
    "pending_approval": ("published", "rejected"),
    "rejected": ("draft",),
    "published": ("deprecated",),
}
_OPEN = ("draft", "pending_approval", "rejected")


class WrongStatus(Conflict):
    """The note's status does not allow this."""


class WrongTransition(Conflict):
    pass


def of_structure(snapshot: Snapshot, structure: Node) -> list[Json]:
    """Oldest first."""
    notes: list[Json] = snapshot.load_one(structure, NOTES).value(NOTES).get("notes", [])
    return notes


def numbered(notes: list[Json], version: int) -> Json:
    for note in notes:
        if note["version"] == version:
            return note
    raise NotFound("the structure has no such note")


@operation
def draft(edit: Editor, structure: Node, content: Json | None, force: bool) -> Json:
    """A new version, by default with the content of the last. `force` discards a version that is still open."""
    notes = of_structure(edit, structure)
    if notes and notes[-1]["status"] in _OPEN:
        if not force:
            raise Conflict(f"the newest note is still {notes[-1]['status']}; send force to discard it")
        notes.pop()
    last: Json = notes[-1] if notes else {"version": 0, "content": {}}
    content = last["content"] if content is None else content
    note = {"version": last["version"] + 1, "status": "draft", "content": content, "lastModified": edit.stamp}
    _store(edit, structure, [*notes, note])
    return note


@operation
def update(edit: Editor, structure: Node, version: int, content: Json | None, status: str | None) -> Json:
    notes = of_structure(edit, structure)
    note = numbered(notes, version)
    if content is not None:
        if note["status"] != "draft":
            raise WrongStatus("only a draft can be edited")
        note["content"] = content
    if status is not None and (content is None or status != note["status"]):
        if status not in TRANSITIONS.get(note["status"], ()) or note is not notes[-1]:
            raise WrongTransition(f"this {note['status']} note cannot be given that status")
        for earlier in notes[:-1]:
            if status == earlier["status"] == "published":
                earlier["status"] = "versioned"
        note["status"] = status
    note["lastModified"] = edit.stamp
    _store(edit, structure, notes)
    return note


@operation
def delete(edit: Editor, structure: Node, version: int) -> None:
    notes = of_structure(edit, structure)
    note = numbered(notes, version)
    if note["status"] not in ("draft", "rejected"):
        raise WrongStatus("only a draft or a rejected note can be deleted")
    _store(edit, structure, [other for other in notes if other is not note])


def _store(edit: Editor, structure: Node, notes: list[Json]) -> None:
    """With the fields that search reads."""
    published: Json = next((note["content"] for note in notes if note["status"] == "published"), {})
    pairs = [
        f"{name}={filter_text(one)}"
        for name, value in published.items()
        for one in (value if isinstance(value, list) else [value])
        if isinstance(one, str | int | float) and one != ""
    ]
    latest = {"latestStatus": notes[-1]["status"], "latestActor": notes[-1]["lastModified"]["actor"]} if notes else {}
    edit.put(structure.urn, NOTES, {"notes": notes, **latest, "publishedValues": pairs} if notes else None)
