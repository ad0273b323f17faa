"""Reference lists: what an object holds, and what holds it."""

from lakemark.api.odf import classes
from lakemark.api.odf.objects import Object, Objects

# The class of each list's members. The catalog's tree is freer than ODF's: a table can be in a database or a table.
REFERENCE_TYPES = {
    "CONNECTIONS": classes.CONNECTION,
    "COLUMNS": classes.COLUMN,
    "DATAFILEFOLDERS": classes.FOLDER,
    "DATAFILES": classes.FILE,
    "SCHEMAS": classes.SCHEMA,
    "TABLES": classes.TABLE,
}


def referenced(objects: Objects, start: Object, reference_type: str) -> list[Object]:
    """An unknown type gives nothing."""
    type_ = reference_type.upper()
    if type_ == "PARENT":
        return _parent(objects, start)
    return _children(
        objects, start, {class_ for name, class_ in REFERENCE_TYPES.items() if type_ in (name, "CHILDREN")}
    )


def _parent(objects: Objects, start: Object) -> list[Object]:
    parent = start.node.id if start.class_ == classes.CONNECTION else start.node.parent
    if parent is None or start.class_ not in REFERENCE_TYPES.values():
        return []
    return [one for one in objects.of(objects.present([parent])) if _can_hold(one)]


def _children(objects: Objects, start: Object, wanted: set[str]) -> list[Object]:
    if not _can_hold(start):
        return []
    nodes = []
    if classes.CONNECTION in wanted and start.class_ == classes.DATABASE:
        nodes.append(start.node)
    if classes.COLUMN in wanted:
        nodes += objects.columns_of([start.node])[0]
    if kinds := {kind for class_ in wanted - {classes.CONNECTION, classes.COLUMN} for kind in classes.KINDS[class_]}:
        nodes += objects.snapshot.children([start.node], *kinds)
    return [one for one in objects.of(nodes) if one.class_ in wanted]


def _can_hold(one: Object) -> bool:
    return one.class_ in (classes.DATABASE, classes.SCHEMA, classes.FOLDER, classes.TABLE, classes.FILE)
