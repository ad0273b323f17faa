"""Views, each with its SQL in one or more dialects."""

from collections.abc import Sequence

import msgspec

from lakemark.api.gravitino.columns import ColumnRequest, column_document
from lakemark.api.gravitino.kinds import Asset, CreateRequest
from lakemark.api.gravitino.lifecycle import Lifecycle
from lakemark.api.gravitino.scopes import Scope
from lakemark.api.gravitino.updates import PROPERTIES, Draft, Rename, Update
from lakemark.catalog.assets import views
from lakemark.catalog.assets.lifecycle import Alteration
from lakemark.catalog.assets.views import Query, Representation, View
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid
from lakemark.model.records import Node, Stored


class ViewRequest(CreateRequest, forbid_unknown_fields=False):
    representations: Sequence[Representation] = ()
    columns: Sequence[ColumnRequest] = ()
    default_catalog: str | None = None
    default_schema: str | None = None


class ReplaceView(Update):
    representations: Sequence[Representation] = ()
    columns: Sequence[ColumnRequest] = ()
    default_catalog: str | None = None
    default_schema: str | None = None
    comment: str | None = None

    def apply(self, draft: Draft[View]) -> None:
        draft.own, draft.comment = _view(self), self.comment


def _view(given: ViewRequest | ReplaceView) -> View:
    if not given.representations:
        raise Invalid("a view needs at least one representation")
    first, *others = given.representations
    query = Query(first.dialect, first.sql, others, given.default_catalog, given.default_schema)
    return View([one.column() for one in given.columns], query)


class Views(Asset[ViewRequest]):
    word, plural, catalog_type, telling_aspect = "view", "views", "relational", views.LOGIC
    request, aspects, updates = ViewRequest, views.ASPECTS, (Rename, *PROPERTIES, ReplaceView)

    def is_one(self, stored: Stored, ingested: bool) -> bool:
        return views.has_sql(stored)

    def own_part(self, scope: Scope, stored: Stored) -> View:
        return views.view_of(scope.snapshot, scope.place, stored)

    def details(self, scope: Scope, stored: Stored) -> Json:
        view = self.own_part(scope, stored)
        first = {"type": "sql", "dialect": view.query.dialect, "sql": view.query.sql}
        return {
            "defaultCatalog": view.query.default_catalog,
            "defaultSchema": view.query.default_schema,
            "representations": [first, *msgspec.to_builtins(view.query.others)],
            "columns": [column_document(column) for column in view.columns],
        }

    def create(self, scope: Scope, request: ViewRequest) -> None:
        views.create(scope.transaction, scope.place, request.new_object(), _view(request))

    def alter(self, scope: Scope, node: Node, wanted: Alteration, own: View) -> None:
        views.alter(scope.transaction, scope.place, node, wanted, own)


VIEWS = Lifecycle(Views())
ROUTES = VIEWS.routes()
