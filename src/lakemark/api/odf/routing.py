"""What the routes of both resources share."""

from collections.abc import Callable
from typing import TypeVar

from lakemark.api.call import Call
from lakemark.api.odf.objects import Objects
from lakemark.api.odf.references import Links

T = TypeVar("T")
BASE = "/odf/api/v1"


async def reading(call: Call, work: Callable[[Objects], T]) -> T:
    return await call.catalog.read(call.caller, lambda snapshot: work(Objects(snapshot, Links(call))))
