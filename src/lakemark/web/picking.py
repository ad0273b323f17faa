"""From a name that was typed to the tag, term, domain or owner that it means. Nothing is created without asking."""

from collections.abc import Sequence

from lakemark.catalog.access.abilities import may_create
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance import nesting, tags
from lakemark.catalog.governance.domains import DOMAIN
from lakemark.catalog.governance.glossary import TERM
from lakemark.catalog.governance.lookalikes import lookalikes, resembling
from lakemark.catalog.governance.owner_names import can_log_in
from lakemark.catalog.governance.owners import GROUP, USER
from lakemark.model import propagation, urns
from lakemark.model.access import Right
from lakemark.model.names import check_name
from lakemark.model.records import Node
from lakemark.web.forms import Form
from lakemark.web.questions import CHOICE, NEW, Option, Question
from lakemark.web.text import kind_label, sorted_by_name, trail

NEW_FLOWING = "new-flowing"
# By form, the types that it attaches.
KINDS = {"tag": (tags.TAG,), "term": (TERM,), "domain": (DOMAIN,), "owner": (USER, GROUP)}
_FLOWS = "Follows lineage, so it also covers what is made from this"
_STAYS = "Does not follow lineage"


def known_for(snapshot: Snapshot, what: str, node: Node) -> list[Node]:
    """All that a form could attach to the node."""
    if what == "tag":
        return sorted_by_name(snapshot.tags(tags.metalake_of(snapshot, node)))
    return sorted_by_name(one for kind in KINDS[what] for one in snapshot.of_kind(kind))


def options_of(snapshot: Snapshot, found: Sequence[Node], verb: str | None = None) -> list[Option]:
    """Each with a note that tells it from others of its name."""
    paths, loaded = (
        nesting.paths_of(snapshot, found),
        snapshot.load([n for n in found if n.kind == tags.TAG], ["details"]),
    )
    flowing = {stored.node.id for stored in loaded if propagation.propagates(stored.value("details"))}

    def note(node: Node) -> str:
        if node.kind == tags.TAG:
            return _FLOWS if node.id in flowing else _STAYS
        if node.kind in (USER, GROUP):
            return f"{kind_label(node.kind)} {urns.label(node.urn)}"
        return f"In {trail(paths[node.urn])}" if paths[node.urn] else ""

    def label(node: Node) -> str:
        return f"{verb} the {kind_label(node.kind).lower()} “{node.name}”" if verb else node.name

    return [Option(node.urn, label(node), note(node)) for node in found]


def pick(snapshot: Snapshot, what: str, node: Node, form: Form) -> str:
    """A URN, or the answer that says what to create. Raises the question if there is no answer yet."""
    name = form.required(what)
    if name.startswith("urn:li:"):
        return name
    if answer := form.text(CHOICE):
        return answer
    check_name(name)
    known = known_for(snapshot, what, node)
    same = [one for one in known if one.name == name]
    if len(same) == 1:
        return same[0].urn
    if same:
        raise Question(f"Several are called “{name}”. Choose one.", options_of(snapshot, same, "Use"))
    # An account is no entity until it owns something.
    for urn in (urns.make(kind, urns.escape(name)) for kind in KINDS[what] if what == "owner"):
        if can_log_in(snapshot, urn):
            return urn
    near = resembling(known, name)
    # Tags and terms stand side by side, so one is often typed for the other.
    if (other := {"tag": "term", "term": "tag"}.get(what)) and Right.WRITE in snapshot.authorizer.rights(node):
        first = lookalikes(near, name)
        near = [*first, *lookalikes(known_for(snapshot, other, node), name), *near[len(first) :]]
    creating = _creating(snapshot, what, node, name)
    ending = " Did you mean one that exists?" if near else " Create it?" if creating else ""
    refusal = "" if creating else ", and you may not create one"
    raise Question(f"No {what} is called “{name}”{refusal}.{ending}", options_of(snapshot, near, "Use") + creating)


def ask_about_lookalike_tags(snapshot: Snapshot, form: Form, metalake: Node, renamed: Node | None = None) -> None:
    """Before a tag gets a name. The very name of another is left for the catalog to refuse."""
    name = form.required("name")
    alike = [tag for tag in lookalikes(snapshot.tags(metalake), name) if tag != renamed]
    if form.text(CHOICE) or not alike or any(tag.name == name for tag in (*alike, *filter(None, [renamed]))):
        return
    anyway = Option(NEW, f"Rename it to “{name}” all the same" if renamed else f"Create “{name}” as a second tag")
    options = [] if renamed else options_of(snapshot, alike, "Go to")
    raise Question(f"There is a tag “{alike[0].name}” already.", [*options, anyway])


def _creating(snapshot: Snapshot, what: str, node: Node, name: str) -> list[Option]:
    if what == "owner":
        return [Option(kind, f"Add “{name}” as a new {kind_label(kind).lower()}") for kind in KINDS[what]]
    if not may_create(snapshot, KINDS[what][0], tags.metalake_of(snapshot, node) if what == "tag" else None):
        return []
    if what != "tag":
        return [Option(NEW, f"Create the {what} “{name}”")]
    flowing = Option(NEW_FLOWING, "Create it to follow lineage", "Wherever it is attached, in the whole catalog")
    return [Option(NEW, f"Create the tag “{name}”", _STAYS), flowing]
