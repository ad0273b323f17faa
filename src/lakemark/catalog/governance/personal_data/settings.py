"""Whether a source is classified after each crawl, and whether its values may be read for that."""

import msgspec
from msgspec import Struct

from lakemark.catalog.assets import systems
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance.personal_data.by_values import check_region
from lakemark.model.access import SYSTEM_KINDS
from lakemark.model.errors import Invalid
from lakemark.model.names import check_name
from lakemark.model.personal_data import SETTINGS
from lakemark.model.records import Node
from lakemark.sources.registry import address_if_any, connector_of

DEFAULT_REGION = "US"


class SourceSettings(Struct, rename="camel", omit_defaults=True):
    on_crawl: bool = False
    sample: bool = False
    # The country of telephone numbers that name none.
    region: str | None = None
    # The name of the tag that the built-in kinds suggest.
    tag: str | None = None


def settings_of(snapshot: Snapshot, system: Node) -> SourceSettings:
    stored = snapshot.load_one(system, SETTINGS).value(SETTINGS) if system.kind in SYSTEM_KINDS else {}
    return msgspec.convert(stored, SourceSettings)


@operation
def configure(edit: Editor, system: Node, /, **changes: bool | str | None) -> SourceSettings:
    """What is None stays as it is, and an empty text goes back to the default."""
    given = {name: None if value == "" else value for name, value in changes.items() if value is not None}
    wanted = msgspec.structs.replace(settings_of(edit, system), **given)
    if wanted.sample and given.keys() & {"sample", "region"}:
        address = address_if_any(systems.properties(edit, system))
        if address is None or not connector_of(address).can_sample:
            raise Invalid(f'"{system.name}" is not a database whose values can be sampled')
    if wanted.sample or wanted.region:
        check_region(wanted.region or DEFAULT_REGION)
    if wanted.tag:
        check_name(wanted.tag)
    edit.ensure(system.urn, SETTINGS, msgspec.to_builtins(wanted) or None)
    return wanted
