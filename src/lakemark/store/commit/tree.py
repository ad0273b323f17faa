"""Keeping the tree in step with the aspects that place entities in it."""

from functools import partial
from typing import NamedTuple

from lakemark.model import placement, urns
from lakemark.model.errors import InvalidValue, LakemarkError
from lakemark.model.placement import Place
from lakemark.model.records import Node, State
from lakemark.model.twins import Role, role_of
from lakemark.store import nodes, schedules, secrets
from lakemark.store.commit.depth import refuse_deep_nests
from lakemark.store.commit.workspace import Author, Touched, Workspace


class _Move(NamedTuple):
    touched: Touched
    revision: int
    # None for an entity that was hard-deleted.
    place: Place | None


def update_tree(work: Workspace) -> None:
    for orphan in (work.by_id[id_] for id_ in work.orphaned):
        if orphan.exists and (typed := placement.typed_key(work.registry, orphan.urn)):
            work.touch_node(orphan, *typed, Author(""))
    moves = [move for touched in work.touched.values() if (move := _move_of(work, touched))]
    if not moves:
        return
    above = {urn for move in moves if move.place for urn in (move.place.parent, move.place.system) if urn}
    work.load({*above, urns.DEFAULT_METALAKE})
    tree = _Tree(work)
    for touched, revision, place in moves:
        if place is not None:
            removed = work.value(touched.node, "status").get("removed", False)
            work.change(touched.node, revision, state=State.SOFT_DELETED if removed else State.LIVE)
    for move in moves:
        if move.place is not None:
            tree.place(move.touched.node, move.place, move.revision, move.touched.author)
    tree.bury([move for move in moves if move.place is None])
    tree.refuse_cycles()
    tree.refuse_deep_nests()
    tree.assign_segments()


def _move_of(work: Workspace, touched: Touched) -> _Move | None:
    node, entity = touched.node, touched.entity
    revisions = [r for aspect, r in touched.changed.items() if placement.affects_place(entity, aspect)]
    revisions += [work.orphaned[node.id]] if node.id in work.orphaned else []
    if not revisions or entity.tree == "column" or node.state == State.ALIAS:
        return None
    if entity.key.name not in work.aspects[node.id]:
        return _Move(touched, max(revisions), None)
    try:
        place = placement.place_of(work.registry, entity, touched.key, partial(work.value, node))
    except LakemarkError as error:
        raise error.within(node.urn) from None
    return _Move(touched, touched.born or max(revisions), place)


