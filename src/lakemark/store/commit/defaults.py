"""The aspects that DataHub gives a new entity whose first batch lacks them, and that its clients expect."""

from collections.abc import Iterator

from lakemark.model import codec, urns
from lakemark.model.placement import INSTANCE, platform_of
from lakemark.model.twins import Role, role_of
from lakemark.store import nodes
from lakemark.store.commit.workspace import Touched, Workspace

_BROWSE_PATH = "browsePathsV2"


def _lacking(work: Workspace, aspect: str) -> Iterator[Touched]:
    for id_, touched in work.touched.items():
        if touched.born and aspect in touched.entity.aspects and aspect not in work.aspects[id_]:
            yield touched


def add_platforms(work: Workspace) -> None:
    for touched in _lacking(work, INSTANCE):
        if platform := platform_of(work.registry, touched.entity, touched.key):
            work.put(touched, INSTANCE, codec.encode({"platform": platform}), touched.author)


def add_browse_paths(work: Workspace) -> None:
    """Follows the tree, so it runs after `update_tree` has read the ancestors."""
    for touched in _lacking(work, _BROWSE_PATH):
        # The first two are the metalake and the system.
        holders = nodes.ancestors_in(work.by_id, touched.node)[2:]
        # To DataHub's clients, a partition lies beside its table, and a dbt entity in dbt.
        if role := role_of(touched.node):
            holders = holders[:-1] if role is Role.PARTITION else []
        path = [{"id": holder.urn, "urn": holder.urn} for holder in holders]
        if not path and "origin" in touched.key:
            path = [{"id": part} for part in urns.unescape(touched.key.get("name", "")).split(".")[:-1] if part]
        work.put(touched, _BROWSE_PATH, codec.encode({"path": path or [{"id": "Default"}]}), touched.author)
