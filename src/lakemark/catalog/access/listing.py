"""Counting and paging the entities of a type for a limited caller, without loading them all."""

from lakemark.catalog.access.authorizer import Authorizer, is_visible
from lakemark.model.access import DEPENDENT_KINDS
from lakemark.store import access_queries
from lakemark.store.database import Connection


def visible_of_kind(db: Connection, authorizer: Authorizer, kind: str, start: int, count: int) -> tuple[list[int], int]:
    """A page of ids, oldest first, and the number of all. Soft-deleted entities count."""
    assert authorizer.permissions is not None
    if kind in DEPENDENT_KINDS:
        return _one_by_one(db, authorizer, kind, start, count)
    # Siblings have the same rights, but for those that a rule names or leads through.
    children = access_queries.count_by_parent(db, kind)
    parents = {up for up, rights in authorizer.rights_below(children, kind).items() if is_visible(rights)}
    named = access_queries.places_among(
        db, kind, {*authorizer.permissions.own_masks, *authorizer.permissions.visible_ancestors}
    )
    rights = authorizer.rights_at(named)
    shown = [id_ for id_, up, _ in named if is_visible(rights[id_]) and (up or 0) not in parents]
    hidden = [id_ for id_, up, _ in named if not is_visible(rights[id_]) and (up or 0) in parents]
    total = sum(children[up] for up in parents) + len(shown) - len(hidden)
    return access_queries.page_of_kind(db, kind, parents, shown, hidden, start, count) if start < total else [], total


def _one_by_one(db: Connection, authorizer: Authorizer, kind: str, start: int, count: int) -> tuple[list[int], int]:
    """Whether a run or a query is seen depends on what it names."""
    page: list[int] = []
    total = 0
    for places in access_queries.places_of_kind(db, kind):
        rights = authorizer.rights_at(places)
        ids = [id_ for id_, _, _ in places if is_visible(rights[id_])]
        page += ids[max(start - total, 0) : max(start + count - total, 0)]
        total += len(ids)
    return page, total
