"""Whether a caller may make a change. It judges what a commit has really done, so every door is held to one rule."""

from collections.abc import Iterable, Sequence

from lakemark.catalog.access.authorizer import Authorizer
from lakemark.catalog.access.closed_columns import column_filters
from lakemark.catalog.access.effect_guard import EffectGuard, refuse
from lakemark.catalog.access.effective_permissions import parent_of
from lakemark.catalog.access.twin_guard import check_twins
from lakemark.model import access, personal_data, urns
from lakemark.model.access import Right
from lakemark.model.codec import Json
from lakemark.model.columns import COLUMN_ARRAYS, EDITS
from lakemark.model.errors import Forbidden, clip
from lakemark.model.minting import OTHER_NAMES
from lakemark.model.records import Node, State
from lakemark.model.structures import CONFIDENTIALITY
from lakemark.model.writes import Write
from lakemark.store import access_queries, graph, nodes, roles, secrets, tag_propagation
from lakemark.store.commit.workspace import Touched, Workspace
from lakemark.store.database import Connection

_TAGS, _POLICIES, _OWNERS = "globalTags", "policies", "ownership"
_CREATING = {"system": Right.CREATE_SYSTEM, "container": Right.CREATE_CONTAINER, "asset": Right.CREATE_ASSET}
_CREATING_KIND = {"tag": Right.CREATE_TAG, "policy": Right.CREATE_POLICY, "function": Right.CREATE_ASSET}
_ABOVE_SECRETS = (*access.SYSTEM_KINDS, "metalake", "source")
# Whoever can change where a system's password is sent can have the password. These aspects say nothing of that.
_HARMLESS = frozenset({_TAGS, _POLICIES, "glossaryTerms", "domains", "status", "institutionalMemory", "classifiers"})


def check_targets(db: Connection, authorizer: Authorizer, writes: Sequence[Write]) -> None:
    """Before the commit, whose errors and no-ops would tell what a hidden entity holds."""
    found = nodes.by_urns(db, {write.proposal.urn for write in writes})
    rights = authorizer.rights_on(found.values())
    for write in writes:
        node = found.get(write.proposal.urn)
        only_names = write.aspect is write.entity.key and not write.deletes_entity
        if node is not None and node.exists and not rights[node.id] & Right.VISIBLE and not only_names:
            raise Forbidden(f"{clip(authorizer.caller.name)} may not make change {write.number}: its entity is hidden")


def check_commit(authorizer: Authorizer, work: Workspace) -> None:
    """Rights are those at the start of the transaction."""
    _Guard(authorizer, work).check()


