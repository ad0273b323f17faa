"""Documents that people write, such as runbooks. They nest apart from the tree, and can be about assets."""

from collections.abc import Sequence

from msgspec import Struct

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.new_entities import unused_urn
from lakemark.catalog.governance import owners
from lakemark.model import limits
from lakemark.model.codec import Json
from lakemark.model.errors import Cycle, NotFound, TooLarge, clip
from lakemark.model.records import Node

DOCUMENT, INFO = "document", "documentInfo"
_SETTINGS = "documentSettings"


class DocumentChange(Struct, kw_only=True):
    """What is None stays."""

    title: str | None = None
    text: str | None = None
    # PUBLISHED or UNPUBLISHED.
    state: str | None = None
    # An empty one takes it away.
    sub_type: str | None = None
    assets: Sequence[Node] | None = None
    documents: Sequence[Node] | None = None
    # If not, it is found only from the assets that it is about.
    is_listed: bool | None = None


@operation
def create(
    edit: Editor, id_: str | None, details: DocumentChange, parent: Node | None, owned_by: Sequence[owners.Owner]
) -> str:
    """Unpublished unless it says otherwise. With no owners it is the caller's. Gives the URN."""
    urn, stamp = unused_urn(edit, DOCUMENT, id_), edit.stamp
    blank = {"contents": {"text": ""}, "status": {"state": "UNPUBLISHED"}, "source": {"sourceType": "NATIVE"}}
    edit.put(urn, INFO, {**blank, "created": stamp, "lastModified": stamp})
    edit.put(urn, _SETTINGS, {"showInGlobalContext": True, "lastModified": stamp})
    _change(edit, urn, details)
    _move(edit, urn, parent)
    owners.give_to(edit, urn, owned_by or [owners.Owner(edit.caller.urn)])
    return urn


@operation
def update(edit: Editor, document: Node, change: DocumentChange) -> None:
    _change(edit, document.urn, change)


@operation
def move(edit: Editor, document: Node, parent: Node | None) -> None:
    _move(edit, document.urn, parent)


def _move(edit: Editor, urn: str, parent: Node | None) -> None:
    above, depth = parent.urn if parent else None, 0
    while above is not None:
        if above == urn:
            raise Cycle(f"{clip(urn)} would be inside itself: its parents cannot form a cycle")
        if (depth := depth + 1) >= limits.TREE_DEPTH:
            raise TooLarge(f"documents nest at most {limits.TREE_DEPTH} deep")
        above = edit.current(above, INFO).get("parentDocument", {}).get("document")
    _store(edit, urn, {"parentDocument": {"document": parent.urn} if parent else None})


def _change(edit: Editor, urn: str, change: DocumentChange) -> None:
    fields: Json = {
        "title": change.title,
        "contents": None if change.text is None else {"text": change.text},
        "status": change.state and {"state": change.state},
        "relatedAssets": _related(edit, urn, "relatedAssets", "asset", change.assets),
        "relatedDocuments": _related(edit, urn, "relatedDocuments", "document", change.documents),
    }
    _store(edit, urn, {name: value for name, value in fields.items() if value is not None})
    if change.sub_type is not None:
        edit.update(urn, "subTypes", typeNames=[change.sub_type] if change.sub_type else [])
    if change.is_listed is not None:
        edit.update(urn, _SETTINGS, showInGlobalContext=change.is_listed, lastModified=edit.stamp)


def _related(edit: Editor, urn: str, field: str, key: str, wanted: Sequence[Node] | None) -> list[Json] | None:
    """Those that the caller cannot see stay, as it could not have listed them."""
    if wanted is None:
        return None
    old = [entry[key] for entry in edit.current(urn, INFO).get(field, ())]
    hidden = edit.authorizer.hidden_urns(old)
    return [{key: one} for one in dict.fromkeys([*(node.urn for node in wanted), *(u for u in old if u in hidden)])]


def _store(edit: Editor, urn: str, fields: Json) -> None:
    if not (old := edit.current(urn, INFO)):
        raise NotFound(f"{clip(urn)} has no contents")
    if any(old.get(name) != value for name, value in fields.items()):
        edit.update(urn, INFO, **fields, lastModified=edit.stamp)
