"""What each of an entity's small forms changes."""

from typing import cast, get_args

from lakemark.catalog.assets import descriptions, origins
from lakemark.catalog.core.snapshot import Transaction
from lakemark.catalog.governance import domains, glossary, owners, tag_propagation, tags
from lakemark.catalog.governance.domains import DOMAIN
from lakemark.catalog.governance.glossary import TERM, TERM_GROUP
from lakemark.catalog.governance.nesting import NESTINGS
from lakemark.model.records import Node
from lakemark.web.forms import Form, no_form
from lakemark.web.picking import NEW_FLOWING, ask_about_lookalike_tags, pick

# The types that people rename and delete here.
WORDS = (tags.TAG, TERM, TERM_GROUP, DOMAIN)


def change(transaction: Transaction, what: str, form: Form) -> None:
    node = transaction.named(form.required("urn"), *(WORDS if what in ("name", "delete") else ()))
    match what:
        case "description":
            descriptions.revise(transaction, node, form.text("description"), form.text("seen") or None)
        case "revert":
            if (subject := form.required("subject")) not in get_args(origins.Subject):
                raise no_form(subject)
            origins.revert(transaction, node.urn, cast(origins.Subject, subject), form.text("target") or None)
        case "name" if node.kind == tags.TAG:
            ask_about_lookalike_tags(transaction, form, tags.metalake_of(transaction, node), node)
            tags.rename(transaction, node, form.required("name"))
        case "name":
            (domains.rename if node.kind == DOMAIN else glossary.rename)(transaction, node, form.required("name"))
        case "move":
            _move(transaction, transaction.named(node.urn, *NESTINGS), form.text("parent"))
        case "delete" if node.kind == tags.TAG:
            tags.delete(transaction, node)
        case "delete":
            (domains.delete if node.kind == DOMAIN else glossary.delete)(transaction, node)
        case "tag" | "term":
            _label(transaction, what, node, form)
        case "untag":
            tags.attach_by_name(transaction, node.urn, remove=[form.required("tag")])
        case "unterm":
            glossary.attach(transaction, [node], remove=[transaction.named(form.required("term"), TERM)])
        case "domain":
            domains.assign(transaction, [node], [_domain(transaction, node, form)])
        case "undomain":
            domains.take_out(transaction, node, transaction.named(form.required("domain"), DOMAIN))
        case "owner":
            owners.add(transaction, [node], [owners.Owner(_owner(transaction, node, form), form.required("role"))])
        case "unowner":
            owners.remove(transaction, [node], [form.required("owner")])
        case "block":
            tag_propagation.set_block(transaction, form.required("upstream"), node.urn, form.flag("blocked"))
        case "propagate":
            tag = transaction.named(node.urn, tags.TAG)
            tag_propagation.set_propagation(transaction, tag.urn, form.flag("propagate"))
        case other:
            raise no_form(other)


def _is_urn(picked: str) -> bool:
    return picked.startswith("urn:li:")


def _label(transaction: Transaction, what: str, node: Node, form: Form) -> None:
    """Either form can end in a tag or in a term."""
    picked, name = pick(transaction, what, node, form), form.required(what)
    if not _is_urn(picked) and what == "tag":
        picked = tags.create(transaction, tags.metalake_of(transaction, node), name, propagate=picked == NEW_FLOWING)
    elif not _is_urn(picked):
        picked = glossary.create(transaction, TERM, name, "", None)
    label = transaction.named(picked, tags.TAG, TERM)
    (glossary.attach if label.kind == TERM else tags.attach)(transaction, [node], add=[label])


def _domain(transaction: Transaction, node: Node, form: Form) -> Node:
    if _is_urn(picked := pick(transaction, "domain", node, form)):
        return transaction.named(picked, DOMAIN)
    return domains.create_named(transaction, form.required("domain"))


def _owner(transaction: Transaction, node: Node, form: Form) -> str:
    picked = pick(transaction, "owner", node, form)
    return picked if _is_urn(picked) else owners.urn_for(transaction, form.required("owner"), picked)


def _move(transaction: Transaction, node: Node, into: str) -> None:
    parent = transaction.named(into, NESTINGS[node.kind].parent_kind) if into else None
    (domains.move if node.kind == DOMAIN else glossary.move)(transaction, node, parent)