class _Tree:
    def __init__(self, work: Workspace) -> None:
        self._work = work
        # The nodes that need a segment, with the revision that moved or renamed each.
        self._moved: dict[int, int] = {}
        self._released: set[int] = set()
        self._reparented: set[int] = set()
        self._roles: dict[int, Role | None] = {}

    def place(self, node: Node, place: Place, revision: int, author: Author) -> None:
        above = self._parent(place.parent, place.system, revision, author) if place.parent else None
        # What is put in a database goes into the system that stands for it.
        parent = above and (above.parent if role_of(above) is Role.DATABASE else above.id)
        self._roles[node.id] = place.role
        # DataHub's clients look for it there.
        if place.role is Role.DBT and place.system:
            self._parent(place.system, place.system, revision, author)
        if node.parent != parent:
            self._reparented.add(node.id)
        if (node.parent, node.name, role_of(node)) != (parent, place.name, place.role) or node.segment is None:
            self._work.change(node, revision, parent=parent, name=place.name)
            self._moved[node.id] = revision

    def _parent(self, urn: str, system: str | None, revision: int, author: Author) -> Node:
        """A parent is usable at once: a missing system is created, and anything else waits undeclared."""
        work = self._work
        node = work.node(urn, revision)
        if node.exists or node.id in work.touched:
            return node
        typed = placement.typed_key(work.registry, urn)
        if typed and typed[0].tree == "system":
            # It belongs to no run: rolling one back must not take away the system of others.
            work.touch(urn, *typed, Author(author.actor))
            work.change(node, work.head, state=State.LIVE)
            self.place(node, Place(node.name, urns.DEFAULT_METALAKE, None), work.head, author)
        # One that is in the tree stays where it is: a move would change the rights on its other children.
        elif node.state == State.HARD_DELETED or (node.parent is None and node.segment is None):
            work.change(node, revision, state=State.UNDECLARED)
            self.place(node, Place(node.name, None if system == urn else system, None), revision, author)
        return node

    def bury(self, moves: list[_Move]) -> None:
        """A hard-deleted node gives up its segment, unless children still need it to hold them."""
        work = self._work
        doomed = {move.touched.node.id for move in moves}
        if not doomed:
            return
        secrets.delete_of(work.db, doomed)
        schedules.delete_of(work.db, doomed)
        children = {id_: parent for parent, id_ in nodes.child_ids(work.db, doomed)}
        children.update({n.id: n.parent or 0 for n in work.by_id.values() if n.kind != urns.COLUMN})
        needed = set()
        for child, parent in children.items():
            if child not in doomed and (child not in work.by_id or work.by_id[child].state != State.HARD_DELETED):
                while parent in doomed and parent not in needed:
                    needed.add(parent)
                    parent = children[parent]
        for touched, revision, _ in moves:
            if touched.node.id in needed:
                work.change(touched.node, revision, state=State.UNDECLARED)
            else:
                work.change(touched.node, revision, state=State.HARD_DELETED, segment=None)
                self._released.add(touched.node.id)

    def refuse_cycles(self) -> None:
        work = self._work
        work.adopt(nodes.with_ancestors(work.db, work.by_id.values()).values())
        rooted: set[int] = set()
        for start in self._moved:
            trail: dict[int, None] = {}
            at: int | None = start
            while at is not None and at not in rooted:
                if at in trail:
                    raise InvalidValue(f"{work.by_id[at].urn} would be inside itself: containers cannot form a cycle")
                trail[at] = None
                at = work.by_id[at].parent
            rooted.update(trail)

    def refuse_deep_nests(self) -> None:
        """Runs once the ancestors are read. As in a load, what lies directly in a system is on level 1."""
        work = self._work
        if moved := [id_ for id_ in self._reparented if not self._is_on_top(work.by_id[id_])]:
            parents = {node.id: node.parent for node in work.by_id.values()}
            parents.update(dict.fromkeys(self._released))
            refuse_deep_nests(work, sorted(moved), parents, partial(nodes.child_ids, work.db), top_level=-1)

    def _is_on_top(self, node: Node) -> bool:
        """Whether it has no parent, or is an asset directly in a system of a metalake."""
        if node.parent is None:
            return True
        parent = self._work.by_id[node.parent]
        chain = (node, parent, self._work.by_id.get(parent.parent or 0))
        roles = [one and (entity := self._work.registry.entities.get(one.kind)) and entity.tree for one in chain]
        return roles[0] in ("container", "asset") and roles[1:] == ["system", "metalake"]

    def assign_segments(self) -> None:
        """The name if no sibling has it, else the name with a digest of the URN."""
        work = self._work
        waiting = []
        for id_, revision in self._moved.items():
            node = work.by_id[id_]
            entity = work.registry.entities.get(node.kind)
            if role := self._roles[id_]:
                work.change(node, revision, segment=role.segment)
            elif entity is not None and entity.tree is None:
                work.change(node, revision, segment=placement.side_segment(node.kind, node.name))
            elif node.parent is None:
                work.change(node, revision, segment=placement.plain_segment(node.name))
            else:
                waiting.append(node)
        free_again = self._released | self._moved.keys()
        taken: set[tuple[int, str]] = set()
        attempt = -1
        while waiting:
            wishes = [(node.parent or 0, _segment(node, attempt)) for node in waiting]
            taken.update(p for p, holder in nodes.segment_holders(work.db, wishes).items() if holder not in free_again)
            refused = []
            for node, wish in zip(waiting, wishes, strict=True):
                if wish in taken:
                    refused.append(node)
                else:
                    taken.add(wish)
                    work.change(node, self._moved[node.id], segment=wish[1])
            waiting, attempt = refused, attempt + 1


def _segment(node: Node, attempt: int) -> str:
    return (
        placement.plain_segment(node.name) if attempt < 0 else placement.distinct_segment(node.name, node.urn, attempt)
    )
