"""One caller's rights in one snapshot. Every read of the catalog is filtered through this."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from functools import cache
from typing import Any, TypeVar

from lakemark.catalog.access.closed_columns import column_filters
from lakemark.catalog.access.effective_permissions import (
    EffectivePermissions,
    Mask,
    allowing,
    parent_of,
)
from lakemark.catalog.access.permission_cache import permissions_of
from lakemark.model import access, codec, urns
from lakemark.model.access import DEPENDENT_KINDS, EVERY_RIGHT, Right
from lakemark.model.column_paths import ColumnFilter
from lakemark.model.errors import Forbidden, clip
from lakemark.model.records import Caller, Node
from lakemark.store import access_queries, aspects, nodes
from lakemark.store.database import Connection

K = TypeVar("K")
# (id, parent, kind).
Place = Sequence[Any]

_VISIBLE_WITH = {
    **dict.fromkeys(access.SYSTEM_KINDS, Right.READ | Right.SEE_SYSTEM),
    "container": Right.READ | Right.SEE_CONTAINER,
}
# These can name a column by its path alone, and are hidden with it.
_ABOUT_COLUMNS = ("assertion", "erModelRelationship")
_OWNER = allowing(access.OWNER)
_CACHED_MASKS = 500_000
_CACHED_ANSWERS = 20_000


def require_admin(caller: Caller, what: str) -> None:
    if caller.limited:
        raise Forbidden(f"only admins may {what}")


@cache
def is_visible(rights: Right) -> bool:
    """Cached, as it is asked for every node that is read, and the operators of a flag are slow."""
    return Right.VISIBLE in rights


class Authorizer:
    """Rights are today's, also over what was: a read of the past is judged by where a thing is now."""

    def __init__(self, db: Connection, caller: Caller) -> None:
        self._db, self.caller = db, caller
        # None for an admin.
        self.permissions: EffectivePermissions | None = permissions_of(db, caller) if caller.limited else None
        self.sees_everything = self.permissions is None or self.permissions.sees_everything
        # A write can be rolled back, and its ids given out again, so it shares nothing that it learns.
        self._shares = not db.writing
        self._inherited = self.permissions.inherited_masks if self.permissions and self._shares else {}
        self._created: set[int] = set()
        self._old_rows: Mapping[int, Node] = {}
        self._judged_at: int | None = None

    def note_created(self, ids: Iterable[int]) -> None:
        """For the rest of a transaction, the caller has an owner's rights on what it has created."""
        self._created.update(ids)
        self._inherited = {}

    def without_created(self) -> "Authorizer":
        """With only the rights that the caller will still have after the transaction."""
        other = copy(self)
        other._created, other._inherited = set(), {}
        return other

    def with_old_rows(self, old_rows: Mapping[int, Node], revision: int) -> "Authorizer":
        """For judging a commit that is already stored, and that began at `revision`.

        The nodes that it moved count as where they were, and a query or a run as about what it was about.
        """
        other = copy(self)
        other._old_rows, other._inherited, other._judged_at = old_rows, {}, revision
        return other

    def rights_at(self, places: Sequence[Place]) -> dict[int, Right]:
        """By id."""
        permissions = self.permissions
        if permissions is None:
            return {id_: EVERY_RIGHT for id_, _, _ in places}
        if self._old_rows:
            places = [(id_, self._parent(id_, parent), kind) for id_, parent, kind in places]
        masks, own, known = self._inherited, permissions.own_masks, permissions.rights_by_mask_and_kind
        found, dependents = {}, []
        for id_, parent, kind in places:
            up = parent or parent_of(id_, parent, kind) or 0
            if (mask := masks.get(up)) is None:
                masks = self._masks_of(permissions, {parent_of(*place) or 0 for place in places})
                mask = masks[up]
            mask |= own.get(id_, 0) | (_OWNER if id_ in self._created else 0)
            if (rights := known.get((mask, kind))) is None:
                rights = known[mask, kind] = _rights_on_kind(permissions, mask, kind)
            if kind in DEPENDENT_KINDS and id_ not in self._created and not permissions.is_blocked(mask):
                dependents.append(id_)
            if id_ in permissions.visible_ancestors and not is_visible(rights):
                rights |= Right.VISIBLE
            found[id_] = rights
        if dependents:
            self._follow_subjects(dependents, found)
        return found

    def rights_below(self, parents: Collection[int], kind: str) -> dict[int, Right]:
        """By parent, the rights on a child with no mask of its own. 0 stands for having no parent."""
        # No node has an id below 1.
        rights = self.rights_at([(-parent, parent or None, kind) for parent in parents])
        return {parent: rights[-parent] for parent in parents}

    def rights_of(self, ids: Collection[int]) -> dict[int, Right]:
        if self.permissions is None:
            return dict.fromkeys(ids, EVERY_RIGHT)
        known = self.permissions.rights_by_id if self._shares else {}
        found = {id_: known[id_] for id_ in ids if id_ in known}
        if len(found) < len(ids):
            places = access_queries.places(self._db, [id_ for id_ in ids if id_ not in found])
            found.update(self.rights_at(places))
            if len(known) + len(places) < _CACHED_ANSWERS:
                # What a query or a run names can change within an epoch.
                known.update({id_: found[id_] for id_, _, kind in places if kind not in DEPENDENT_KINDS})
        return found

    def rights_on(self, found: Iterable[Node]) -> dict[int, Right]:
        return self.rights_at([(node.id, node.parent, node.kind) for node in found])

    def rights(self, node: Node) -> Right:
        return self.rights_on([node])[node.id]

    def require(self, node: Node, needed: Right, what: str) -> None:
        if needed not in self.rights(node):
            raise Forbidden(f'{clip(self.caller.name)} may not {what} "{clip(node.name)}"')

    def visible_ids(self, ids: Collection[int]) -> set[int]:
        if self.sees_everything:
            return set(ids)
        return {id_ for id_, rights in self.rights_of(ids).items() if is_visible(rights)}

    def visible(self, found: Iterable[Node], at: int | None = None) -> list[Node]:
        """`at` says that the rows are those of a past revision."""
        found = list(found)
        if self.sees_everything or not found:
            return found
        rights = self.rights_on(found) if at is None else self.rights_of({node.id for node in found})
        return [node for node in found if is_visible(rights[node.id])]

    def visible_values(self, found: dict[K, Node], at: int | None = None) -> dict[K, Node]:
        if self.sees_everything:
            return found
        ids = {node.id for node in self.visible(found.values(), at)}
        return {key: node for key, node in found.items() if node.id in ids}

    def hidden_urns(self, named: Collection[str]) -> set[str]:
        """A URN that no row has is only text, unless it is a column's: that may be a hidden column's old name."""
        if self.permissions is None or self.sees_everything or not named:
            return set()
        known = self.permissions.visible_urns if self._shares else set()
        if not (named := [urn for urn in named if urn not in known]):
            return set()
        found, with_hidden_columns = nodes.by_urns(self._db, named), self.permissions.with_hidden_columns
        visible = self.visible_values(found)
        hidden = found.keys() - visible.keys()
        if len(known) + len(visible) < _CACHED_ANSWERS:
            # Within an epoch a column can be renamed, and its old URN is hidden if its table has hidden columns.
            known.update(
                node.urn
                for node in visible.values()
                if node.kind not in DEPENDENT_KINDS and node.parent not in with_hidden_columns
            )
        if tables := {urn: parts[0] for urn in named if urn not in found and (parts := urns.split_column(urn))}:
            owners = nodes.by_urns(self._db, set(tables.values()))
            clear = {urn for urn, node in self.visible_values(owners).items() if node.id not in with_hidden_columns}
            hidden |= {urn for urn, table in tables.items() if table in owners and table not in clear}
        return hidden

    def column_filters(self, ids: Collection[int]) -> dict[int, ColumnFilter]:
        """For the tables that have hidden columns, and for the assertions about such tables."""
        if self.permissions is None or not (concerned := self.permissions.with_hidden_columns):
            return {}
        tables_of = {id_: {id_} for id_ in ids if id_ in concerned}
        others = access_queries.places(self._db, [id_ for id_ in ids if id_ not in concerned])
        about = [id_ for id_, _, kind in others if kind in _ABOUT_COLUMNS]
        for id_, subject, _, _ in access_queries.subjects(self._db, about, self._judged_at) if about else ():
            tables_of.setdefault(id_, set()).add(subject)
        wanted = {id_: tables for id_, tables in tables_of.items() if not concerned.isdisjoint(tables)}
        if not wanted:
            return {}
        return column_filters(self._db, wanted, lambda columns: {node.id for node in self.visible(columns)})

    def _parent(self, id_: int, stored: int | None) -> int | None:
        return self._old_rows[id_].parent if id_ in self._old_rows else stored

    def _masks_of(self, permissions: EffectivePermissions, ids: set[int]) -> dict[int, Mask]:
        """With all that they inherit. 0 stands for the parent that a metalake lacks."""
        known, above = self._inherited, dict[int, int | None]()
        wanted = {id_ for id_ in ids if id_ and id_ not in known}
        while wanted:
            for id_, parent, kind in access_queries.places(self._db, wanted):
                above[id_] = parent_of(id_, self._parent(id_, parent), kind)
            wanted = {up for id_ in wanted if (up := above[id_]) is not None and up not in above and up not in known}
        learnt: dict[int, Mask] = {}

        def mask_of(id_: int | None) -> Mask:
            chain = []
            while id_ is not None and id_ not in known and id_ not in learnt:
                chain.append(id_)
                id_ = above[id_]
            mask = 0 if id_ is None else learnt[id_] if id_ in learnt else known[id_]
            for link in reversed(chain):
                mask |= permissions.own_masks.get(link, 0) | (_OWNER if link in self._created else 0)
                learnt[link] = mask
            return mask

        found = {id_: mask_of(id_ or None) for id_ in ids}
        if len(known) < _CACHED_MASKS:
            known.update(learnt)
        return found

    def _follow_subjects(self, dependents: list[int], found: dict[int, Right]) -> None:
        """A query or a run is hidden if anything that it names is, and else has the rights common to all of those."""
        ignored = access.VOCABULARY | DEPENDENT_KINDS | {*access.SYSTEM_KINDS, "metalake"}
        links = [
            (dependent, (subject, parent, kind))
            for dependent, subject, parent, kind in access_queries.subjects(self._db, dependents, self._judged_at)
            if kind not in ignored
        ]
        rights = self.rights_at(list({place for _, place in links}))
        common: dict[int, Right] = {}
        for dependent, (subject, _, _) in links:
            common[dependent] = common.get(dependent, EVERY_RIGHT) & rights[subject]
        for dependent, shared in common.items():
            found[dependent] = found[dependent] | shared if is_visible(shared) else Right.NONE
        concerned = self.permissions.with_hidden_columns if self.permissions else ()
        if filters := self.column_filters({dependent for dependent, (id_, _, _) in links if id_ in concerned}):
            for dependent, _, body in aspects.values_of(self._db, filters):
                if filters[dependent].hides_part_of(codec.decode(body)):
                    found[dependent] = Right.NONE


def _rights_on_kind(permissions: EffectivePermissions, mask: Mask, kind: str) -> Right:
    rights = permissions.rights(mask)
    is_open = kind in access.VOCABULARY and not permissions.is_blocked(mask)
    return rights | Right.VISIBLE if is_open or rights & _VISIBLE_WITH.get(kind, Right.READ) else rights
