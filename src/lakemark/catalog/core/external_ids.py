"""External ids: the names by which other tools know a system, a domain or a source."""

from lakemark.catalog.core.editor import Editor
from lakemark.model.errors import AlreadyExists, clip
from lakemark.model.structures import RECORD, space_of


def require_free(edit: Editor, space: str, external_id: str, besides: str | None = None) -> None:
    holder = edit.by_external_ids(space, [external_id]).get(external_id)
    if holder is not None and holder.urn != besides:
        raise AlreadyExists(f'the {space} "{holder.name}" has the external id "{clip(external_id)}"')


def assign(edit: Editor, urn: str, external_id: str) -> None:
    require_free(edit, space_of(edit.registry.entity_of(urn).name), external_id, besides=urn)
    edit.update(urn, RECORD, externalId=external_id)
