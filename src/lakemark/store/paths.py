"""Following a path of names down the tree in one statement, with what is said along it."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from lakemark.model.columns import COLUMN_DETAILS
from lakemark.model.records import Aspect, Change, Node, Stored
from lakemark.store import nodes
from lakemark.store.database import Connection
from lakemark.store.tables import CHANGE_COLUMNS, NODE_COLUMNS, PRESENT_SQL, TWIN_SEGMENTS_SQL, prefixed

LONGEST = 8
_NODE_WIDTH = NODE_COLUMNS.count(",") + 1
# Most columns are called what their table's schema calls them, and that is all there is to know of them.
_IS_UNUSUAL_COLUMN = (
    "n.kind || '' = 'schemaField' AND (n.segment <> n.name OR n.segment IS NOT NULL AND"
    f" (SELECT 1 FROM aspects d WHERE d.node = n.id AND d.aspect = '{COLUMN_DETAILS}') = 1)"
)


def unusual_columns(db: Connection, table: int) -> list[Node]:
    """Those that have details, or a segment that is not their name."""
    return nodes.from_rows(db.many(NODE_COLUMNS, f"nodes n WHERE n.parent = ? AND {_IS_UNUSUAL_COLUMN}", table))


def along(db: Connection, segments: Sequence[str], names: tuple[str, ...]) -> list[Stored]:
    """The nodes of a path from a metalake, and the last one's twins and unusual columns; none if it leads nowhere.

    They come in no order, with their current values of the named aspects.
    """
    found: dict[int, Stored] = {}
    for row in db.rows(_statement(len(segments), names), *segments):
        if (stored := found.get(row[0])) is None:
            stored = found[row[0]] = Stored(nodes.from_row(*row[:_NODE_WIDTH]), {})
        if row[_NODE_WIDTH] is not None:
            change = Change(*row[_NODE_WIDTH:-2])
            stored.aspects[change.aspect] = Aspect(change, *row[-2:])
    return list(found.values())


@lru_cache(maxsize=100)
def _statement(length: int, names: tuple[str, ...]) -> str:
    steps = [f"p{depth}" for depth in range(length)]
    joins = "".join(f" CROSS JOIN nodes {step}" for step in steps[1:])
    places = ["p0.kind = 'metalake' AND p0.kind <> 'schemaField'"]
    places += [f"{step}.parent = {up}.id AND {step}.kind || '' <> 'schemaField'" for up, step in pairwise(steps)]
    path = (
        f"{at} AND {step}.segment = ? AND {step}.state IN {PRESENT_SQL}" for at, step in zip(places, steps, strict=True)
    )
    below = f"n.parent = {steps[-1]}.id AND (n.segment || '' IN {TWIN_SEGMENTS_SQL} OR {_IS_UNUSUAL_COLUMN})"
    return (
        f"SELECT {prefixed('n', NODE_COLUMNS)}, {prefixed('c', CHANGE_COLUMNS)}, first.time, first.actor"
        f" FROM nodes p0{joins} CROSS JOIN nodes n"
        f" LEFT JOIN aspects a ON a.node = n.id AND a.aspect || '' IN ({', '.join(map(repr, names))})"
        " LEFT JOIN changes c ON c.revision = a.revision LEFT JOIN changes first ON first.revision = a.created"
        f" WHERE {' AND '.join(path)} AND (n.id IN ({', '.join(f'{step}.id' for step in steps)}) OR {below})"
    )
