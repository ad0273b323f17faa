"""The parts of an event that are left out, with a warning, if they are refused."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model.errors import Conflict, Forbidden, Invalid, LakemarkError


class Part(NamedTuple):
    # The start of the warning.
    without: str
    change: Callable[[Editor], object]


def attempt(edit: Editor, *changes: Callable[[Editor], object], as_creator: bool = True) -> LakemarkError | None:
    """All of the changes or none. Gives the reason for none."""
    edit.flush()
    inner = Editor(edit)
    if not as_creator:
        inner.authorizer = edit.authorizer.without_created()
    try:
        with unfiltered(edit).savepoint():
            for change in changes:
                change(inner)
            inner.flush()
    except (Conflict, Forbidden, Invalid) as error:
        return error
    return None


def store_parts(edit: Editor, parts: Sequence[Part], as_creator: bool = True) -> list[Part]:
    """Gives those that were refused."""
    if not parts or (error := attempt(edit, *(part.change for part in parts), as_creator=as_creator)) is None:
        return []
    if len(parts) > 1:
        return [refused for part in parts for refused in store_parts(edit, [part], as_creator)]
    edit.warnings.append(f"{parts[0].without}: {error}")
    return [parts[0]]
