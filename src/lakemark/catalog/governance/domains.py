"""Domains: the parts of a company that entities belong to. They nest."""

from collections.abc import Iterable, Sequence

from lakemark.catalog.core.editor import Editor, operation
from lakemark.model.records import Node

DOMAIN, DOMAINS = "domain", "domains"


@operation
def assign(edit: Editor, members: Iterable[Node], domains: Sequence[Node]) -> None:
    """Replaces the domains that they had."""
    wanted = [domain.urn for domain in domains]
    for node in members:
        if edit.current(node.urn, DOMAINS).get("domains", []) != wanted:
            edit.put(node.urn, DOMAINS, {"domains": wanted})
