"""The tags and owners that a job states for itself and for datasets. Each facet replaces that job's last one."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache, partial
from itertools import groupby

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.statements import Source
from lakemark.catalog.governance import owners, tags
from lakemark.catalog.ingestion.openlineage.clocks import Clock, part_of, stamp
from lakemark.catalog.ingestion.openlineage.datasets import column_speller
from lakemark.catalog.ingestion.openlineage.optional import Part
from lakemark.formats.openlineage_facets import Labels, Owner, Tag
from lakemark.model import urns
from lakemark.model.access import OWNER_KINDS
from lakemark.model.codec import Json
from lakemark.model.columns import COLUMN_ARRAYS, EDITS, SCHEMA
from lakemark.model.errors import Invalid, clip


def label_parts(source: str, time: datetime, urn: str, labels: Labels) -> Iterator[Part]:
    if labels.tags is not None:
        yield Part(f"the tags of {clip(urn)} were left out", partial(_set_tags, source, time, urn, labels.tags))
    if labels.owners is not None:
        yield Part(f"the owners of {clip(urn)} were left out", partial(_set_owners, source, time, urn, labels.owners))


def _set_tags(source: str, time: datetime, urn: str, stated: list[Tag], edit: Editor) -> None:
    if not Clock(edit, urn).advance(part_of("tags", source), stamp(time, stated)):
        return
    metalake, spell = tags.metalake_of(edit, edit.existing(urn)), column_speller(edit.current(urn, SCHEMA))

    @cache
    def tag_urn(name: str) -> str:
        unknown = name if tags.is_urn(name) else tags.urn_of(metalake, name)
        return next((tag.urn for tag in tags.named(edit, metalake, name)), unknown)

    pairs = sorted({(spell(tag.column) if tag.column else "", tag_urn(tag.name)) for tag in stated})
    values = {path: {"tags": [{"tag": tag} for _, tag in own]} for path, own in groupby(pairs, lambda pair: pair[0])}
    speaker = Source(edit, source)
    speaker.say(urn, "globalTags", values.pop("", {}))
    if EDITS in edit.registry.entity_of(urn).aspects:
        columns = [{"fieldPath": path, "globalTags": value} for path, value in values.items()]
        speaker.say(urn, EDITS, {COLUMN_ARRAYS[EDITS]: columns} if columns else {})


def _set_owners(source: str, time: datetime, urn: str, stated: list[Owner], edit: Editor) -> None:
    if Clock(edit, urn).advance(part_of("owners", source), stamp(time, stated)):
        entries = {(entry["owner"], entry["type"]): entry for entry in (_entry(edit, owner) for owner in stated)}
        Source(edit, source).say(urn, owners.OWNERSHIP, {"owners": list(entries.values())} if entries else {})


def _entry(edit: Editor, owner: Owner) -> Json:
    who = owners.urn_for(edit, owner.who, owners.GROUP if owner.is_group else owners.USER)
    if urns.kind_of(who) not in OWNER_KINDS:
        raise Invalid(f"{clip(who)} is neither a user nor a group")
    return {"owner": who, "type": owner.type if owner.type in owners.SYSTEM_ROLES else "TECHNICAL_OWNER"}
