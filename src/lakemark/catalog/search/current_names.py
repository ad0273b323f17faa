"""Looking a query's words up among the names that labels and ancestors have now, as one caller sees them."""

from collections.abc import Collection, Iterable

from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.search.tag_clauses import carrying_tags
from lakemark.model import urns
from lakemark.model.records import Node
from lakemark.search.clauses import NOTHING, Clause, Not, Plan, Terms, all_of, any_of
from lakemark.search.documents import IS_UNDECLARED, keyword, squashed_name
from lakemark.search.engine import Index
from lakemark.search.fields import KIND, LABEL_FIELDS, OWNER_KINDS
from lakemark.search.names import ANCESTOR_KINDS
from lakemark.store import graph, nodes

_IS_UNDECLARED = Terms("keywords", (IS_UNDECLARED,))
_JUDGED_AT_ONCE = 100


class CurrentNames:
    """Only for a person do plain words reach through owners and ancestors: scripts delete what they find."""

    def __init__(self, snapshot: Snapshot, index: Index, is_lenient: bool) -> None:
        self._snapshot, self._index, self._is_lenient = snapshot, index, is_lenient
        self._found: dict[Clause, list[Node]] = {}

    def related(self, called: Clause) -> Clause:
        found = self._find(called)
        kept = [node for node in found if node.kind in LABEL_FIELDS and (self._is_lenient or not _is_owner(node))]
        above = tuple(node.id for node in found if node.kind in ANCESTOR_KINDS and self._is_lenient)
        # A column has its table's domain and ancestors, but is not a hit for them.
        inherited = any_of(
            self._naming([node for node in kept if node.kind == "domain"]), Terms("above", above) if above else NOTHING
        )
        return any_of(
            self._naming([node for node in kept if node.kind != "domain"]),
            all_of(inherited, Not(_of_kinds([urns.COLUMN]))) if inherited != NOTHING else NOTHING,
        )

    def carrying(self, field: str, called: Clause, text: str) -> Clause:
        kinds = [kind for kind, fields in LABEL_FIELDS.items() if field in fields]
        return self._naming(self._meant(kinds, called, text), field)

    def tagged(self, called: Clause, text: str) -> Clause:
        tags = [text] if text.startswith("urn:li:") else [tag.urn for tag in self._meant(["tag"], called, text)]
        return carrying_tags(self._snapshot, tags) if tags else NOTHING

    def findable(self, kinds: Collection[str]) -> Clause:
        """What is declared. For a person also the labels in use that were looked up, or are of one of the kinds."""
        if not self._is_lenient:
            return Not(_IS_UNDECLARED)
        if labels := [kind for kind in kinds if kind in LABEL_FIELDS]:
            self._find(all_of(_IS_UNDECLARED, _of_kinds(labels)))
        met = (node for found in self._found.values() for node in found)
        in_use = self._in_use({node.id for node in met if node.kind in LABEL_FIELDS and not node.exists})
        return Not(all_of(_IS_UNDECLARED, Not(Terms("id", in_use))) if in_use else _IS_UNDECLARED)

    def _in_use(self, ids: set[int]) -> tuple[int, ...]:
        db, authorizer = unfiltered(self._snapshot), self._snapshot.authorizer
        named = graph.named_by_edges(db, ids)
        if authorizer.sees_everything:
            return tuple(named)
        return tuple(
            id_ for id_ in named if any(map(authorizer.visible_ids, in_batches(graph.naming(db, id_), _JUDGED_AT_ONCE)))
        )

    def _meant(self, kinds: Collection[str], called: Clause, text: str) -> list[Node]:
        found = [node for node in self._find(called) if node.kind in kinds]
        whole = squashed_name(text)
        exact = [node for node in found if whole in map(squashed_name, (node.name, urns.short_name(node.urn)))]
        return exact if exact and not text.endswith("*") else found

    def _find(self, called: Clause) -> list[Node]:
        if called not in self._found:
            ids = self._index.search(Plan(called), None).ids
            self._found[called] = [node for node in self._snapshot.by_ids(ids).values() if node.is_present]
        return self._found[called]

    def _naming(self, labels: list[Node], field: str | None = None) -> Clause:
        if not labels:
            return NOTHING
        spellings = (*labels, *nodes.aliases_of(unfiltered(self._snapshot), [label.id for label in labels]))
        values = (
            keyword(name, one.urn) for one in spellings for name in ([field] if field else LABEL_FIELDS[one.kind])
        )
        return Terms("keywords", tuple(values))


def _is_owner(node: Node) -> bool:
    return node.kind in OWNER_KINDS


def _of_kinds(kinds: Iterable[str]) -> Clause:
    return Terms("keywords", tuple(keyword(KIND, kind) for kind in kinds))
