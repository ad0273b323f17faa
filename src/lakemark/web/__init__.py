"""The web app: a door whose replies are pages."""

from typing import Any

from litestar import Litestar, Router
from litestar.response import Response

from lakemark.api.door import STATUSES, Door
from lakemark.web import (
    admin,
    assets,
    bulk_edits,
    coverage,
    edit_forms,
    entity,
    history,
    home,
    impact,
    lineage,
    login,
    notifications,
    quality_forms,
    review,
    search,
    sign_on,
    sources,
    vocabulary,
)
from lakemark.web.explanations import explain
from lakemark.web.forms import refuse_forgery
from lakemark.web.pages import HEADERS, error_page

_MODULES = (
    home,
    search,
    bulk_edits,
    entity,
    edit_forms,
    quality_forms,
    lineage,
    impact,
    history,
    vocabulary,
    sources,
    review,
    coverage,
    admin,
    login,
    sign_on,
    notifications,
    assets,
)


class _WebDoor(Door):
    def build(self) -> Litestar:
        app = super().build()
        app.after_exception.append(explain)
        return app

    def refuse(self, call: Any, error: Exception) -> Response[bytes]:
        failure = self.failure(call, error)
        headers = {**HEADERS, **self.headers_for(failure)}
        return Response(error_page(call, failure), status_code=failure.status, media_type="text/html", headers=headers)


WEB = _WebDoor(
    "web",
    ("/ui",),
    [Router("/", route_handlers=[route for module in _MODULES for route in module.ROUTES], guards=[refuse_forgery])],
    str,
    STATUSES,
    open_routes=frozenset(
        {"GET /ui/login", "POST /ui/login", "GET /ui/static/*"}
        | {"GET /ui/sign-on", "GET /ui/sign-on/callback", "GET /ui/sign-off"}
    ),
    session_cookie=login.SESSION_COOKIE,
    has_front_page=True,
)
