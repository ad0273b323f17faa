"""Finding the tag, owner, term or domain that a person means by a name, and creating those that are asked for."""

from collections import defaultdict
from difflib import get_close_matches
from typing import NamedTuple

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance import domains, glossary, owners, tags
from lakemark.catalog.governance.bulk_edits.cells import Cells, Label
from lakemark.catalog.governance.owner_names import can_log_in
from lakemark.formats.edit_csv import Field
from lakemark.formats.spreadsheets import plain
from lakemark.model import urns
from lakemark.model.access import OWNER_KINDS
from lakemark.model.errors import Invalid, clip
from lakemark.model.names import check_name
from lakemark.model.records import Node

NOUNS: dict[Field, str] = {"tags": "tag", "owners": "owner", "terms": "term", "domain": "domain"}
_KINDS = {"tags": (tags.TAG,), "owners": OWNER_KINDS, "terms": (glossary.TERM,), "domain": (domains.DOMAIN,)}
# Looking for a near match reads every name, so only the first unknown ones get one.
_NEAR_MATCHES = 100


class Missing(NamedTuple):
    field: Field
    name: str
    # For a tag, the URN of its metalake.
    metalake: str

    def create(self, edit: Editor) -> str:
        """Gives the URN."""
        match self.field:
            case "tags":
                return tags.create(edit, edit.existing(self.metalake), self.name)
            case "terms":
                return glossary.create(edit, glossary.TERM, self.name, "", None)
            case "domain":
                return domains.create_named(edit, self.name).urn
        return owners.urn_for(edit, self.name, owners.USER)


class Vocabulary:
    def __init__(self, snapshot: Snapshot, may_create: bool) -> None:
        self._snapshot, self._may_create = snapshot, may_create
        self._by_name: dict[tuple[Field, str], dict[str, list[Node]]] = {}
        self._hints: dict[Missing, str] = {}
        # By the stand-in for its URN.
        self.missing: dict[str, Missing] = {}
        self.has_unknown = False

    def find(self, field: Field, name: str, subject: Cells) -> Label:
        """Case counts only where it tells two apart. Raises Invalid."""
        top = next(iter(subject.card.above), subject.card.node)
        wanted = Missing(field, name, top.urn if field == "tags" and top.kind == "metalake" else urns.DEFAULT_METALAKE)
        known = self._known(field, wanted.metalake)
        alike = known.get(name.casefold()) or known.get(plain(name).casefold(), [])
        if not alike and name.startswith("urn:li:"):
            if (node := self._snapshot.node(name)) and node.kind in _KINDS[field]:
                return Label(node.urn, node.name)
            if field != "owners" or self._snapshot.registry.entity_of(name).name not in OWNER_KINDS:
                raise Invalid(f"{clip(name)} is no {NOUNS[field]} that exists")
        match [node for node in alike if node.name == name] or alike:
            case [node]:
                return Label(node.urn, node.name)
            case []:
                return self._new(wanted, known)
            case several:
                choices = ", ".join(clip(node.urn) for node in several[:5])
                raise Invalid(f'{len(several):,} {NOUNS[field]}s are called "{clip(name)}"; write one of {choices}')

    def _new(self, wanted: Missing, known: dict[str, list[Node]]) -> Label:
        field, name = wanted.field, wanted.name
        unknown = f'there is no {NOUNS[field]} "{clip(name)}"'
        if "," in name and all(part.strip().casefold() in known for part in name.split(",")):
            raise Invalid(f'{unknown}; put ";" between names')
        logins = [urns.make(kind, urns.escape(name)) for kind in OWNER_KINDS] if field == "owners" else []
        if account := next((urn for urn in logins if can_log_in(self._snapshot, urn)), None):
            self.missing[account] = wanted._replace(name=account)
            return Label(account, name)
        if not self._may_create:
            self.has_unknown = True
            if wanted not in self._hints and len(self._hints) < _NEAR_MATCHES:
                near = get_close_matches(name.casefold(), known, 1)
                self._hints[wanted] = f'; did you mean "{clip(known[near[0]][0].name)}"?' if near else ""
            raise Invalid(unknown + self._hints.get(wanted, ""))
        check_name(name, f"the {NOUNS[field]}")
        key = f"new {field} {wanted.metalake} {name.casefold()}"
        return Label(key, self.missing.setdefault(key, wanted).name)

    def _known(self, field: Field, metalake: str) -> dict[str, list[Node]]:
        """By folded name. An owner also answers to the login in its URN, unless that is another's name."""
        if (field, metalake) not in self._by_name:
            snapshot = self._snapshot
            if field == "tags":
                found = snapshot.tags(snapshot.node(metalake))
            else:
                found = [node for kind in _KINDS[field] for node in snapshot.of_kind(kind)]
            by_name, by_id = defaultdict(list), defaultdict(list)
            for node in (node for node in found if node.is_present):
                by_name[node.name.casefold()].append(node)
                if field == "owners":
                    by_id[urns.short_name(node.urn).casefold()].append(node)
            self._by_name[field, metalake] = {**by_id, **by_name}
        return self._by_name[field, metalake]
