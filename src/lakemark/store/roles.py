"""Roles with their grants and holders, and who is enrolled in a metalake."""

import secrets
from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec import Struct

from lakemark.model import codec
from lakemark.model.access import Effect
from lakemark.store.database import Connection

_GRANT = "role, node, by_tag, privilege, effect"


class RoleRow(Struct):
    id: int
    metalake: int
    name: str
    creator: str
    created: int
    properties: dict[str, str]


class GrantRow(NamedTuple):
    role: int
    node: int
    # 1 if it is about whatever has the tag `node`, and 0 if about the node and what is below it.
    by_tag: int
    privilege: str
    effect: Effect


class Stamp(NamedTuple):
    # Changes whenever anybody's rights may have, other than by a change of owner.
    epoch: int
    # Of the newest change.
    revision: int
    time: int | None


def stamp(db: Connection) -> Stamp:
    newest = "LEFT JOIN changes c ON c.revision = (SELECT max(revision) FROM changes)"
    return Stamp(*db.rows(f"SELECT e.value, coalesce(c.revision, 0), c.time FROM access_epoch e {newest}")[0])


def new_epoch(db: Connection) -> None:
    # Random, as a count would come round again after a rollback or a restore.
    db.rows("UPDATE access_epoch SET value = ?", secrets.randbits(62))


def in_metalake(db: Connection, metalake: int) -> list[RoleRow]:
    sql = "SELECT id, metalake, name, creator, created, properties FROM roles WHERE metalake = ? ORDER BY name"
    return [RoleRow(*row[:-1], properties=codec.decode(row[-1])) for row in db.rows(sql, metalake)]  # type: ignore[misc]


def create(db: Connection, metalake: int, name: str, properties: dict[str, str], creator: str, time: int) -> None:
    db.rows(
        "INSERT INTO roles (id, metalake, name, properties, creator, created)"
        " SELECT coalesce(max(id), 0) + 1, ?, ?, ?, ?, ? FROM roles",
        *(metalake, name, codec.encode(properties).decode(), creator, time),
    )


def delete(db: Connection, ids: list[int]) -> None:
    for table, column in (("roles", "id"), ("grants", "role"), ("holdings", "role")):
        db.rows(f"DELETE FROM {table} WHERE {column} IN ?list", ids)
    new_epoch(db)


def _grants(db: Connection, condition: str, *params: object) -> list[GrantRow]:
    return [GrantRow(*row) for row in db.rows(f"SELECT {_GRANT} FROM grants WHERE {condition}", *params)]


def grants_of(db: Connection, roles: Collection[int]) -> list[GrantRow]:
    return sorted(_grants(db, "role IN ?list", list(roles))) if roles else []


def grants_on(db: Connection, nodes: Collection[int]) -> list[GrantRow]:
    return _grants(db, "node IN ?list", list(nodes)) if nodes else []


def tag_rules(db: Connection, tags: Collection[int]) -> dict[int, str]:
    """By tag, the rules that name it, in words."""
    sql = "SELECT g.node, r.name, g.effect, g.privilege FROM grants g JOIN roles r ON r.id = g.role"
    found: dict[int, list[str]] = {}
    for tag, role, effect, privilege in (
        db.rows(f"{sql} WHERE g.node IN ?list AND g.by_tag = 1", list(tags)) if tags else ()
    ):
        found.setdefault(tag, []).append(f'the rule "{effect} {privilege}" of the role "{role}"')
    return {tag: " and ".join(sorted(rules)) for tag, rules in found.items()}


def held_by_groups(db: Connection) -> list[int]:
    return db.column("SELECT DISTINCT role FROM holdings WHERE holder LIKE ?", "group:%")


def ruled_tags(db: Connection) -> set[int]:
    return set(db.column("SELECT DISTINCT node FROM grants WHERE by_tag = 1"))


def restrictions(db: Connection) -> list[GrantRow]:
    return _grants(db, "effect = 'only'")


def add_grant(db: Connection, grant: GrantRow) -> None:
    db.rows(f"INSERT INTO grants ({_GRANT}) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", *grant)
    new_epoch(db)


def remove_grant(db: Connection, grant: GrantRow) -> None:
    db.rows("DELETE FROM grants WHERE role = ? AND node = ? AND by_tag = ? AND privilege = ? AND effect = ?", *grant)
    new_epoch(db)


def forget_nodes(db: Connection, nodes: list[int]) -> None:
    """For hard deletes. A newcomer under the same URN inherits no rights, and the history stays denied."""
    db.rows("DELETE FROM grants WHERE node IN ?list AND effect = 'allow'", nodes)
    db.rows("DELETE FROM enrolments WHERE metalake IN ?list", nodes)
    if orphans := db.column("SELECT id FROM roles WHERE metalake IN ?list", nodes):
        delete(db, orphans)


def held_by(db: Connection, holders: Collection[str]) -> list[int]:
    return db.column("SELECT DISTINCT role FROM holdings WHERE holder IN ?list", list(holders))


def holders_of(db: Connection, roles: Collection[int]) -> list[tuple[int, str]]:
    return db.rows("SELECT role, holder FROM holdings WHERE role IN ?list ORDER BY holder", list(roles))


def set_held(db: Connection, role: int, holder: str, held: bool) -> None:
    db.rows("DELETE FROM holdings WHERE holder = ? AND role = ?", holder, role)
    if held:
        db.rows("INSERT INTO holdings (holder, role) VALUES (?, ?)", holder, role)
    new_epoch(db)


def forget_holder(db: Connection, holder: str) -> None:
    for table in ("holdings", "enrolments"):
        db.rows(f"DELETE FROM {table} WHERE holder = ?", holder)
    new_epoch(db)


def enrolled(db: Connection, metalake: int) -> list[tuple[str, str, int]]:
    """(holder, creator, time)."""
    return db.rows("SELECT holder, creator, created FROM enrolments WHERE metalake = ? ORDER BY holder", metalake)


def metalakes_of(db: Connection, holders: Collection[str]) -> list[int]:
    return db.column("SELECT DISTINCT metalake FROM enrolments WHERE holder IN ?list", list(holders))


def enrol(db: Connection, metalake: int, holder: str, creator: str, time: int) -> None:
    sql = "INSERT INTO enrolments (metalake, holder, creator, created) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
    db.rows(sql, metalake, holder, creator, time)
    new_epoch(db)


def unenrol(db: Connection, metalake: int, holder: str) -> None:
    db.rows("DELETE FROM enrolments WHERE metalake = ? AND holder = ?", metalake, holder)
    new_epoch(db)


def move_grants(db: Connection, moves: Mapping[int, int]) -> None:
    """From nodes to those that they are merged into."""
    for grant in grants_on(db, moves):
        remove_grant(db, grant)
        add_grant(db, grant._replace(node=moves[grant.node]))
