"""Answering a query. The index narrows by type and by what it holds whole; each hit is then compared exactly."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import msgspec

from lakemark.api.call import Call
from lakemark.api.odf import classes
from lakemark.api.odf.objects import Object, Objects
from lakemark.api.odf.query import Comparison, Query
from lakemark.api.odf.references import Links, Reference
from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance import annotations
from lakemark.model import codec
from lakemark.model.errors import Invalid
from lakemark.model.queries import Criterion, Search

T = TypeVar("T")
# The protocol has no paging, so a reply is built whole in memory.
RESULTS = 100_000
_AT_ONCE = 1_000
_INDEXED = {"name": "name", "annotationType": annotations.TYPE_FIELD, "analysisRun": annotations.RUN_FIELD}
_REFERENCES = ("reference", "columns", "profiledObject", "classifiedObject", "classifyingObjects", "relatedObjects")


async def search(call: Call, query: Query, only_references: bool) -> list[msgspec.Raw]:
    wanted, comparisons = classes.SUBCLASSES.get(classes.simple_name(query.type)), query.comparisons
    if wanted is None:
        # Each annotationType is a subtype of its base kind.
        wanted, comparisons = classes.ANNOTATIONS, (Comparison("annotationType", query.type), *comparisons)
    if not wanted:
        return []
    ids = await call.catalog.search.all_ids(call.caller, _narrowed(wanted, comparisons))
    compares_columns = any(one.attribute == "columns" for one in comparisons)

    def work(snapshot: Snapshot) -> list[msgspec.Raw]:
        objects, exact = Objects(snapshot, Links(call)), [_normalised(snapshot, one) for one in comparisons]

        def pick(batch: list[Object]) -> list[msgspec.Raw]:
            if compares_columns:
                objects.with_columns(batch)
            found = [one for one in batch if one.class_ in wanted and all(_holds(c, one) for c in exact)]
            if not (only_references or compares_columns):
                objects.with_columns(found)
            shown = (one.attributes["reference"] if only_references else one.attributes for one in found)
            return [msgspec.Raw(codec.encode(one)) for one in shown]

        return gather(objects, ids, pick)

    return await call.catalog.read(call.caller, work)


def gather(objects: Objects, ids: Sequence[int], pick: Callable[[list[Object]], list[T]]) -> list[T]:
    """What `pick` makes of each batch of objects, oldest first. Too much is refused, never cut short."""
    found: list[T] = []
    for batch in batches(objects, ids):
        found += pick(batch)
        if len(found) > RESULTS:
            raise Invalid(f"more than {RESULTS:,} objects match, and ODF's API has no paging; add a condition")
    return found


def batches(objects: Objects, ids: Sequence[int]) -> Iterator[list[Object]]:
    # In this order a table's columns come together, so that its schema is seldom read twice.
    for some in in_batches(sorted(ids), _AT_ONCE):
        yield objects.of(objects.present(some))


def _narrowed(wanted: Sequence[str], comparisons: Sequence[Comparison]) -> Search:
    """A search that finds every match, and perhaps more.

    The index cuts long values short, lacks empty ones and knows an entity by several names, so it cannot negate.
    """
    criteria = [
        Criterion(_INDEXED[one.attribute], (one.value,))
        for one in comparisons
        if one.attribute in _INDEXED and one.value and not one.negated
    ]
    if len(wanted) == 1 and wanted[0] in classes.ANNOTATIONS:
        criteria.append(Criterion(annotations.KIND_FIELD, (wanted[0],)))
    kinds = dict.fromkeys(kind for class_ in wanted for kind in classes.KINDS[class_])
    return Search(kinds=tuple(kinds), filter=(tuple(criteria),) if criteria else ())


def _normalised(snapshot: Snapshot, comparison: Comparison) -> Comparison:
    """With its value spelled as objects show it: an id for a URN, and our package for the other."""
    attribute, value, _ = comparison
    if value and attribute == "javaClass" and (name := classes.simple_name(value)) != value:
        return comparison._replace(value=classes.PACKAGE + name)
    if value and attribute in _REFERENCES and (node := snapshot.by_ids_or_urns([value]).get(value)) and node.exists:
        return comparison._replace(value=str(node.id))
    return comparison


def _holds(comparison: Comparison, one: Object) -> bool:
    """An object whose class lacks the attribute matches neither operator. A list equals each of its items."""
    if comparison.attribute not in one.attributes:
        return False
    held = one.attributes[comparison.attribute]
    values = [item.id if isinstance(item, Reference) else item for item in (held if isinstance(held, list) else [held])]
    return (comparison.value in values) != comparison.negated
