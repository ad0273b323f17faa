"""Who answers for an entity. One person or group can own it in several roles."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import urns
from lakemark.model.access import OWNER_KINDS
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, clip
from lakemark.model.names import check_name
from lakemark.model.owner_roles import SYSTEM_ROLE_PREFIX, role_label
from lakemark.model.records import Node, Stored
from lakemark.model.twins import Role, role_of

OWNERSHIP = "ownership"
USER, GROUP = OWNER_KINDS
# DataHub seeds these; here they are known without being stored.
SYSTEM_ROLES = ("TECHNICAL_OWNER", "BUSINESS_OWNER", "DATA_STEWARD", "NONE")
# Stored with the entry of the one owner that Gravitino's API shows.
_PRIMARY = {"door": "gravitino"}


class Owner(NamedTuple):
    urn: str
    type: str = "TECHNICAL_OWNER"
    # For a role that is an entity of its own.
    type_urn: str | None = None


def in_role(snapshot: Snapshot, who: str, type_: str | None, role: str | None) -> Owner:
    """From a type, from the URN of a role, or from both."""
    name = (role or "").removeprefix(SYSTEM_ROLE_PREFIX).upper()
    if role and name not in SYSTEM_ROLES:
        snapshot.named(role, "ownershipType")
    return Owner(who, type_ or (name if name in SYSTEM_ROLES else "CUSTOM" if role else "NONE"), role)


def owners_in(stored: Stored) -> list[Owner]:
    return [Owner(one["owner"], one["type"], one.get("typeUrn")) for one in stored.value(OWNERSHIP).get("owners", ())]


def role_name(owner: Owner, names: Mapping[str, str]) -> str | None:
    """`names` has those of the roles that are entities."""
    label = role_label(owner.type, owner.type_urn)
    return names.get(label) if label and label == owner.type_urn else label


def primary_in(stored: Stored) -> str | None:
    """For clients that know of one owner only: the one that `set_primary` chose, or else the first."""
    entries = sorted(stored.value(OWNERSHIP).get("owners", ()), key=lambda entry: not _is_primary(entry))
    return entries[0]["owner"] if entries else None


def urn_for(snapshot: Snapshot, who: str, kind: str) -> str:
    """`who` is a URN or a name. A name that no user or group has is taken for a new one of `kind`."""
    if kind not in OWNER_KINDS:
        raise Invalid(f"an owner is a {' or a '.join(OWNER_KINDS)}")
    if who.startswith("urn:li:"):
        return who
    check_name(who)
    same = (node.urn for one in (kind, *OWNER_KINDS) for node in snapshot.of_kind(one, who))
    return next(same, urns.make(kind, urns.escape(who)))


@operation
def add(edit: Editor, owned: Iterable[Node], added: Sequence[Owner]) -> None:
    """The roles that they have already stay. An entry that ingestion brought becomes the caller's."""
    new = [_entry(edit, owner) for owner in added]
    for node in owned:
        _add(edit, node.urn, new)


def give_to(edit: Editor, urn: str, added: Sequence[Owner]) -> None:
    """`add`, for an entity that the same operation creates."""
    _add(edit, urn, [_entry(edit, owner) for owner in added])


def _add(edit: Editor, urn: str, new: list[Json]) -> None:
    entries = {(one["owner"], _role(one)): one for one in _entries(edit, urn)}
    for entry in new:
        if "attribution" not in entries.get((entry["owner"], _role(entry)), {}):
            entries[entry["owner"], _role(entry)] = entry
    _store(edit, urn, list(entries.values()))


@operation
def remove(edit: Editor, owned: Iterable[Node], people: Collection[str], role: str | None = None) -> None:
    """`role` is the URN of the one role to take from them; with None they lose all. A twin's owners are its whole's."""
    owned = list(owned)
    parts = [] if edit.caller.sees_twins else [twin for node in owned for twin in edit.twins_of(node)]
    ids = {node.id for node in owned}
    for node in (*owned, *(twin for twin in parts if twin.parent in ids and role_of(twin) is not Role.PARTITION)):
        entries = _entries(edit, node.urn)
        _store(edit, node.urn, [one for one in entries if one["owner"] not in people or role not in (None, _role(one))])


@operation
def set_primary(edit: Editor, node: Node, who: str) -> None:
    """Replaces the owner that was set in this way before. All others stay."""
    entries, new = _entries(edit, node.urn), _entry(edit, Owner(who))
    if not any(_is_primary(one) and one["owner"] == who for one in entries):
        new["attribution"]["sourceDetail"] = _PRIMARY
        others = (one for one in entries if not _is_primary(one) and (one["owner"], _role(one)) != (who, _role(new)))
        _store(edit, node.urn, [new, *others])


def give_to_creator(edit: Editor, urn: str) -> None:
    """With logins, whoever creates something is an owner of it. Without them a name proves nothing."""
    if edit.caller.verified and OWNERSHIP in edit.registry.entity_of(urn).aspects:
        entries = _entries(edit, urn)
        if all(entry["owner"] != edit.caller.urn for entry in entries):
            _store(edit, urn, [*entries, _entry(edit, Owner(edit.caller.urn))])


def _entries(edit: Editor, urn: str) -> list[Json]:
    entries: list[Json] = edit.current(urn, OWNERSHIP).get("owners", [])
    return entries


def _entry(edit: Editor, owner: Owner) -> Json:
    if edit.registry.entity_of(owner.urn).name not in OWNER_KINDS:
        raise Invalid(f"{clip(owner.urn)} is neither a user nor a group")
    role = {"typeUrn": owner.type_urn} if owner.type_urn else {}
    return {"owner": owner.urn, "type": owner.type, **role, "attribution": edit.attribution}


def _store(edit: Editor, urn: str, entries: list[Json]) -> None:
    if entries != _entries(edit, urn):
        edit.update(urn, OWNERSHIP, owners=entries, lastModified=edit.stamp)


def _role(entry: Json) -> str:
    return str(entry.get("typeUrn") or SYSTEM_ROLE_PREFIX + entry["type"].lower())


def _is_primary(entry: Json) -> bool:
    return bool(entry.get("attribution", {}).get("sourceDetail") == _PRIMARY)
