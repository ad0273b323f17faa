"""A caller's permissions as clauses, so that hits, totals and facets are those of what it sees."""

from collections.abc import Callable, Iterator

from msgspec import structs

from lakemark.catalog.access.authorizer import Authorizer
from lakemark.catalog.access.effective_permissions import IS_CONFIDENTIAL, EffectivePermissions, Mask, allowing, denying
from lakemark.model import access
from lakemark.model.access import Right
from lakemark.search.clauses import (
    EVERYTHING,
    NOTHING,
    And,
    Clause,
    Near,
    Not,
    Or,
    Pattern,
    Phrase,
    Plan,
    Range,
    Terms,
    Weight,
    all_of,
    any_of,
)
from lakemark.search.documents import keyword
from lakemark.search.engine import Hits, Searcher
from lakemark.search.fields import COLUMN_STEMS, HOLDS_LABELS, KIND, TEXT, WEAK, Fields
from lakemark.store.access_queries import DEFAULT_METALAKE_ID

_IS_DEPENDENT = Terms("keywords", tuple(keyword(KIND, name) for name in sorted(access.DEPENDENT_KINDS)))
_DESCRIPTIONS = ("worded.description", "worded.editedDescription")
# With up to this many nodes in the permissions, each becomes a clause, whatever the query matches.
# Tables with hidden columns are named in every tier and weight, so then it is fewer.
_FEW_PERMISSION_ENTRIES, _FEW_WITH_COLUMNS = 2000, 32
# Up to this many are judged one by one, as entities that are read by key are.
_FEW_HITS = 200


def search_as(authorizer: Authorizer, fields: Fields, search: Searcher, plan: Plan, limit: int | None) -> Hits:
    permissions = authorizer.permissions
    if permissions is None or authorizer.sees_everything:
        return search(plan, limit)
    named = {urn for leaf in _leaves(plan.match) for value in _keywords(leaf) if (urn := _urn_in(value))}
    hidden = authorizer.hidden_urns(named)
    links = fields.of_lineage.union(HOLDS_LABELS if permissions.hides_vocabulary else ())

    def readings(clause: Clause) -> tuple[Clause, Clause]:
        """For most entities, and for tables with hidden columns."""
        clause = _rewritten(clause, lambda leaf: _without_links(leaf, links, hidden))
        return clause, _rewritten(
            clause, lambda leaf: _without_columns(leaf, fields)
        ) if permissions.with_hidden_columns else clause

    both = readings(plan.match)
    # An engine can remember counts, if their clauses are the same in every search.
    near = None if plan.counted else _candidates(permissions, search, any_of(*dict.fromkeys(both)))
    partly_hidden = _ids(permissions.with_hidden_columns, near)

    def scoped(clause: Clause, blind: Clause) -> Clause:
        is_same = blind == clause or partly_hidden == NOTHING
        return clause if is_same else any_of(all_of(clause, Not(partly_hidden)), all_of(blind, partly_hidden))

    match = scoped(*both)
    guard: Clause = EVERYTHING
    if near is not None and len(near) <= _FEW_HITS:
        visible = _ids(authorizer.visible_ids(near))
    else:
        # Whether a query or a run is seen depends on what it names, which the index does not hold.
        found = search(Plan(all_of(_IS_DEPENDENT, match)), None).ids
        visible = Not(all_of(_IS_DEPENDENT, Not(_ids(authorizer.visible_ids(found)))))
        if near is None:
            guard = permissions.search_guard = permissions.search_guard or _visible(permissions, None)
        else:
            visible = all_of(visible, _visible(permissions, near))
    # They are made of the same words as the match.
    if match != plan.match or partly_hidden != NOTHING:
        plan = structs.replace(
            plan,
            tiers=tuple(scoped(*readings(tier)) for tier in plan.tiers),
            weights=tuple(Weight(scoped(*readings(clause)), score) for clause, score in plan.weights),
        )
    counted = tuple(scoped(*readings(one)) for one in plan.counted)
    plan = structs.replace(plan, match=all_of(match, visible), counted=counted, guard=guard)
    hits = search(plan, limit)
    if partly_hidden != NOTHING and (of_columns := tuple(name for name in plan.facets if name in fields.of_columns)):
        fully_visible = structs.replace(plan, match=all_of(plan.match, Not(partly_hidden)), facets=of_columns)
        hits.facets.update(search(fully_visible, 0).facets)
    hidden = authorizer.hidden_urns(
        {one.value for some in hits.facets.values() for one in some if _is_guarded(one.value)}
    )
    hits.facets = {name: [one for one in some if one.value not in hidden] for name, some in hits.facets.items()}
    return hits


