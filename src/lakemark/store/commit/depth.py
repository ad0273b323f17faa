"""The limit on nesting. Only a move is judged, so what was stored deeper can still be edited, and moved to the top."""

from collections.abc import Callable, Collection, Iterable, Mapping

from lakemark.model import limits
from lakemark.model.errors import InvalidValue
from lakemark.store.commit.workspace import Workspace


def refuse_deep_nests(
    work: Workspace,
    moved: Iterable[int],
    parents: Mapping[int, int | None],
    stored_children: Callable[[Collection[int]], Iterable[tuple[int, int]]],
    top_level: int,
) -> None:
    """`parents` is the outcome of the commit, for the moved nodes and all above them.

    `stored_children` gives (parent, child) from before it. `top_level` is the level of what has no parent.
    """
    levels: dict[int, int] = {}
    # The nodes whose children are to be looked at, each with the moved node that takes it along.
    frontier: dict[int, int] = {}
    for id_ in moved:
        level, at = top_level, parents.get(id_)
        while at is not None and level <= limits.TREE_DEPTH:
            level, at = level + 1, parents.get(at)
        if level > limits.TREE_DEPTH:
            raise InvalidValue(f"{work.by_id[id_].urn} would be more than {limits.TREE_DEPTH} levels deep")
        if not work.is_new(work.by_id[id_]):
            levels[id_], frontier[id_] = level, id_
    while frontier:
        below = {}
        for parent, child in stored_children(frontier):
            if child not in levels and parents.get(child, parent) == parent:
                if levels[parent] == limits.TREE_DEPTH:
                    urn = work.by_id[frontier[parent]].urn
                    raise InvalidValue(f"what {urn} holds would be more than {limits.TREE_DEPTH} levels deep")
                levels[child], below[child] = levels[parent] + 1, frontier[parent]
        frontier = below
