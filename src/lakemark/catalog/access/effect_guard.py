"""Whether a commit changes the rights of others further than its writer may. Only its effects are looked at.

Rights follow from owners, from the tree, from tags and from aliases. The write guard has the first two.
"""

from collections.abc import Collection
from typing import NoReturn

from lakemark.catalog.access.authorizer import Authorizer, is_visible
from lakemark.model import access, urns
from lakemark.model.access import Right
from lakemark.model.errors import Forbidden, clip
from lakemark.model.placement import platform_of, typed_key
from lakemark.model.records import EdgeKind, Node, State
from lakemark.store import check_results, graph, nodes, roles, tag_propagation
from lakemark.store.commit.access import altered_tag_rules
from lakemark.store.commit.workspace import Workspace
from lakemark.store.tables import EdgeRow
from lakemark.store.tag_propagation import Pair

_CHECK_KINDS = ("assertion", "incident", "dataProcessInstance")


def refuse(authorizer: Authorizer, what: str, node: Node, why: str = "") -> NoReturn:
    name = clip(node.urn) if is_visible(authorizer.rights(node)) or not node.exists else "something that is hidden"
    raise Forbidden(f"{clip(authorizer.caller.name)} may not {what} {name}{why}")


def refuse_rule_change(authorizer: Authorizer, change: str) -> NoReturn:
    raise Forbidden(f"{clip(authorizer.caller.name)} may not do this: {change}, and only admins change tag rules")


