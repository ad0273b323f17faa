"""Propagated tags against a walk of the lineage from every tag that flows."""

from lakemark.model import propagation
from lakemark.model.findings import Report
from lakemark.model.records import State
from lakemark.store import nodes, tag_propagation
from lakemark.store.checks.stretch import values_of
from lakemark.store.database import Connection


def check_flows(db: Connection, report: Report) -> None:
    tags = {tag.id: tag for tag in nodes.of_kind(db, "tag") if tag.state == State.LIVE}
    values = values_of(db, tags)
    flowing = {id_ for id_ in tags if propagation.propagates(values[id_].get("details", {}))}
    if flowing != tag_propagation.flowing_tags(db):
        report.add("edges", "the list of tags that propagate differs from the tags' own properties")
    for tag in sorted(flowing | set(db.column("SELECT DISTINCT tag FROM flows"))):
        reached, level = set[int](), tag_propagation.holders(db, flowing & {tag})
        while level := {down for _, down in tag_propagation.open_edges(db, level, into=False)} - reached:
            reached |= level
        wrong = nodes.by_ids(db, reached ^ {node for node, _ in tag_propagation.of_tags(db, [tag])})
        name = tags[tag].urn if tag in tags else f"the tag {tag}"
        for id_, node in sorted(wrong.items()):
            fault = (
                "lacks {}, which lineage carries to it" if id_ in reached else "has {}, which no lineage carries to it"
            )
            report.add("edges", f"{node.urn} {fault.format(name)}")
