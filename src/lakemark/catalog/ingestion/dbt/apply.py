"""Comparing a project's statements with what is stored, and storing them. Doing it again changes nothing."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.identity import claim, free_former_names
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.statements import Source
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.governance.owners import OWNERSHIP
from lakemark.catalog.ingestion.csv.apply import Outcome
from lakemark.catalog.ingestion.openlineage.optional import Part, store_parts
from lakemark.model import urns, writes
from lakemark.model.access import Right
from lakemark.model.codec import Json
from lakemark.model.columns import SCHEMA
from lakemark.model.errors import Forbidden, clip
from lakemark.model.placement import PLACEMENT
from lakemark.model.records import State
from lakemark.store import nodes, points


class Entry(NamedTuple):
    """What a load says of one entity."""

    urn: str
    # Empty for what the job does not count.
    label: str
    stated: Mapping[str, Json]
    # Timeseries points, by aspect.
    points: Mapping[str, Json] = {}
    aliases: Sequence[str] = ()
    # Whether the load goes on without it, if the caller may not write it.
    is_optional: bool = False
    is_withdrawal: bool = False
    # The system that a new schema stays directly in.
    pinned_to: str | None = None
    # The table that an assertion is about.
    subject: str | None = None

    @property
    def rows(self) -> int:
        return 1 + len(self.stated.get(SCHEMA, {}).get("fields", ()))

    @property
    def is_empty(self) -> bool:
        return not (self.stated or self.points or self.aliases)


class Difference(NamedTuple):
    # With only what is to be stored.
    entry: Entry
    outcome: Outcome
    warning: str | None = None


def differences(snapshot: Snapshot, source: str, entries: Sequence[Entry]) -> list[Difference]:
    """Refuses what is not valid, and what the caller plainly may not write, while nothing is stored yet."""
    db, project = unfiltered(snapshot), Source(snapshot, source)
    project.preload([entry.urn for entry in entries])
    known = nodes.by_urns(db, {urn for entry in entries for urn in (entry.urn, entry.subject) if urn})
    known = {urn: node for urn, node in known.items() if node.exists}
    rights, found = snapshot.authorizer.rights_on(known.values()), []
    for entry in entries:
        node, guarded = known.get(entry.urn), known.get(entry.subject or entry.urn)
        stated = {name: value for name, value in entry.stated.items() if project.is_news(entry.urn, name, value)}
        unseen = {
            name: value
            for name, value in entry.points.items()
            if not (node and points.count(db, node.id, name, (value["timestampMillis"],) * 2))
        }
        changed = {name for name, value in stated.items() if value != project.said(entry.urn, name)}
        writes.prepare(snapshot.registry, [writes.upsert(entry.urn, *it) for it in (stated | unseen).items() if it[1]])
        is_new = node is None or (node.state != State.LIVE and "status" in changed)
        outcome: Outcome = "added" if is_new else "changed" if changed else "unchanged"
        news, warning = entry._replace(stated=stated, points=unseen), None
        if guarded and Right.WRITE not in rights[guarded.id]:
            refusal = f'{clip(snapshot.caller.name)} may not change "{clip(urns.label(guarded.urn))}"'
            if changed and not (entry.is_optional or entry.subject or guarded.kind == "container"):
                raise Forbidden(f"{refusal}, so nothing was changed")
            warning = f"{refusal}, so what the project says of it was left out" if changed or unseen else None
            news, outcome = Entry(entry.urn, entry.label, {}), "unchanged"
        elif node and OWNERSHIP in changed and Right.MANAGE not in rights[node.id]:
            warning = f'the owners of "{clip(entry.label)}" were left as they are: changing them needs manage'
            news = news._replace(stated={name: value for name, value in stated.items() if name != OWNERSHIP})
        found.append(Difference(news, outcome, warning))
    return found


def store(edit: Editor, source: str, entries: Sequence[Entry]) -> None:
    """A limited caller's exposures and withdrawals can be refused one by one."""
    is_apart = [edit.caller.limited and entry.is_optional and urns.kind_of(entry.urn) != "dataset" for entry in entries]
    _say(source, [entry for entry, apart in zip(entries, is_apart, strict=True) if not apart], edit)
    apart = (entry for entry, apart in zip(entries, is_apart, strict=True) if apart)
    store_parts(edit, [Part(f"{clip(one.urn)} was left out", partial(_say, source, [one])) for one in apart])


def _say(source: str, entries: Sequence[Entry], edit: Editor) -> None:
    free_former_names(edit, [alias for entry in entries for alias in entry.aliases])
    project = Source(edit, source)
    project.preload([entry.urn for entry in entries])
    for entry in entries:
        if entry.is_withdrawal and urns.kind_of(entry.urn) == "container" and _holds_something(edit, entry):
            continue
        for aspect, value in entry.stated.items():
            project.say(entry.urn, aspect, value)
        for aspect, value in entry.points.items():
            edit.state(writes.upsert(entry.urn, aspect, value))
        if entry.aliases:
            claim(edit, entry.urn, entry.aliases)
        if entry.pinned_to:
            edit.update(entry.urn, PLACEMENT, parent=entry.pinned_to)


def _holds_something(edit: Editor, entry: Entry) -> bool:
    edit.flush()
    node = nodes.by_urn(unfiltered(edit), entry.urn)
    return bool(entry.stated.get("status")) and node is not None and not edit.is_empty(node)
