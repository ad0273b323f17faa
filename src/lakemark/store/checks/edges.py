"""The edges against the values that state them."""

from collections.abc import Iterator
from itertools import product

from lakemark.model.errors import LakemarkError
from lakemark.model.links import Link, has_links, links_of
from lakemark.model.registry import AspectType
from lakemark.store import nodes
from lakemark.store.checks.stretch import Stretch


def check_edges(stretch: Stretch) -> None:
    columns = "origin, aspect, source, relationship, target, role, via, note"
    rows = stretch.db.many(columns, "edges WHERE origin IN ?list", list(stretch.nodes))
    stretch.report.count("edges", len(rows))
    # Nothing can be said about an aspect that the registry has lost.
    stored = {tuple(row) for row in rows if _type_of(stretch, row[0], row[1])}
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
