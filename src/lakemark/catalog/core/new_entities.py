"""URNs for entities whose id is not their name."""

import uuid

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import urns
from lakemark.model.errors import AlreadyExists, clip
from lakemark.model.names import check_name
from lakemark.store import nodes


def unused_urn(edit: Editor, kind: str, id_: str | None) -> str:
    """With no id, a random one. A soft-deleted entity keeps its id, as it can be restored."""
    if id_ is None:
        return urns.make(kind, str(uuid.uuid4()))
    check_name(id_, "the id")
    urn = urns.make(kind, urns.escape(id_))
    if any(node.exists for node in nodes.by_urns(unfiltered(edit), [urn]).values()):
        raise AlreadyExists(f"{clip(urn)} already exists")
    return urn
