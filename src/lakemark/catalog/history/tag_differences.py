"""The propagated tags that nodes have at one moment and not at another."""

from collections import defaultdict
from collections.abc import Collection

from lakemark.catalog.access.redaction import visible_transitions
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.formats.differences import Difference, of_tag
from lakemark.model.tag_changes import TAG_PROPAGATION, Cause, TagChange, read_tag_change
from lakemark.store import graph, log, nodes, tag_propagation
from lakemark.store.tag_propagation import Pair


def tag_differences(snapshot: Snapshot, ids: Collection[int], first: int, second: int) -> dict[int, list[Difference]]:
    """By node. Each has the cause of the tag's last coming or going, unless the comparison runs back in time."""
    if not ids:
        return {}
    db = unfiltered(snapshot)
    # Until a merge or a rename, what the other node had counts as this one's.
    merged = [alias for alias in nodes.aliases_of(db, ids) if alias.since <= max(first, second)]
    meant = {id_: id_ for id_ in ids} | {alias.id: alias.parent or 0 for alias in merged}
    (had, had_attached), (has, attached) = (
        (
            {(meant[id_], tag) for id_, tag in tag_propagation.reached(db, meant, at)},
            {(meant[one.holder], one.tag) for one in graph.attachments(db, meant, at)},
        )
        for at in (first, second)
    )
    added, removed = (has - attached) - (had - had_attached), (had - had_attached) - has - attached
    tags, shown = snapshot.by_ids({tag for _, tag in added | removed}), tag_propagation.shown_nodes(db, ids, second)
    pairs = {pair for pair in added | removed if pair[0] in shown and pair[1] in tags}
    causes = _causes(snapshot, meant, {tag.urn: id_ for id_, tag in tags.items()}, first, second)
    found = defaultdict(list)
    for pair in sorted(pairs):
        value = TagChange(tags[pair[1]].urn, "added" if pair in added else "removed", None)
        value.cause = causes.get((pair, value.change))
        found[pair[0]].append(of_tag(value))
    return dict(found)


def _causes(
    snapshot: Snapshot, meant: dict[int, int], tags: dict[str, int], first: int, second: int
) -> dict[tuple[Pair, str], Cause | None]:
    found: dict[tuple[Pair, str], Cause | None] = {}
    for page in log.newest_first(unfiltered(snapshot), meant, TAG_PROPAGATION, first, second) if tags else ():
        for one in visible_transitions(snapshot.authorizer, snapshot.registry, page):
            value = read_tag_change(one.change.value or b"")
            if value.tag in tags and not (value.cause and value.cause.kind == "rename"):
                found.setdefault(((meant[one.change.node], tags[value.tag]), value.change), value.cause)
    return found
