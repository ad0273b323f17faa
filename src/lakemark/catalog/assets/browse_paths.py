"""DataHub's older folders, such as /prod/hive/shop, which are apart from the tree."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import limits, urns
from lakemark.model.errors import TooLarge
from lakemark.model.records import Stored
from lakemark.model.registry import Registry

_PATHS = "browsePaths"


class Folder(NamedTuple):
    # By name, how many entities are in each folder below.
    folders: dict[str, int]
    urns: list[str]
    # How many entities are in those folders, each counted once.
    deeper: int


def paths_of(registry: Registry, stored: Stored) -> list[list[str]]:
    """Those that a source stated, or else one that is made of the URN."""
    if stated := stored.value(_PATHS).get("paths"):
        return [[step for step in path.split("/") if step] for path in stated]
    key = registry.entity(stored.node.kind).key_of(stored.node.urn)
    if stored.node.kind == "dataJob":
        key = registry.entity_of(key["flow"]).key_of(key["flow"])
    if stored.node.kind == "dataset":
        steps = [key["origin"], urns.short_name(key["platform"]), *key["name"].split(".")[:-1]]
    else:
        steps = [key[name] for name in ("dashboardTool", "orchestrator", "cluster") if name in key]
    return [[step.lower() for step in steps]]


def folder_at(snapshot: Snapshot, ids: Sequence[int], path: list[str]) -> Folder:
    """Of the entities with these ids."""
    if len(ids) > limits.BROWSED_ENTITIES:
        raise TooLarge(
            f"more than {limits.BROWSED_ENTITIES:,} entities cannot be browsed; add filters, or use browseV2"
        )
    folders, here, deeper = Counter[str](), [], 0
    for some in in_batches(ids):
        for stored in snapshot.load(list(snapshot.by_ids(some).values()), [_PATHS]):
            rests = [one[len(path) :] for one in paths_of(snapshot.registry, stored) if one[: len(path)] == path]
            folders.update({rest[0] for rest in rests if rest})
            deeper += any(rests)
            if [] in rests:
                here.append(stored.node.urn)
    return Folder(dict(sorted(folders.items())), sorted(here), deeper)
