"""Following cursors, and the change log."""

from collections.abc import Callable, Iterator
from typing import Any

from lakemark.model import limits
from lakemark.model.codec import Json

PAGE = 1000
Get = Callable[..., Any]


def pages(get: Get, path: str, params: Json) -> Iterator[Json]:
    """`params` is read again for each page, so the caller can change the limit on the way."""
    while True:
        yield (page := get(path, **params))
        if not page.get("cursor"):
            return
        # The later pages of a diff must compare the same two revisions.
        params.update({name: page[name] for name in ("cursor", "from", "to") if name in page})


def collected(get: Get, path: str, field: str, most: int, size: int = PAGE, /, **params: Any) -> Json:
    """The first page, with up to `most` items in `field`, or for 0 with all, and the cursor for the rest."""
    params["limit"] = min(most or size, size)
    result: Json = {}
    for page in pages(get, path, params):
        result = result or {**page, field: []}
        result[field] += page[field]
        result["cursor"] = page["cursor"]
        if most and (left := most - len(result[field])) <= 0:
            break
        params["limit"] = min(left, size) if most else size
    result[field] = result[field][: most or None]
    return result


def changes(get: Get, after: int, last: int | None, wait: float = limits.POLL_SECONDS) -> Iterator[Json]:
    """Up to the revision `last`, or with None for ever."""
    while last is None or after < last:
        size = PAGE if last is None else min(last - after, PAGE)
        page = get("/v1/changes", after=after, limit=size, wait=wait if last is None else 0)
        yield from page["changes"]
        after = page["until"]
