"""The stored values against the statements that they follow from."""

from lakemark.model.errors import LakemarkError
from lakemark.store import statements
from lakemark.store.checks.stretch import Stretch


def check_statements(stretch: Stretch) -> None:
    for (id_, name), found in statements.of_nodes(stretch.db, stretch.nodes).items():
        node = stretch.nodes[id_]
        entity = stretch.registry.entities.get(node.kind)
        if entity is None or name not in entity.aspects or name == entity.key.name:
            continue
        stretch.report.count("statements", len(found))
        stored = stretch.values[id_].get(name)
        try:
            is_right = statements.opened(stretch.db, id_, entity.aspects[name], found, stored).explains(stored)
        except (LakemarkError, ValueError, LookupError, AttributeError, TypeError):
            is_right = False
        if not is_right:
            stretch.report.add("values", f"{node.urn}, {name}: the value is not what its sources' statements give")
