"""Lakemark's own API. Errors are RFC 9457 problem documents."""

from http import HTTPStatus

from litestar.handlers import HTTPRouteHandler

from lakemark.api.call import Call, Reply, reply
from lakemark.api.door import STATUSES, Door, Failure
from lakemark.api.native import (
    accounts,
    admin,
    bulk_edits,
    classification,
    coverage,
    crawls,
    duplicates,
    history,
    loads,
    notifications,
    origins,
    owners,
    purge,
    quality,
    reads,
    roles,
    secrets,
    tags,
    webhooks,
    writes,
)
from lakemark.api.native.document import document_route
from lakemark.api.native.shapes import PROBLEM_TYPE, Problem
from lakemark.api.shortcuts import Shortcut


def _by_urn(path: str, route: HTTPRouteHandler) -> Shortcut:
    read = route.fn

    async def answer(call: Call, urn: str) -> Reply:
        return reply(await read(call, urn))

    return Shortcut(path + "?urn={urn}", answer)


_ROUTES = [
    *reads.ROUTES,
    *history.ROUTES,
    *writes.ROUTES,
    *tags.ROUTES,
    *quality.ROUTES,
    *coverage.ROUTES,
    *origins.ROUTES,
    *owners.ROUTES,
    *bulk_edits.ROUTES,
    *classification.ROUTES,
    *duplicates.ROUTES,
    *secrets.ROUTES,
    *loads.ROUTES,
    *crawls.ROUTES,
    *webhooks.ROUTES,
    *notifications.ROUTES,
    *purge.ROUTES,
    *accounts.ROUTES,
    *roles.ROUTES,
    *admin.ROUTES,
]
_SHORTCUTS = [_by_urn("/v1/tags", tags.tags), _by_urn("/v1/entity", reads.entity)]


def _problem(failure: Failure) -> Problem:
    return Problem("about:blank", HTTPStatus(failure.status).phrase, failure.status, failure.message)


NATIVE = Door(
    "native", ("/",), [*_ROUTES, document_route(_ROUTES)], _problem, STATUSES, PROBLEM_TYPE, shortcuts=_SHORTCUTS
)
