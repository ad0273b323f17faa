"""The resource `annotations`: they can be added and read, never changed."""

import re
from collections.abc import Sequence

from litestar import get, post

from lakemark.api.call import Call, Reply, reply
from lakemark.api.odf import classes
from lakemark.api.odf.annotation_forms import read_annotation
from lakemark.api.odf.objects import Object, Objects
from lakemark.api.odf.references import REPOSITORY, Links, in_path
from lakemark.api.odf.routing import BASE, reading
from lakemark.api.odf.searching import batches, gather
from lakemark.catalog.governance.annotations import ANNOTATION, RUN_FIELD, TARGET_FIELD, annotate, annotating
from lakemark.model.codec import Json
from lakemark.model.queries import Condition, Criterion, Filter, Search

_ANNOTATIONS = BASE + "/annotations"
_RUN_TIME = re.compile(r"_([0-9]{1,19})\Z")


@post(_ANNOTATIONS)
async def create(request: Call) -> Reply:
    annotation = read_annotation(await request.parse(Json))
    node = await request.catalog.write(
        request.caller, lambda transaction: annotate(transaction, annotation, REPOSITORY)
    )
    return reply(Links(request).to(node), 201)


@get(_ANNOTATIONS)
async def listing(request: Call) -> Reply:
    asset, run = request.text("assetReference"), request.text("analysisRequestId")
    ids = await (_about(request, asset) if asset else _indexed(request, _of_run(run) if run else ()))

    def pick(batch: list[Object]) -> list[Json]:
        # An annotation that names no run belongs to every run.
        return [one.attributes for one in batch if run is None or one.attributes["analysisRun"] in (None, run)]

    return reply({"annotations": await reading(request, lambda objects: gather(objects, ids, pick))})


@get(_ANNOTATIONS + "/objects/{id:str}")
async def by_id(request: Call) -> Reply:
    found = await reading(request, lambda objects: objects.find(request.segment("id")))
    return reply(found.attributes if found and found.class_ in classes.ANNOTATIONS else None)


@get(_ANNOTATIONS + "/newestAnnotations/{rest:path}")
async def newest(request: Call) -> Reply:
    ids = await _about(request, in_path(request, "newestAnnotations")[0].id)
    return reply(await reading(request, lambda objects: _newest_of_each_type(objects, ids)))


def _newest_of_each_type(objects: Objects, ids: Sequence[int]) -> list[Json]:
    """The last stored wins, unless the runs' names end in a time: an old run can finish late."""
    best: dict[tuple[str, bool], tuple[int, Object]] = {}
    for batch in batches(objects, ids):
        for one in batch:
            match = _RUN_TIME.search(one.attributes["analysisRun"] or "")
            key, time = (one.attributes["annotationType"], bool(match)), int(match[1]) if match else 0
            if key not in best or time >= best[key][0]:
                best[key] = time, one
    in_storage_order = sorted((one for _, one in best.values()), key=lambda one: one.node.id)
    return list({one.attributes["annotationType"]: one.attributes for one in in_storage_order}.values())


async def _about(call: Call, asset: str) -> Sequence[int]:
    """Those with an edge to the entity, and those that name the id without leading to any entity."""

    def linked(objects: Objects) -> list[int]:
        node = objects.snapshot.by_ids_or_urns([asset]).get(asset)
        return annotating(objects.snapshot, node) if node else []

    return list({*await reading(call, linked), *await _indexed(call, ((Criterion(TARGET_FIELD, (asset,)),),))})


def _of_run(run: str) -> Filter:
    return (Criterion(RUN_FIELD, (run,)),), (Criterion(RUN_FIELD, condition=Condition.EXISTS, negated=True),)


async def _indexed(call: Call, filter_: Filter) -> Sequence[int]:
    return await call.catalog.search.all_ids(call.caller, Search(kinds=(ANNOTATION,), filter=filter_))


ROUTES = [create, listing, by_id, newest]
