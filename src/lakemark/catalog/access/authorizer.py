"""What one caller sees of one snapshot. Every read of the catalog passes through this."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from lakemark.catalog.access.effective_permissions import EffectivePermissions, parent_of, permissions_of
from lakemark.model import access, urns
from lakemark.model.access import EVERY_RIGHT, READ, SEEN
from lakemark.model.errors import Forbidden, clip
from lakemark.model.records import Caller, Node
from lakemark.store import access_queries, nodes
from lakemark.store.database import Connection

K = TypeVar("K")
# (id, parent, kind).
Place = Sequence[Any]
_SEEN_WITH = {**dict.fromkeys(access.SYSTEM_KINDS, READ | access.SEE_SYSTEM), "container": READ | access.SEE_CONTAINER}
_CACHED_MASKS = 500_000
_CACHED_ANSWERS = 20_000


def require_admin(caller: Caller, what: str) -> None:
    if caller.limited:
        raise Forbidden(f"only admins may {what}")


class Authorizer:
    """Rights are today's, also over what was: a read of the past is judged by where a thing is now."""

    def __init__(self, db: Connection, caller: Caller) -> None:
        self.db, self.caller = db, caller
        self.permissions: EffectivePermissions | None = permissions_of(db, caller) if caller.limited else None
        self.sees_everything = self.permissions is None or self.permissions.sees_everything
        # A write can be rolled back, and its ids given out again, so it shares nothing that it learns.
        self._masks = {} if self.permissions is None or db.writing else self.permissions.masks
        self._shares = not db.writing
        self._made: set[int] = set()
        self._earlier: Mapping[int, Node] = {}

    def adopt(self, made: Iterable[int]) -> None:
        """For the rest of a transaction, the caller has an owner's rights on what it has made."""
        self._made.update(made)
        self._masks, self._shares = {}, False

    def before(self, replaced: Mapping[int, Node]) -> "Authorizer":
        """The sight of the tree with these rows in place of the stored ones."""
        earlier = object.__new__(Authorizer)
        earlier.__dict__.update(self.__dict__, _earlier=replaced, _masks={}, _shares=False)
        return earlier

    def rights_at(self, places: Sequence[Place]) -> dict[int, int]:
        """By id. A node that is seen has the bit SEEN."""
        permissions = self.permissions
        if permissions is None:
            return {place[0]: EVERY_RIGHT for place in places}
        if self._earlier:
            places = [(p[0], self._earlier[p[0]].parent, p[2]) if p[0] in self._earlier else p for p in places]
        masks, own, verdicts = self._masks, permissions.marks, permissions.verdicts
        found, dependents = {}, []
        for id_, parent, kind in places:
            up = parent or parent_of(id_, parent, kind) or 0
            if (mask := masks.get(up)) is None:
                masks = self._masks_of(permissions, {parent_of(*place) or 0 for place in places})
                mask = masks[up]
            mask |= own.get(id_, 0) | (access.OWNER if id_ in self._made else 0)
            if (rights := verdicts.get((mask, kind))) is None:
                rights = permissions.rights(mask)
                is_word = kind in access.VOCABULARY and not permissions.is_blocked(mask)
                rights = verdicts[mask, kind] = rights | (SEEN if rights & _SEEN_WITH.get(kind, READ) or is_word else 0)
            if kind in access.DEPENDENT_KINDS and id_ not in self._made and not permissions.is_blocked(mask):
                dependents.append(id_)
            found[id_] = rights | SEEN if id_ in permissions.visible_ancestors else rights
        if dependents:
            self._follow_subjects(dependents, found)
        return found

    def rights_of(self, ids: Collection[int]) -> dict[int, int]:
        if self.permissions is None:
            return dict.fromkeys(ids, EVERY_RIGHT)
        settled = self.permissions.settled if self._shares else {}
        found = {id_: settled[id_] for id_ in ids if id_ in settled}
        if len(found) < len(ids):
            places = access_queries.places(self.db, [id_ for id_ in ids if id_ not in found])
            found.update(self.rights_at(places))
            if len(settled) + len(places) < _CACHED_ANSWERS:
                # What a query or a run names can change within an epoch.
                settled.update({id_: found[id_] for id_, _, kind in places if kind not in access.DEPENDENT_KINDS})
        return found

    def rights(self, node: Node) -> int:
        return self.rights_at([(node.id, node.parent, node.kind)])[node.id]

    def require(self, node: Node, bits: int, what: str) -> None:
        if self.rights(node) & bits != bits:
            raise Forbidden(f'{clip(self.caller.name)} may not {what} "{clip(node.name)}"')

    def seen_ids(self, ids: Collection[int]) -> set[int]:
        return (
            set(ids) if self.sees_everything else {id_ for id_, rights in self.rights_of(ids).items() if rights & SEEN}
        )

    def seen(self, found: Iterable[Node], at: int | None = None) -> list[Node]:
        """`at` says that the rows are those of a past revision."""
        found = list(found)
        if self.sees_everything or not found:
            return found
        if at is not None:
            ids = self.seen_ids({node.id for node in found})
            return [node for node in found if node.id in ids]
        rights = self.rights_at([(node.id, node.parent, node.kind) for node in found])
        return [node for node in found if rights[node.id] & SEEN]

    def seen_values(self, found: dict[K, Node], at: int | None = None) -> dict[K, Node]:
        if self.sees_everything:
            return found
        ids = {node.id for node in self.seen(found.values(), at)}
        return {key: node for key, node in found.items() if node.id in ids}

    def node(self, urn: str, at: int | None = None) -> Node | None:
        """In any state."""
        node = nodes.by_urn(self.db, urn, at)
        return node if node is not None and (self.sees_everything or self.seen([node], at)) else None

    def hidden_urns(self, named: Collection[str]) -> set[str]:
        """A URN that no row has is only text, unless it is a column's: that may be a hidden column's old name."""
        if self.permissions is None or self.sees_everything or not named:
            return set()
        known = self.permissions.seen_urns if self._shares else set()
        if not (named := [urn for urn in named if urn not in known]):
            return set()
        found = nodes.by_urns(self.db, named)
        seen = self.seen_values(found)
        hidden = found.keys() - seen.keys()
        if len(known) + len(seen) < _CACHED_ANSWERS:
            # Within an epoch a column can be renamed, and its old URN is hidden if its table is veiled.
            lasting = (
                n
                for n in seen.values()
                if n.kind not in access.DEPENDENT_KINDS and n.parent not in self.permissions.has_hidden_columns
            )
            known.update(node.urn for node in lasting)
        if tables := {urn: parts[0] for urn in named if urn not in found and (parts := urns.split_column(urn))}:
            owners = nodes.by_urns(self.db, set(tables.values()))
            clear = {
                urn
                for urn, node in self.seen_values(owners).items()
                if node.id not in self.permissions.has_hidden_columns
            }
            hidden |= {urn for urn, table in tables.items() if table in owners and table not in clear}
        return hidden

    def hidden_columns(self, tables: Collection[int]) -> dict[int, set[str]]:
        """By table, the field paths of its hidden columns, as a URN spells them. Former ones too."""
        has_hidden_columns = (
            [] if self.permissions is None else [id_ for id_ in tables if id_ in self.permissions.has_hidden_columns]
        )
        paths: dict[int, set[str]] = defaultdict(set)
        if has_hidden_columns:
            columns = {node.id: node for node in nodes.columns_of(self.db, has_hidden_columns)}
            hidden = columns.keys() - {node.id for node in self.seen(columns.values())}
            for id_, urn in (
                *((id_, columns[id_].urn) for id_ in hidden),
                *access_queries.former_urns(self.db, hidden),
            ):
                if parts := urns.split_column(urn):
                    paths[columns[id_].parent or 0].add(parts[1])
        return dict(paths)

    def _mark(self, permissions: EffectivePermissions, id_: int) -> int:
        return permissions.marks.get(id_, 0) | (access.OWNER if id_ in self._made else 0)

    def _masks_of(self, permissions: EffectivePermissions, ids: set[int]) -> dict[int, int]:
        """0 stands for the parent that a metalake lacks."""
        known, above = self._masks, dict[int, int | None]()
        wanted = {id_ for id_ in ids if id_ and id_ not in known}
        while wanted:
            for id_, parent, kind in access_queries.places(self.db, wanted):
                above[id_] = parent_of(id_, self._earlier[id_].parent if id_ in self._earlier else parent, kind)
            wanted = {up for id_ in wanted if (up := above[id_]) is not None and up not in above and up not in known}
        learnt: dict[int, int] = {}

        def mask_of(id_: int | None) -> int:
            chain = []
            while id_ is not None and id_ not in known and id_ not in learnt:
                chain.append(id_)
                id_ = above[id_]
            mask = 0 if id_ is None else learnt[id_] if id_ in learnt else known[id_]
            for link in reversed(chain):
                mask = learnt[link] = mask | self._mark(permissions, link)
            return mask

        found = {id_: mask_of(id_ or None) for id_ in ids}
        if len(known) < _CACHED_MASKS:
            known.update(learnt)
        return found

    def _follow_subjects(self, dependents: list[int], found: dict[int, int]) -> None:
        """A query or a run is hidden if anything that it names is, and else has the rights common to all of those."""
        ignored = access.VOCABULARY | access.DEPENDENT_KINDS | {*access.SYSTEM_KINDS, "metalake"}
        links = [row for row in access_queries.subjects(self.db, dependents) if row[3] not in ignored]
        rights = self.rights_at(list({row[1]: row[1:] for row in links}.values()))
        common: dict[int, int] = {}
        for dependent, subject, _, _ in links:
            common[dependent] = common.get(dependent, EVERY_RIGHT) & rights[subject]
        for dependent, shared in common.items():
            found[dependent] = found[dependent] | shared if shared & SEEN else 0