class EffectGuard:
    def __init__(self, before: Authorizer, work: Workspace) -> None:
        self._before, self._work, self._db = before, work, work.db

    def check(self) -> None:
        for change in altered_tag_rules(self._work).values():
            refuse_rule_change(self._before, change)
        self._check_aliases()
        self._check_new_lineage()
        self._check_health()
        self._check_ruled_tags()
        self._check_dropped_references()

    def _check_aliases(self) -> None:
        """Whatever names an alias, now or later, means the entity that has it."""
        work = self._work
        for node in work.by_id.values():
            was = work.replaced.get(node.id, node)
            is_claimed = node.state == State.ALIAS and (work.is_new(node) or was is not node)
            if node.kind in access.OWNER_KINDS and (is_claimed or was.state == State.ALIAS != node.state):
                refuse(
                    self._before, "give or take the name", node, ": only admins change the aliases of users and groups"
                )
            if is_claimed and not work.is_new(node):
                if roles.grants_on(self._db, [node.id]):
                    refuse(self._before, "take the name", node, ", which a role's grant names")
                if (
                    was.state == State.HARD_DELETED
                    and node.kind != urns.COLUMN
                    and Right.MANAGE not in self._before.rights(was)
                ):
                    refuse(self._before, "take the name", node, ", and with it the history of what had that name")

    def _check_new_lineage(self) -> None:
        """An edge brings tags, and their rules, to its downstream end."""
        work = self._work
        stated = set(map(self._statement, work.ended_edges))
        ends = {edge.downstream for edge in work.added_edges if edge.is_lineage and self._statement(edge) not in stated}
        rights = self._before.rights_of(ends)
        for node in (work.by_id[id_] for id_ in sorted(ends) if Right.WRITE not in rights[id_]):
            if not self._is_expected(work.by_id[node.parent] if node.kind == urns.COLUMN and node.parent else node):
                refuse(self._before, "state lineage into", node, ": that needs write on the downstream end")

    def _is_expected(self, asset: Node) -> bool:
        """Whether it has not been written yet, and belongs by its URN in a system that the caller can write."""
        registry = self._work.registry
        if asset.state != State.UNDECLARED or asset.parent is not None or not (typed := typed_key(registry, asset.urn)):
            return False
        if (platform := platform_of(registry, *typed)) is None:
            return False
        instance = urns.make("dataPlatformInstance", platform, typed[1].get("name", "").partition(".")[0])
        homes = nodes.by_urns(self._db, [instance, platform])
        home = homes.get(instance) or homes.get(platform)
        return home is not None and Right.WRITE in self._before.rights(home)

    def _check_health(self) -> None:
        """A check decides its subject's health. Its owner may go on reporting on what it is about already."""
        work = self._work
        if not (checks := [id_ for id_ in work.logged() if work.by_id[id_].kind in _CHECK_KINDS]):
            return
        every = (*graph.rows_where(self._db, "origin IN ?list", checks), *work.ended_edges)
        edges = [edge for edge in every if edge.relationship in check_results.OF_CHECKS]
        new = set(map(self._statement, work.added_edges)) - set(map(self._statement, work.ended_edges))
        subjects = nodes.by_ids(self._db, {edge.target for edge in edges})
        rights = self._before.rights_of({*subjects, *(edge.origin for edge in edges)})
        for edge in edges:
            is_own = self._statement(edge) not in new and Right.MANAGE in rights[edge.origin]
            if subjects[edge.target].state == State.LIVE and not is_own and Right.WRITE not in rights[edge.target]:
                refuse(self._before, "report on the health of", subjects[edge.target], ": that needs write on it")

    def _check_ruled_tags(self) -> None:
        """Anybody who can attach a tag can restrict with it. Opening something takes more."""
        work = self._work
        added, ended = _attached(work.added_edges), _attached(work.ended_edges)
        gained, lost = (added - ended) | {*work.added_flows}, (ended - added) | {*work.ended_flows}
        rules = [grant for grant in roles.grants_on(self._db, {tag for _, tag in gained | lost}) if grant.by_tag]
        if not rules:
            return
        lost = self._really_lost(lost, {rule.node for rule in rules})
        for rule in rules:
            privilege = access.PRIVILEGES[rule.privilege]
            if rule.effect == "allow":
                at_stake, pairs = privilege.allows, gained | lost
            else:
                at_stake, pairs = privilege.denies, lost
            holders = {holder for holder, tag in pairs if tag == rule.node}
            for holder, rights in self._before.rights_of(holders).items():
                is_direct = (holder, rule.node) in added ^ ended
                if at_stake & (Right.READ | Right.WRITE) | (Right.MANAGE if is_direct else Right.WRITE) not in rights:
                    needs, named = "manage" if is_direct else "write", roles.tag_rules(self._db, [rule.node])[rule.node]
                    why = f": that changes what is covered by {named}, and needs {needs} there"
                    refuse(self._before, "change the tags of", nodes.by_ids(self._db, [holder])[holder], why)

    def _really_lost(self, lost: set[Pair], tags: Collection[int]) -> set[Pair]:
        """Rules go on covering what is deleted, and what has the tag in another way."""
        ids = {holder for holder, tag in lost if tag in tags}
        shown = tag_propagation.shown_nodes(self._db, ids)
        kept = tag_propagation.sources(self._db, ids, tags) | tag_propagation.reached(self._db, ids)
        return {pair for pair in lost - kept if pair[0] in shown}

    def _check_dropped_references(self) -> None:
        """What was read without its hidden parts must not be written back so."""
        work = self._work
        restated = set(map(self._statement, work.added_edges))
        dropped = [e for e in work.ended_edges if self._statement(e) not in restated and e.origin in work.touched]
        dropped = [edge for edge in dropped if work.aspects[edge.origin]]
        ends = nodes.by_ids(self._db, {end for edge in dropped for end in (edge.source, edge.target)})
        hidden = {id_ for id_, node in ends.items() if node.exists} - self._before.visible_ids(ends)
        for edge in dropped:
            if not hidden.isdisjoint((edge.source, edge.target)):
                why = f": its {edge.aspect} names things that are hidden, which would be lost; use a patch"
                refuse(self._before, "make this change to", work.by_id[edge.origin], why)

    def _statement(self, edge: EdgeRow) -> tuple[object, ...]:
        """What an edge says. One whose note changes, or whose end is renamed or merged, is ended and added again."""
        origin, source, target = map(self._meant, (edge.origin, edge.source, edge.target))
        return origin, edge.aspect, source, edge.relationship, target

    def _meant(self, id_: int) -> int:
        node = self._work.by_id.get(id_)
        return node.parent or id_ if node and node.state == State.ALIAS else id_


def _attached(edges: Collection[EdgeRow]) -> set[Pair]:
    return {(edge.source, edge.target) for edge in edges if edge.kind == EdgeKind.TAG}
