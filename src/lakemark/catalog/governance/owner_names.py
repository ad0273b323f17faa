"""Changing owners by the names that people type. A slip of the keyboard must not make a new person."""

from collections.abc import Sequence
from difflib import get_close_matches

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.governance import owners
from lakemark.catalog.governance.owners import GROUP, OWNERSHIP, USER, Owner
from lakemark.model import urns
from lakemark.model.access import Right
from lakemark.model.errors import Invalid, NotFound, clip
from lakemark.model.names import check_name
from lakemark.model.owner_roles import SYSTEM_ROLE_PREFIX
from lakemark.model.records import Node
from lakemark.store import accounts

_ROLES = {"technical": "TECHNICAL_OWNER", "business": "BUSINESS_OWNER", "steward": "DATA_STEWARD", "none": "NONE"}
_ROLE_KIND = "ownershipType"
_NEAR_MATCHES = 3


@operation
def change(
    edit: Editor, node: Node, add: Sequence[str], remove: Sequence[str], role: str | None, group: bool, create: bool
) -> None:
    """With no role, those added are technical owners and those removed lose every role. Removals come first."""
    edit.authorizer.require(node, Right.WRITE, "change the owners of")
    if OWNERSHIP not in edit.registry.entity_of(node.urn).aspects or node.kind == urns.COLUMN:
        raise Invalid(
            f'"{clip(node.name)}" is a {"column" if node.kind == urns.COLUMN else node.kind}, which has no owners'
        )
    people, named = _People(edit, group), _role(edit, "technical" if role is None else role)
    added = [named._replace(urn=people.urn_of(who, create)) for who in add]
    held = {owner.urn for owner in owners.owners_in(edit.as_shown().load_one(node, OWNERSHIP))}
    # An owner can have been deleted since, or be one of several with a name.
    gone = {urn for who in remove for urn in held & people.could_be(who) or [people.urn_of(who, None)]}
    if gone:
        lost = named.type_urn or SYSTEM_ROLE_PREFIX + named.type.lower()
        owners.remove(edit, [node], gone, None if role is None else lost)
    if added:
        owners.add(edit, [node], added)


def _role(snapshot: Snapshot, text: str) -> Owner:
    """An owner who is nobody yet. A role is named by a word, as a page shows it, or by its URN."""
    word = text.removeprefix(SYSTEM_ROLE_PREFIX).upper().replace(" ", "_").replace("-", "_")
    if (type_ := _ROLES.get(text.lower(), word)) in owners.SYSTEM_ROLES:
        return Owner("", type_)
    own = [node for node in snapshot.all_of(_ROLE_KIND) if node.is_present]
    if found := [node for node in own if text == node.urn] or [n for n in own if n.name.casefold() == text.casefold()]:
        return owners.in_role(snapshot, "", None, found[0].urn)
    offered = ", ".join([*_ROLES, *(node.name for node in own if not node.urn.startswith(SYSTEM_ROLE_PREFIX))])
    raise Invalid(f'there is no role "{clip(text)}"; there are {clip(offered)}')


def can_log_in(snapshot: Snapshot, urn: str) -> bool:
    """An account is no entity until something names it. Only admins may learn who else has one."""
    if snapshot.caller.limited:
        return urn == snapshot.caller.urn
    known = accounts.known_accounts if urns.kind_of(urn) == USER else accounts.known_groups
    return bool(known(unfiltered(snapshot), [urns.short_name(urn)]))


class _People:
    def __init__(self, snapshot: Snapshot, only_groups: bool) -> None:
        self._snapshot, self._kinds = snapshot, (GROUP,) if only_groups else (USER, GROUP)
        self._known = {node.urn: node for kind in self._kinds for node in snapshot.of_kind(kind)}

    def could_be(self, who: str) -> set[str]:
        return {who, *self._with_id(who), *(urn for urn, node in self._known.items() if node.name == who)}

    def urn_of(self, who: str, create: bool | None) -> str:
        """By URN, by id or by the name that shows. `create` is None where creating makes no sense."""
        if not who.startswith("urn:li:"):
            check_name(who)
        elif self._snapshot.registry.entity_of(who).name not in self._kinds:
            raise Invalid(f"{clip(who)} is not a {self._what}")
        meant = [who] if who.startswith("urn:li:") else self._with_id(who)
        if found := [urn for urn in meant if urn in self._known]:
            return found[0]
        named = [urn for urn, node in self._known.items() if node.name == who]
        if len(named) > 1:
            raise Invalid(f'several are called "{clip(who)}", so give one of {clip(", ".join(named))}')
        if found := named or [urn for urn in meant if can_log_in(self._snapshot, urn)] or (meant if create else []):
            return found[0]
        near = self._near(urns.short_name(meant[0]))
        advice = [f"perhaps {' or '.join(near)}"] if near else []
        advice += [] if create is None else ['to add a new one, ask to "create" it']
        raise NotFound("; ".join([f'no {self._what} is called "{clip(who)}"', *advice]))

    @property
    def _what(self) -> str:
        return "user or group" if USER in self._kinds else "group"

    def _with_id(self, name: str) -> list[str]:
        return [urns.make(kind, urns.escape(name)) for kind in self._kinds]

    def _near(self, name: str) -> list[str]:
        spelt = {one.casefold(): n for n in self._known.values() for one in (urns.short_name(n.urn), n.name)}
        close = get_close_matches(name.casefold(), spelt, _NEAR_MATCHES, 0.75)
        close += [one for one in spelt if name.casefold() in one.split()]
        return list(dict.fromkeys(f'"{spelt[one].name}" ({spelt[one].urn})' for one in close))[:_NEAR_MATCHES]
