"""Storing a file's edits, or one label for many entities: all or none, as a run that can be rolled back."""

import asyncio
import secrets
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial

from lakemark.catalog.assets import descriptions
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.executor import Executor
from lakemark.catalog.core.snapshot import Snapshot, absent
from lakemark.catalog.governance import attachments, owners
from lakemark.catalog.governance.bulk_edits.cells import cells_of
from lakemark.catalog.governance.bulk_edits.intents import Intent, intents_in
from lakemark.catalog.governance.bulk_edits.merging import Step, merge
from lakemark.catalog.governance.bulk_edits.report import EditOptions, EditReport
from lakemark.catalog.governance.bulk_edits.vocabulary import NOUNS, Missing, Vocabulary
from lakemark.catalog.governance.domains import DOMAINS
from lakemark.formats.edit_csv import Field, read_sheet
from lakemark.model import limits, urns
from lakemark.model.access import Right
from lakemark.model.errors import Invalid, TooLarge, clip
from lakemark.model.records import Caller, Node
from lakemark.model.writes import EDIT_RUN

_Wanted = tuple[list[Intent], dict[str, Missing]]


class _Tried(Exception):
    """Rolls a dry run's transaction back."""


async def load_file(
    catalog: Executor, caller: Caller, content: bytes, label: str, encoding: str, options: EditOptions
) -> EditReport:
    """A dry run reports errors and conflicts. A real one raises them."""
    sheet = await asyncio.to_thread(read_sheet, content, label, encoding)
    report = EditReport.of(len(sheet.lines) + len(sheet.faults))
    for fault in sheet.faults:
        report.refuse(fault.line, fault.message)
    for warning in sheet.warnings:
        report.warn(None, warning)
    if unchecked := sum(line.revision is None for line in sheet.lines):
        report.warn(None, f"rows without a revision replace what is there, with no check for conflicts: {unchecked:,}")

    def read(snapshot: Snapshot) -> _Wanted:
        vocabulary = Vocabulary(snapshot, options.create)
        intents = intents_in(snapshot, sheet, vocabulary, report)
        report.has_unknown_names = vocabulary.has_unknown
        return intents, vocabulary.missing

    return await _carry_out(catalog, caller, await catalog.read(caller, read), options, report)


async def add_to_all(
    catalog: Executor, caller: Caller, chosen: Collection[str], field: Field, name: str, options: EditOptions
) -> EditReport:
    """Give some entities one more tag, owner or term."""
    if field not in NOUNS:
        raise Invalid(f"a {field} cannot be added to another")
    if len(chosen) > limits.UPDATES:
        raise TooLarge(f"at most {limits.UPDATES:,} entities can be chosen at once")

    def read(snapshot: Snapshot) -> _Wanted:
        vocabulary, found = Vocabulary(snapshot, options.create), snapshot.by_urns(chosen)
        for urn in set(chosen) - found.keys():
            raise absent(urn)
        subjects = cells_of(snapshot, list(found.values())).values()
        labels = ((one.card.node, vocabulary.find(field, name, one)) for one in subjects)
        return [Intent(None, node.urn, field, None, {one.urn: one.name}) for node, one in labels], vocabulary.missing

    return await _carry_out(catalog, caller, await catalog.read(caller, read), options, EditReport.of(len(chosen)))


def open_to_edits(snapshot: Snapshot, found: Sequence[Node]) -> set[int]:
    """The ids of those that the caller may tag or give an owner."""
    enough = Right.WRITE | Right.APPLY_TAG | Right.MANAGE
    return {id_ for id_, rights in snapshot.authorizer.rights_on(found).items() if rights & enough}


async def _carry_out(
    catalog: Executor, caller: Caller, wanted: _Wanted, options: EditOptions, report: EditReport
) -> EditReport:
    try:
        await catalog.write(caller, partial(_attempt, wanted=wanted, options=options, report=report))
    except _Tried:
        report.run = None
    return report


@operation
def _attempt(edit: Editor, wanted: _Wanted, options: EditOptions, report: EditReport) -> None:
    """A dry run makes the real commit too, so that the write guard and tag propagation have their say."""
    intents, missing = wanted
    steps = merge(edit.as_shown(), intents, missing.keys(), options.conflicts, report)
    report.errors.sort(key=lambda error: error.line or 0)
    used = {urn for step in steps if step.field != "description" for urn in step.added}
    missing = {key: one for key, one in missing.items() if key in used}
    # An account that has owned nothing so far is its own stand-in, and nobody takes it for new.
    for one in (one for key, one in missing.items() if key != one.name):
        report.add("created", f'the {NOUNS[one.field]} "{clip(one.name)}"')
    if (refusal := report.refusal(options)) and not options.dry_run:
        raise refusal
    if steps and not report.errors:
        # Outside the run: a rollback deletes what its run created, and by then others may have come to rely on it.
        created = {key: one.create(edit) for key, one in missing.items()}
        for node in (step.node for step in steps if _may_lack_key(step)):
            entity = edit.registry.entity_of(node.urn)
            edit.put(node.urn, entity.key.name, entity.key_of(node.urn))
        edit.flush()
        edit.run = report.run = f"{EDIT_RUN}{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"
        _store(edit, steps, created, options.role)
        edit.flush()
        while edit.warnings:
            report.warn(None, edit.warnings.pop(0))
    if options.dry_run:
        raise _Tried


def _may_lack_key(step: Step) -> bool:
    """The first aspect of a column, or of what was only in use, brings its key, which counts as creating it."""
    return not step.node.exists or (step.node.kind == urns.COLUMN and step.field in ("owners", "domain"))


def _store(edit: Editor, steps: Sequence[Step], created: Mapping[str, str], role: str) -> None:
    def of(field: Field) -> list[Step]:
        return [step for step in steps if step.field == field]

    def added(step: Step) -> list[str]:
        return [created.get(urn, urn) for urn in step.added]

    descriptions.describe_all(edit, [(step.node, str(step.wanted)) for step in of("description")])
    removed = edit.by_urns({urn for step in (*of("tags"), *of("terms")) for urn in step.removed})
    for home, own in ((attachments.TAGS, of("tags")), (attachments.TERMS, of("terms"))):
        changes = [attachments.Change(one.node, added(one), [removed[urn] for urn in one.removed]) for one in own]
        attachments.attach_all(edit, changes, home)
    for step in of("owners"):
        if step.removed:
            listed = [one.urn for one in owners.owners_in(edit.as_shown().load_one(step.node, owners.OWNERSHIP))]
            leaving = [urn for urn, node in edit.by_urns(listed).items() if node.urn in step.removed]
            owners.remove(edit, [step.node], leaving)
        owners.add(edit, [step.node], [owners.Owner(urn, role) for urn in added(step)])
    for step in of("domain"):
        hidden = edit.authorizer.hidden_urns(edit.current(step.node.urn, DOMAINS).get(DOMAINS, ()))
        # Even an empty list is stored, as it takes the place of a twin's domain.
        edit.put(step.node.urn, DOMAINS, {DOMAINS: [*(created.get(urn, urn) for urn in step.wanted), *sorted(hidden)]})
