"""The edges against the values that state them."""

from collections.abc import Iterator
from itertools import product

from lakemark.model import twins
from lakemark.model.errors import LakemarkError
from lakemark.model.links import Link, has_links, links_of
from lakemark.model.registry import AspectType
from lakemark.store import nodes
from lakemark.store import twins as stored_twins
from lakemark.store.checks.stretch import Stretch
from lakemark.store.database import Row


def check_edges(stretch: Stretch) -> None:
    columns = "origin, aspect, source, relationship, target, role, via, note"
    rows = stretch.db.many(columns, "edges WHERE origin IN ?list", list(stretch.nodes))
    stretch.report.count("edges", len(rows))
    # Nothing can be said about an aspect that the registry has lost.
    stored = {tuple(row) for row in rows if _type_of(stretch, row[0], row[1])}
    stored = _without_copies(stretch, stored)
    stated = list(_stated(stretch))
    meant = stretch.meanings({urn for *_, link in stated for urn in (link.source, link.target, link.via) if urn})
    unstated = set(stored)
    for origin, aspect, link in stated:
        ends = product(meant[link.source], meant[link.target], meant[link.via] if link.via else [None])
        forms = {(origin, aspect, s, link.relationship, t, link.kind, via, link.note) for s, t, via in ends}
        unstated -= forms
        if stored.isdisjoint(forms):
            edge = f"{link.source} {link.relationship} {link.target}"
            stretch.report.add("edges", f"the edge {edge} is missing, though {aspect} states it")
    known = nodes.by_ids(stretch.db, {end for _, _, source, _, target, *_ in unstated for end in (source, target)})
    for origin, aspect, source, relationship, target, *_ in sorted(unstated, key=lambda row: row[:5]):
        source, target = (known[id_].urn if id_ in known else f"node {id_}" for id_ in (source, target))
        by = f"{aspect} of {stretch.nodes[origin].urn}"
        stretch.report.add("edges", f"the edge {source} {relationship} {target} is stored, but {by} does not state it")


def _without_copies(stretch: Stretch, stored: set[Row]) -> set[Row]:
    """The edges as they were stated. Reports where those that name twins, and their copies, are not as they follow."""
    stated: set[Row] = {
        (*row[:5], twins.AS_STATED.get(row[5], row[5]), *row[6:]) for row in stored if not row[3].startswith(twins.COPY)
    }
    ends = nodes.by_ids(stretch.db, {end for row in stated for end in (row[2], row[4])})
    wholes = {id_: whole.id for id_, whole in stored_twins.wholes(stretch.db, ends.values()).items()}
    known = nodes.with_ancestors(stretch.db, [ends[id_] for id_ in wholes]) | ends
    expected: set[Row] = set()
    for origin, aspect, source, relationship, target, kind, *rest in stated:
        has_twin = source in wholes or target in wholes
        own_kind = twins.SET_APART.get(kind, kind) if has_twin else kind
        expected.add((origin, aspect, source, relationship, target, own_kind, *rest))
        first, second = wholes.get(source, source), wholes.get(target, target)
        if has_twin and first != second and twins.is_copied(kind, relationship, twins.chain_of(known, ends[source])):
            expected.add((origin, aspect, first, twins.COPY + relationship, second, kind, *rest))
    for origin, aspect in sorted({row[:2] for row in expected ^ stored}):
        text = f"the edges that {aspect} of {stretch.nodes[origin].urn} states of twins are not those of their wholes"
        stretch.report.add("edges", text)
    return stated


def _type_of(stretch: Stretch, node: int, aspect: str) -> AspectType | None:
    entity = stretch.registry.entities.get(stretch.nodes[node].kind)
    return entity.aspects.get(aspect) if entity else None


def _stated(stretch: Stretch) -> Iterator[tuple[int, str, Link]]:
    for id_, node in stretch.nodes.items():
        for name, value in stretch.values[id_].items():
            if (aspect := _type_of(stretch, id_, name)) is None or not has_links(aspect):
                continue
            try:
                links = links_of(aspect, node.urn, value)
            except (LakemarkError, LookupError, AttributeError, TypeError):
                stretch.report.add("values", f"{node.urn}, {name}: the value does not have the aspect's shape")
            else:
                yield from ((id_, name, link) for link in links)
