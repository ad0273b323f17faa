"""OpenLineage's HTTP transport, at its own path, at Gravitino's and at DataHub's."""

import asyncio
import gzip
import io
import zlib

from litestar import post
from msgspec import Raw

from lakemark.api.call import Call, Reply
from lakemark.api.door import STATUSES, Door
from lakemark.catalog.ingestion.openlineage import events
from lakemark.formats.openlineage import read_event, split_batch
from lakemark.model import codec, limits
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, LakemarkError, Overloaded, TooLarge, Unavailable, clip

_PATHS = ("/api/v1/lineage", "/api/lineage", "/openapi/openlineage/api/v1/lineage")


@post(list(_PATHS))
async def _receive(request: Call) -> Reply:
    await _record(request, await _body(request))
    return Reply(status=201)


@post([f"{path}/batch" for path in _PATHS])
async def _receive_batch(request: Call) -> Reply:
    """Each event is stored or refused by itself, in order."""
    sent, failed = await asyncio.to_thread(split_batch, await _body(request)), list[Json]()
    for index, event in enumerate(sent):
        try:
            await _record(request, event)
        except (Overloaded, Unavailable) as error:
            # The rest would only wait for the same answer.
            failed += [{"index": at, "reason": str(error), "retriable": True} for at in range(index, len(sent))]
            break
        except LakemarkError as error:
            failed.append({"index": index, "reason": str(error), "retriable": False})
    retriable = sum(one["retriable"] for one in failed)
    counts = {"received": len(sent), "successful": len(sent) - len(failed), "failed": len(failed)}
    summary = counts | {"retriable": retriable, "non_retriable": len(failed) - retriable}
    status = "partial_success" if failed else "success"
    return Reply(codec.encode({"status": status, "summary": summary, "failed_events": failed}))


async def _record(request: Call, sent: bytes | Raw) -> None:
    await events.receive(request.catalog, request.caller, await asyncio.to_thread(read_event, sent))


async def _body(request: Call) -> bytes:
    encoding = request.headers.get("content-encoding", "identity").lower()
    return await asyncio.to_thread(_decoded, await request.body(), encoding)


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


OPENLINEAGE = Door(
    "openlineage", _PATHS, [_receive, _receive_batch], lambda failure: {"error": failure.message}, STATUSES
)
