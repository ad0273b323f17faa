"""A person's description lies over the source's. So the first edit has no old value, though its readers saw one."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from lakemark.catalog.assets.cards import cards
from lakemark.catalog.core.moments import Moment
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.formats.differences import Difference
from lakemark.model import urns
from lakemark.model.columns import SCHEMA, column_name
from lakemark.model.errors import Expired


def fill_in(snapshot: Snapshot, urn: str, found: Iterable[Difference], start: Moment, end: Moment) -> None:
    """Gives an entity's differences the description that an edit covered, or that undoing it laid bare.

    They must then be put in words again.
    """
    edits = [one for one in found if one.subject == "description" and one.aspect.startswith("editable")]
    for change, side, moment in (("added", "before", start), ("dropped", "after", end)):
        if lacking := [one for one in edits if one.change == change]:
            with suppress(Expired):
                shown = _shown(snapshot, urn, [one.column for one in lacking], snapshot.revision(moment, urn))
                for one in lacking:
                    if (text := shown.get(one.column)) and text not in (one.before, one.after):
                        setattr(one, side, text)
                        one.change = "changed"


def _shown(snapshot: Snapshot, urn: str, columns: Sequence[str | None], at: int | None) -> dict[str | None, str]:
    """By a column's name, and under None the entity's own."""
    whole = parts[0] if (parts := urns.split_column(urn)) else urn
    if (node := snapshot.by_urns([whole], at).get(whole)) is None:
        return {}
    names: dict[str, str | None] = {node.urn: None}
    if wanted := set(columns) - {None}:
        paths = [one["fieldPath"] for one in snapshot.load([node], [SCHEMA], at)[0].value(SCHEMA).get("fields", ())]
        names |= {urns.column(node.urn, path): name for path in paths if (name := column_name(path)) in wanted}
    shown = cards(snapshot, list(snapshot.by_urns(names, at).values()), at)
    return {names[card.node.urn]: card.description for card in shown if card.node.urn in names}
