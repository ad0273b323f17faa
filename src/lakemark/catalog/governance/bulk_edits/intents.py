"""What a person changed in a file: each cell is compared with what the catalog held at the row's revision."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.governance.bulk_edits.cells import Cells, Label, cells_of
from lakemark.catalog.governance.bulk_edits.report import EditReport
from lakemark.catalog.governance.bulk_edits.vocabulary import Vocabulary
from lakemark.formats import spreadsheets
from lakemark.formats.edit_csv import Field, Line, Sheet, split_items
from lakemark.model import limits, urns
from lakemark.model.errors import Invalid, TooLarge, clip
from lakemark.store import purges

# A description, or the names of labels by URN.
Value = str | dict[str, str]
_AS_WRITTEN = "empty the row's revision to store the row as it is"


class Intent(NamedTuple):
    line: int | None
    urn: str
    field: Field
    # None if the labels that are wanted are to be added to whatever is there.
    base: Value | None
    wanted: Value


def intents_in(snapshot: Snapshot, sheet: Sheet, vocabulary: Vocabulary, report: EditReport) -> list[Intent]:
    """The past never changes, so this needs no transaction, however long the file is."""
    found: list[Intent] = []
    for line, base, is_purged in _with_bases(snapshot, sheet.lines, report):
        name = base.card.node.name
        is_renamed = line.name and not spreadsheets.is_same(name, line.name, sheet.encoding)
        if is_renamed and not spreadsheets.damage(name, line.name):
            report.warn(line.number, f'the row is that of "{clip(name)}", and a file cannot change a name')
        for field, cell in line.cells.items():
            if spreadsheets.is_same(written := base.text(field), cell, sheet.encoding):
                continue
            if line.revision is not None and (damage := spreadsheets.damage(written, cell)):
                cause = f'"{field}" is left alone, as a spreadsheet probably {damage} ("{clip(cell, 40)}")'
                report.warn(line.number, f"{cause}; if you meant it, {_AS_WRITTEN}")
            elif spreadsheets.is_formula_error(cell):
                report.refuse(line.number, f'"{field}" is {cell.strip()}, which is the error of a formula')
            elif is_purged:
                cause = f'history at revision {line.revision} was purged, so nothing tells who changed "{field}"'
                report.refuse(line.number, f"{cause}; download the row again, or {_AS_WRITTEN}")
            elif field == "description":
                found.append(Intent(line.number, line.urn, field, written, cell.strip()))
            elif (wanted := _labels(line, field, base, vocabulary, report)).keys() != base.direct(field).keys():
                found.append(Intent(line.number, line.urn, field, base.direct(field), wanted))
        if len(found) > limits.EDIT_CELLS:
            raise TooLarge(f"the file changes more than {limits.EDIT_CELLS:,} cells; load it in parts")
    return sorted(found, key=lambda intent: intent.line or 0)


def _with_bases(snapshot: Snapshot, lines: Sequence[Line], report: EditReport) -> Iterator[tuple[Line, Cells, bool]]:
    """Each line with what was downloaded. That is today's if it has no revision, or if its past was purged."""
    head, horizons = snapshot.head(), purges.horizons(unfiltered(snapshot))
    today = snapshot.by_urns({line.urn for line in lines})
    by_revision: dict[int | None, list[Line]] = defaultdict(list)
    for line in lines:
        if (node := today.get(line.urn)) is None:
            report.refuse(line.number, f"{clip(line.urn)} does not exist")
        elif (line.revision or 0) > head:
            report.refuse(line.number, f"there is no revision {line.revision} yet; is the file from another catalog?")
        else:
            ids = purges.EVERYTHING, node.id, (node.parent or 0) if node.kind == urns.COLUMN else node.id
            is_kept = (line.revision or 0) >= max(horizons.get(id_, 0) for id_ in ids)
            by_revision[line.revision if is_kept else None].append(line)
    if len(by_revision) > limits.EDIT_REVISIONS:
        raise TooLarge(f'the file has more than {limits.EDIT_REVISIONS:,} revisions; leave "revision" as downloaded')
    for at, own in by_revision.items():
        then = snapshot.by_urns({line.urn for line in own}, at)
        cells = cells_of(snapshot, list({node.id: node for node in then.values()}.values()), at)
        for line in own:
            if line.urn in then:
                yield line, cells[then[line.urn].id], at != line.revision
            else:
                report.refuse(line.number, f"{clip(line.urn)} did not exist at revision {at}; {_AS_WRITTEN}")


def _labels(line: Line, field: Field, base: Cells, vocabulary: Vocabulary, report: EditReport) -> dict[str, str]:
    """A name that the row had means what it meant then, even if others share it or it has been renamed."""
    had: dict[str, list[Label]] = defaultdict(list)
    for label in base.labels[field]:
        for spelling in {label.urn, spreadsheets.plain(label.name)}:
            had[spelling].append(label)
    wanted, named = {}, set[str]()
    for item in split_items(line.cells[field], field):
        own = had.get(spreadsheets.plain(item.name), [])
        named.update(one.urn for one in own)
        if item.origin in (None, "direct"):
            try:
                label = own[0] if len(own) == 1 else vocabulary.find(field, item.name, base)
                wanted[label.urn] = label.name
            except Invalid as error:
                report.refuse(line.number, str(error))
        elif not own:
            report.warn(
                line.number, f'"{clip(item.name)} ({item.origin})" is not added; write the name alone to add it'
            )
    for label in base.labels[field]:
        if not label.is_direct and label.urn not in named and label.urn not in wanted:
            report.warn(line.number, f'the tag "{clip(label.name)}" stays, as it is {label.origin}')
    return wanted
