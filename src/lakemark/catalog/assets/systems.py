"""Systems, by the names that people and loads know them by."""

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance.tagging import check_tag_name
from lakemark.model import urns
from lakemark.model.errors import NotFound, clip
from lakemark.model.minting import Minter
from lakemark.model.records import Node
from lakemark.model.structures import RECORD

# DataHub's platform for what it has no connector to.
PLATFORM = "external"


def all_systems(snapshot: Snapshot) -> list[Node]:
    """Those of the default metalake, less the platforms that are only described."""
    metalake = snapshot.node(urns.DEFAULT_METALAKE)
    found = snapshot.load(
        snapshot.children([metalake] if metalake else [], "dataPlatform", "dataPlatformInstance"), [RECORD]
    )
    return [
        one.node for one in found if one.aspects or one.node.kind != "dataPlatform" or not snapshot.is_empty(one.node)
    ]


def find_system(snapshot: Snapshot, given: str) -> Node:
    """By its external id, its URN or else its name."""
    found = snapshot.identified("system", [given]).get(given)
    if found := found or next((node for node in all_systems(snapshot) if node.name == given), None):
        return found
    raise NotFound(f'there is no system "{clip(given)}"')


def create_system(edit: Editor, name: str) -> Node:
    """For loads, with its name as its external id."""
    check_tag_name(name)
    urn = edit.mint(name, lambda chosen: Minter(PLATFORM, urns.escape(chosen)).system)
    edit.describe(urn, name, None, {})
    edit.update(urn, RECORD, externalId=name)
    edit.own(urn)
    edit.flush()
    return find_system(edit, name)
