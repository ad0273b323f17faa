"""Finding exactly what has a name, such as `orders`, `shop.orders` or `orders.total`."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.search.execution import Execution
from lakemark.model import limits, urns
from lakemark.model.queries import Search
from lakemark.model.records import Node
from lakemark.search.clauses import NOTHING, Clause, Not, Plan, Terms, all_of, any_of
from lakemark.search.documents import keyword, literal_name
from lakemark.search.engine import Index
from lakemark.search.fields import KIND, Fields
from lakemark.search.text_plan import TextPlan

_IS_COLUMN = Terms("keywords", (keyword(KIND, urns.COLUMN),))
_SIMILAR, _NODES_AT_ONCE = 5, 2000
# From the metalake down to an entity.
Chain = list[Node]


class Named(NamedTuple):
    matches: list[Chain]
    # If nothing has the name, the best hits for it.
    similar: list[Chain]


def find_named(snapshot: Snapshot, index: Index, fields: Fields, name: str) -> Named:
    """What exists comes before what was removed, which still has a past. Anything else comes before a column."""
    searches = [
        _NameSearch(snapshot, index, fields, Search(name, include_removed=removed, is_lenient=True))
        for removed in (False, True)
    ]
    for search in searches:
        for ids in search.candidates():
            having = (chain for chain in _chains(snapshot, ids) if _is_called(chain, name))
            if matches := list(islice(having, limits.NAME_MATCHES)):
                return Named(matches, [])
    return Named([], list(_chains(snapshot, searches[-1].run(_SIMILAR).ids)))


class _NameSearch(Execution):
    def candidates(self) -> Iterator[Sequence[int]]:
        """All that could have the name: first what is no column, then the columns."""
        name = self._search.text
        # Whole names find what the query language would misread, such as `NOT` or `-x`.
        whole = Terms("exact", (literal_name(name), literal_name(name.rpartition(".")[2])))
        # Words find the id in a URN, where the entity shows another name.
        plan = self._text.every_word(parts=False)
        worded = plan.match if self._text.has_words else NOTHING
        yield self._ids(all_of(Not(_IS_COLUMN), any_of(whole, worded)))
        yield self._ids(all_of(_IS_COLUMN, whole))

    def _ids(self, match: Clause) -> Sequence[int]:
        return self._ask(Plan(self._matching(TextPlan(match))), None).ids


def _chains(snapshot: Snapshot, ids: Sequence[int]) -> Iterator[Chain]:
    for some in in_batches(ids, _NODES_AT_ONCE):
        known = snapshot.by_ids(some)
        yield from snapshot.ancestor_chains([known[id_] for id_ in some if id_ in known])


def _is_called(chain: Chain, name: str) -> bool:
    """Whether the name is a dotted tail of the path, or of the name inside the URN."""
    node, tail = chain[-1], f".{name.casefold()}"
    if "".join(f".{one.name}" for one in chain).casefold().endswith(tail):
        return True
    owner, column = urns.split_column(node.urn) or (node.urn, None)
    key = urns.tuple_parts(owner.split(":", 3)[-1]) or []
    return any((f".{part}.{node.name}" if column else f".{part}").casefold().endswith(tail) for part in key[1:2])
