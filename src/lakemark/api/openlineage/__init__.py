"""OpenLineage's HTTP transport, at its own path and at Gravitino's."""

import asyncio
import gzip
import io
import zlib

from litestar import post

from lakemark.api.call import Call, Reply
from lakemark.api.door import STATUSES, Door
from lakemark.catalog.ingestion.openlineage import events
from lakemark.formats.openlineage import read_event
from lakemark.model import limits
from lakemark.model.errors import Invalid, TooLarge, clip

_PATHS = ("/api/v1/lineage", "/api/lineage")


@post(list(_PATHS))
async def _receive(request: Call) -> Reply:
    body, encoding = await request.body(), request.headers.get("content-encoding", "identity").lower()
    event = await asyncio.to_thread(lambda: read_event(_decoded(body, encoding)))
    await request.catalog.write(request.caller, lambda transaction: events.record(transaction, event))
    return Reply(status=201)


def _decoded(body: bytes, encoding: str) -> bytes:
    if encoding == "identity":
        return body
    if encoding != "gzip":
        raise Invalid(f'the Content-Encoding "{clip(encoding)}" is not supported; use gzip or none')
    try:
        plain = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limits.BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise Invalid("the request body is not valid gzip") from None
    if len(plain) > limits.BODY_BYTES:
        raise TooLarge(f"the request body unpacks to more than the limit of {limits.BODY_BYTES:,} bytes")
    return plain


OPENLINEAGE = Door("openlineage", _PATHS, [_receive], lambda failure: {"error": failure.message}, STATUSES)