class _Guard:
    def __init__(self, authorizer: Authorizer, work: Workspace) -> None:
        self._authorizer, self._work, self._db = authorizer, work, work.db
        self._before = authorizer.with_old_rows(work.replaced, work.start)
        self._changed = work.logged()
        self._born = {id_ for id_ in self._changed if self._is_born(work.by_id[id_])}
        self._made = {id_ for id_ in self._born if not self._is_only_named(work.by_id[id_])}
        self._rights: dict[int, Right] = {}

    def check(self) -> None:
        work = self._work
        if self._made:
            self._read_rights()
        for id_ in self._made:
            self._check_creation(work.touched[id_])
        self._authorizer.note_created(self._made)
        self._read_rights()
        for id_ in self._changed.keys() - self._born:
            self._check_change(work.by_id[id_])
        for touched in work.touched.values():
            if CONFIDENTIALITY in touched.changed and self._turns_confidentiality(touched):
                self._need(touched.node, Right.CONFIDENTIAL, "change the confidentiality of")
        check_twins(self._before, work)
        EffectGuard(self._before, work).check()
        self._drop_unseen_statements()

    def _drop_unseen_statements(self) -> None:
        """Anybody may repeat what is stored. Only a writer's repeat counts, as it will outlast the others' word."""
        for id_, aspect in list(self._work.restatements):
            needed = Right.MANAGE if aspect == _OWNERS else Right.WRITE
            if aspect not in self._changed.get(id_, ()) and needed not in self._rights[id_]:
                self._work.restatements.remove((id_, aspect))

    def _read_rights(self) -> None:
        self._before = self._authorizer.with_old_rows(self._work.replaced, self._work.start)
        self._rights = self._before.rights_on(self._work.by_id.values())

    def _was(self, node: Node) -> Node:
        return self._work.replaced.get(node.id, node)

    def _is_born(self, node: Node) -> bool:
        """An undeclared parent already has a place and children, and a column is part of its table."""
        was = self._was(node)
        return node.kind != urns.COLUMN and (self._work.is_new(node) or (not was.exists and was.segment is None))

    def _is_only_named(self, node: Node) -> bool:
        """Ingestion declares each tag and term that it mentions."""
        return node.kind in access.VOCABULARY and self._changed[node.id] == {
            self._work.touched[node.id].entity.key.name
        }

    def _need(self, node: Node, needed: Right, what: str, why: str = "") -> None:
        if needed not in self._rights[node.id]:
            refuse(self._before, what, node, why)

    def _may_add(self, touched: Touched, parent: int | None) -> bool:
        node = touched.node
        if (holder := parent_of(node.id, parent, node.kind)) is None:
            return False
        if holder in self._made:
            return True
        above = self._work.by_id.get(holder) or nodes.by_ids(self._db, [holder])[holder]
        enough = _CREATING_KIND.get(node.kind) or _CREATING.get(touched.entity.tree or "", Right.WRITE)
        # A model's versions, or the tables of a report, are part of it.
        if above.kind not in (*access.SYSTEM_KINDS, "metalake", "container"):
            enough |= Right.WRITE
        return bool(self._before.rights(above) & enough)

    def _check_creation(self, touched: Touched) -> None:
        node, was = touched.node, self._was(touched.node)
        if node.kind in access.DEPENDENT_KINDS and self._rights[node.id] & Right.WRITE:
            return
        if not self._may_add(touched, node.parent):
            refuse(self._before, "create", node, ", or not in that place")
        # The newcomer will read the history of what had the URN before.
        if was.state == State.HARD_DELETED and not (self._may_add(touched, was.parent) and self._is_clear(node)):
            refuse(self._before, "create", node)

    def _is_clear(self, node: Node) -> bool:
        permissions = self._authorizer.permissions
        return (
            permissions is None
            or not permissions.is_blocked(permissions.own_masks.get(node.id, 0))
            or bool(self._rights[node.id])
        )

    def _check_change(self, node: Node) -> None:
        touched, changed = self._work.touched.get(node.id), self._changed[node.id]
        self._need(node, Right.VISIBLE, "change")
        if not self._rights[node.id] & Right.WRITE and not (touched and self._only_applies(touched)):
            refuse(self._before, "change", node)
        # Only timeseries points were deleted.
        if touched is None:
            return
        is_deleted = touched.entity.key.name not in self._work.aspects[node.id]
        if is_deleted:
            is_part = node.kind == urns.COLUMN
            if not (is_part or self._rights[node.id] & Right.MANAGE or self._may_add(touched, self._was(node).parent)):
                refuse(self._before, "delete", node)
        elif _OWNERS in changed and self._owners(touched, old=True) != self._owners(touched, old=False):
            self._need(
                node,
                Right.MANAGE | (Right.REVEAL if node.kind in _ABOVE_SECRETS else Right.NONE),
                "change the owners of",
            )
        if OTHER_NAMES in changed and not is_deleted:
            self._need(node, Right.MANAGE, "change the other names of")
        if personal_data.SETTINGS in changed and not is_deleted:
            self._need(node, Right.MANAGE, "say whether values are sampled from")
        if (
            not is_deleted
            and changed - _HARMLESS
            and node.kind in _ABOVE_SECRETS
            and secrets.of_node(self._db, node.id)
        ):
            self._need(node, Right.REVEAL, "change", ", as it has secrets that it may not see")
        if is_deleted and node.state == State.UNDECLARED and self._bears_on_rights(touched):
            self._need(node, Right.MANAGE, "delete", ", which would change who has rights on what it holds")
        if self._alters_closed_columns(touched):
            why = ": it would alter columns that are hidden or locked; use a patch"
            refuse(self._before, "make this change to", node, why)
        if not is_deleted and self._was(node).parent != node.parent:
            self._check_move(touched)

    def _bears_on_rights(self, touched: Touched) -> bool:
        return bool(self._owners(touched, old=True) or roles.grants_on(self._db, [touched.node.id]))

    def _alters_closed_columns(self, touched: Touched) -> bool:
        permissions, table = self._authorizer.permissions, touched.node.id
        if permissions is None or not (
            table in permissions.with_hidden_columns or table in permissions.with_denied_columns
        ):
            return False
        needed = Right.VISIBLE | self._rights[table] & Right.WRITE

        def open_ids(columns: Iterable[Node]) -> set[int]:
            return {id_ for id_, rights in self._before.rights_on(columns).items() if needed in rights}

        closed = column_filters(self._db, {table: [table]}, open_ids)[table]
        was_closed = closed.hides if table in permissions.with_hidden_columns else closed.covers
        old = [entry for entry in self._entries(touched, old=True) if was_closed(entry["fieldPath"])]
        return old != [e for e in self._entries(touched, old=False) if closed.covers(e["fieldPath"]) or e in old]

    def _value(self, touched: Touched, aspect: str, old: bool) -> Json:
        return (self._work.old_value if old else self._work.value)(touched.node, aspect)

    def _owners(self, touched: Touched, old: bool) -> set[str]:
        return {entry["owner"] for entry in self._value(touched, _OWNERS, old).get("owners", ())}

    def _turns_confidentiality(self, touched: Touched) -> bool:
        old, new = (bool(self._value(touched, CONFIDENTIALITY, old).get("confidential")) for old in (True, False))
        return old != new

    def _entries(self, touched: Touched, old: bool) -> list[Json]:
        listed = (
            e for aspect, array in COLUMN_ARRAYS.items() for e in self._value(touched, aspect, old).get(array, ())
        )
        return sorted(listed, key=lambda entry: entry["fieldPath"])

    def _only_applies(self, touched: Touched) -> bool:
        """Attaching tags or policies needs the right to apply them, on the entity or on each of those."""
        changed = self._changed[touched.node.id] - {touched.entity.key.name}
        if not changed <= {_TAGS, _POLICIES, EDITS} or self._untagged(touched, True) != self._untagged(touched, False):
            return False
        if touched.entity.key.name not in self._work.aspects[touched.node.id] or not changed:
            return False
        edges = [e for e in (*self._work.added_edges, *self._work.ended_edges) if e.origin == touched.node.id]
        rights = self._before.rights_of({edge.target for edge in edges})
        for aspect in changed:
            bit = Right.APPLY_POLICY if aspect == _POLICIES else Right.APPLY_TAG
            labels = [rights[edge.target] for edge in edges if edge.aspect == aspect]
            if not (self._rights[touched.node.id] & bit or (labels and all(one & bit for one in labels))):
                return False
        return True

    def _untagged(self, touched: Touched, old: bool) -> list[Json]:
        entries = self._value(touched, EDITS, old).get(COLUMN_ARRAYS[EDITS], ())
        return [rest for entry in entries if len(rest := {k: v for k, v in entry.items() if k != _TAGS}) > 1]

    def _check_move(self, touched: Touched) -> None:
        """A move changes whose grants, owners and tag rules reach the entity."""
        node, old_parent = touched.node, self._was(touched.node).parent
        if not self._may_add(touched, node.parent):
            refuse(self._before, "move", node, " to that place")
        chains = [
            set(
                nodes.with_ancestors(
                    self._db, nodes.by_ids(self._db, [up or access_queries.DEFAULT_METALAKE_ID]).values()
                )
            )
            for up in (old_parent, node.parent)
        ]
        passed = chains[0] ^ chains[1]
        tags = {one.tag for one in graph.attachments(self._db, passed)}
        tags |= {tag for _, tag in tag_propagation.reached(self._db, passed)}
        if roles.grants_on(self._db, passed | tags) or access_queries.any_owned_or_confidential(self._db, passed):
            self._need(node, Right.MANAGE, "move", ", which would change who has rights on it")
        at_stake = self._authorizer.rights(node) & Right.CONFIDENTIAL | (
            Right.REVEAL if node.kind in _ABOVE_SECRETS else Right.NONE
        )
        self._need(node, at_stake, "move", ", which would give it rights that it lacks")
