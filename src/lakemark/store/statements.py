"""Reading and writing statements. An aspect has rows only if one source's value does not say it all."""

from collections.abc import Collection, Mapping

from msgspec.structs import astuple

from lakemark.model import codec, urns
from lakemark.model.columns import COLUMN_ARRAYS
from lakemark.model.records import State
from lakemark.model.registry import AspectType
from lakemark.model.sources import EARLIER
from lakemark.model.statements import Names, Statement, Statements
from lakemark.store import nodes, tables
from lakemark.store.database import Connection

# A node's id, and an aspect's name.
Key = tuple[int, str]


def of_nodes(db: Connection, ids: Collection[int]) -> dict[Key, list[Statement]]:
    found: dict[Key, list[Statement]] = {}
    sql = "SELECT node, aspect, source, created, changed, run, value FROM statements WHERE node IN ?list"
    for node, aspect, *statement in db.rows(sql, list(ids)) if ids else ():
        found.setdefault((node, aspect), []).append(Statement(*statement))
    return found


def with_single_ones(db: Connection, ids: Collection[int]) -> dict[Key, list[Statement]]:
    """Also for the aspects whose stored value is their only statement. `is_single` tells them."""
    rows = db.rows(
        "SELECT a.node, a.aspect, a.source, c.run, c.value FROM aspects a JOIN changes c ON c.revision = a.revision"
        " WHERE a.node IN ?list",
        list(ids),
    )
    single = {
        (node, name): [Statement(source or EARLIER, -1, -1, run, value)] for node, name, source, run, value in rows
    }
    return single | of_nodes(db, ids)


def of_source(db: Connection, source: str, aspect: str) -> dict[int, bytes]:
    """By node, all that a source states in an aspect. No index leads with either, so this reads every row."""
    single = db.rows(
        "SELECT a.node, c.value FROM aspects a JOIN changes c ON c.revision = a.revision WHERE a.aspect = ?"
        " AND a.source = ? AND NOT EXISTS (SELECT 1 FROM statements s WHERE s.node = a.node AND s.aspect = a.aspect)",
        aspect,
        source,
    )
    return dict(single + db.rows("SELECT node, value FROM statements WHERE aspect = ? AND source = ?", aspect, source))


def is_single(found: list[Statement]) -> bool:
    """Of what `with_single_ones` gave."""
    return found[0].created == -1


def opened(db: Connection, node: int, aspect: AspectType, found: list[Statement], sent: object = None) -> Statements:
    """`found` is what `with_single_ones` gave for the aspect, and `sent` a value that is about to be stated."""
    named = urns_in([sent, *(codec.decode(statement.value) for statement in found)])
    known = nodes.by_urns(db, named)
    renamed = renamed_columns(db, [node]).get(node, {}) if aspect.name in COLUMN_ARRAYS else {}
    names = Names(lambda urn: known[urn].urn if urn in known else urn, renamed)
    if found and is_single(found):
        return Statements.of_one(aspect, found[0].source, found[0].run, found[0].value, names)
    return Statements(aspect, found, names)


def replace(db: Connection, changed: Mapping[Key, list[Statement]]) -> None:
    if changed:
        db.rows("DELETE FROM statements WHERE (node, aspect) IN (SELECT p.id, p.text FROM ?pairs AS p)", list(changed))
        db.insert(tables.STATEMENTS, [(*key, *astuple(one)) for key, rows in changed.items() for one in rows])


def renamed_columns(db: Connection, owners: Collection[int]) -> dict[int, dict[str, str]]:
    """By table, the path that each old path of a column has today."""
    rows = db.rows(
        "SELECT c.parent, a.urn, c.urn FROM nodes c CROSS JOIN nodes a WHERE c.parent IN ?list AND a.parent = c.id"
        f" AND a.state = {State.ALIAS} AND c.kind || '' = 'schemaField'",
        list(owners),
    )
    found: dict[int, dict[str, str]] = {}
    for owner, *pair in rows:
        old, new = map(urns.split_column, pair)
        if old and new and old[0] == new[0]:
            found.setdefault(owner, {})[urns.unescape(old[1])] = urns.unescape(new[1])
    return found


def urns_in(value: object) -> set[str]:
    found, level = set(), [value]
    while level:
        item = level.pop()
        if isinstance(item, dict | list):
            level += item.values() if isinstance(item, dict) else item
        elif isinstance(item, str) and item.startswith("urn:li:") and "\x00" not in item:
            found.add(item)
    return found
