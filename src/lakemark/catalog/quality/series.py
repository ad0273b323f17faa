"""Reading a bounded number of an entity's newest points."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from lakemark.catalog.access.redaction import visible_changes
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.quality.checks import parts_of
from lakemark.model import limits
from lakemark.model.codec import Json
from lakemark.model.records import Change, Node
from lakemark.model.twins import Role, role_of
from lakemark.store import points

DAY = 86_400_000


def selves_of(snapshot: Snapshot, table: Node) -> list[Node]:
    """The table, then the twins that stand for all of it. What is measured on a partition is not the table's."""
    return [part for part in parts_of(snapshot, [table])[table.id] if part is table or role_of(part) is Role.DBT]


def unredacted_points(
    snapshot: Snapshot, id_: int, aspect: str, limit: int = limits.CHART_POINTS, span: tuple[int, int] = points.ALL_TIME
) -> Iterator[Change]:
    """Newest first, and fewer if they are large. Only figures about the whole table may be taken from them."""
    size = 0
    for page in points.newest_first(unfiltered(snapshot), id_, aspect, span, limit):
        yield from page[:limit]
        limit, size = limit - len(page), size + sum(len(point.value or b"") for point in page)
        if limit <= 0 or size >= limits.CHART_BYTES:
            return


def newest_events(snapshot: Snapshot, ids: Collection[int], aspect: str, each: int) -> dict[int, list[Json]]:
    """By id, newest first, as the caller may see them."""
    found = defaultdict(list)
    newest = points.newest_few(unfiltered(snapshot), ids, aspect, each)
    for point in visible_changes(snapshot.authorizer, snapshot.registry, newest):
        found[point.node].append(point.decoded())
    return found