def _candidates(permissions: EffectivePermissions, search: Searcher, match: Clause) -> set[int] | None:
    """All that could be a hit, where listing that is cheaper than naming every node with a mask in each pass."""
    size = len(permissions.own_masks) + len(permissions.with_hidden_columns)
    few = _FEW_WITH_COLUMNS if permissions.with_hidden_columns else _FEW_PERMISSION_ENTRIES
    if size <= few or permissions.is_scoped:
        return None
    found = search(Plan(match), _FEW_HITS)
    if _FEW_HITS < found.total <= 2 * size:
        found = search(Plan(match), None)
    return set(found.ids) if len(found.ids) == found.total else None


def _visible(permissions: EffectivePermissions, near: set[int] | None) -> Clause:
    """`EffectivePermissions.rights` and `Authorizer.rights_at`, over ancestor ids. It lets runs and queries by."""

    def under(ids: set[int]) -> Clause:
        holders = ids - permissions.columns_with_masks
        return any_of(_ids(ids, near), Terms("above", tuple(holders)) if holders else NOTHING)

    def has(bits: Mask) -> Clause:
        ids = permissions.nodes_with(bits)
        if DEFAULT_METALAKE_ID not in ids:
            return under(ids)
        return any_of(under(ids), Not(under({*permissions.metalakes} - {DEFAULT_METALAKE_ID})))

    if permissions.is_scoped:
        return NOTHING
    cleared = all_of(has(allowing(Right.CONFIDENTIAL)), Not(has(denying(Right.CONFIDENTIAL))))
    blocked = any_of(has(denying(Right.READ)), all_of(has(IS_CONFIDENTIAL), Not(cleared)))
    granted = any_of(
        has(allowing(Right.READ)),
        _kinds(*access.VOCABULARY, *access.DEPENDENT_KINDS),
        all_of(_kinds(*access.SYSTEM_KINDS), has(allowing(Right.SEE_SYSTEM))),
        all_of(_kinds("container"), has(allowing(Right.SEE_CONTAINER))),
    )
    # No visible ancestor is blocked.
    return all_of(any_of(granted, _ids(permissions.visible_ancestors, near)), Not(blocked))


def _ids(ids: set[int], near: set[int] | None = None) -> Clause:
    ids = ids if near is None else ids & near
    return Terms("id", tuple(ids)) if ids else NOTHING


def _kinds(*names: str) -> Clause:
    return Terms("keywords", tuple(keyword(KIND, name) for name in names))


def _leaves(clause: Clause) -> Iterator[Clause]:
    if isinstance(clause, And | Or | Not):
        for part in (clause.part,) if isinstance(clause, Not) else clause.parts:
            yield from _leaves(part)
    else:
        yield clause


def _rewritten(clause: Clause, leaf: Callable[[Clause], Clause]) -> Clause:
    if isinstance(clause, And | Or):
        return type(clause)(tuple(_rewritten(part, leaf) for part in clause.parts))
    return Not(_rewritten(clause.part, leaf)) if isinstance(clause, Not) else leaf(clause)


def _keywords(leaf: Clause) -> list[str]:
    return [str(value) for value in leaf.values] if isinstance(leaf, Terms) and leaf.field == "keywords" else []


def _is_guarded(value: str) -> bool:
    return value.startswith("urn:li:") and not value.startswith("urn:li:dataPlatform:") and "\x00" not in value


def _urn_in(value: str) -> str | None:
    return urn if _is_guarded(urn := value.partition("=")[2]) else None


def _field_of(leaf: Clause) -> str | None:
    if isinstance(leaf, Phrase | Near):
        return leaf.field.removeprefix("worded.")
    return (
        leaf.head.removesuffix("=") if isinstance(leaf, Pattern) else leaf.number if isinstance(leaf, Range) else None
    )


def _without_links(leaf: Clause, links: set[str], hidden: set[str]) -> Clause:
    """No filter may tell that a seen entity names a hidden one. So fields that can, `links`, match only whole URNs."""
    if values := _keywords(leaf):
        return Terms("keywords", tuple(value for value in values if _urn_in(value) not in hidden))
    return NOTHING if _field_of(leaf) in links else leaf


def _without_columns(leaf: Clause, fields: Fields) -> Clause:
    """For a table with hidden columns, whose words are mixed into its text."""
    if values := _keywords(leaf):
        return Terms("keywords", tuple(v for v in values if v.partition("=")[0] not in fields.of_columns))
    if isinstance(leaf, Phrase | Near) and leaf.field in (TEXT, WEAK):
        words = leaf.words if isinstance(leaf, Phrase) else (leaf.word,)
        return any_of(*(Phrase(field, words) for field in _DESCRIPTIONS))
    is_of_columns = _field_of(leaf) in fields.of_columns or (isinstance(leaf, Terms) and leaf.field == COLUMN_STEMS)
    return NOTHING if is_of_columns else leaf
