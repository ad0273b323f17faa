"""Managing webhooks."""

from typing import Annotated

from litestar import delete, get, post
from litestar.params import FromPath, QueryParameter
from msgspec import Meta, Struct, structs

from lakemark.api.call import Call
from lakemark.api.native.shapes import problems
from lakemark.catalog.notifications.webhooks import Selection, WebhookStatus
from lakemark.formats.change_views import ChangeType
from lakemark.model import limits
from lakemark.model.records import iso_time

_FILTER_VALUES = 100
Name = Annotated[str, Meta(pattern=r"^[^\x00]*$", max_length=limits.NAME_CHARS)]
Values = Annotated[list[Annotated[str, Meta(max_length=limits.URN_CHARS)]], Meta(max_length=_FILTER_VALUES)]
_AFTER = "Deliver the changes that follow this revision."
Revision = Annotated[int, Meta(ge=0, le=2**62, description=_AFTER)]
After = Annotated[int, QueryParameter(ge=0, le=2**62, description=_AFTER)]


class WebhookRequest(Struct, forbid_unknown_fields=True):
    url: str
    name: Name = ""
    kinds: Values = []
    aspects: Values = []
    urn_prefixes: Values = []
    types: Annotated[list[ChangeType], Meta(max_length=_FILTER_VALUES)] = []
    after: Revision | None = None


class WebhookLag(Struct):
    changes: int
    seconds: float


class WebhookError(Struct):
    time: str
    message: str


class WebhookView(Struct):
    id: int
    name: str
    target: Annotated[str, Meta(description="The URL's scheme, host and port. The rest is never shown.")]
    kinds: list[str]
    aspects: list[str]
    urn_prefixes: list[str]
    types: list[str]
    actor: str
    created: str
    paused: bool
    position: Annotated[int, Meta(description="The last revision that was delivered or passed over.")]
    lag: WebhookLag
    failures: Annotated[int, Meta(description="Failed attempts at the current batch.")]
    retry_at: str | None
    last_error: WebhookError | None


class CreatedWebhook(WebhookView):
    secret: Annotated[str, Meta(description="Signs the deliveries. It is shown only here.")]


class WebhookList(Struct):
    webhooks: list[WebhookView]


def _view(status: WebhookStatus) -> WebhookView:
    webhook, selection = status.webhook, status.webhook.selection
    return WebhookView(
        id=webhook.id,
        name=webhook.name,
        target=webhook.origin,
        kinds=list(selection.kinds),
        aspects=list(selection.aspects),
        urn_prefixes=list(selection.urn_prefixes),
        types=list(selection.types),
        actor=webhook.actor,
        created=iso_time(webhook.created),
        paused=webhook.paused,
        position=webhook.position,
        lag=WebhookLag(status.lag.changes, status.lag.seconds),
        failures=webhook.failures,
        retry_at=iso_time(webhook.retry_at) if webhook.retry_at and not webhook.paused else None,
        last_error=WebhookError(iso_time(webhook.error_time or 0), webhook.error) if webhook.error else None,
    )


@post("/v1/webhooks", responses=problems(413), body=WebhookRequest)
async def create_webhook(request: Call) -> CreatedWebhook:
    """Have changes posted to a URL: those that match every filter given, from now or from `after`."""
    body = await request.parse(WebhookRequest)
    selection = Selection(tuple(body.kinds), tuple(body.aspects), tuple(body.urn_prefixes), tuple(body.types))
    status, secret = await request.catalog.webhooks.create(request.caller, body.url, body.name, selection, body.after)
    return CreatedWebhook(**structs.asdict(_view(status)), secret=secret)


@get("/v1/webhooks", responses=problems())
async def list_webhooks(request: Call) -> WebhookList:
    """Every webhook, oldest first."""
    return WebhookList([_view(status) for status in await request.catalog.webhooks.every(request.caller)])


@get("/v1/webhooks/{id:int}", responses=problems(404))
async def get_webhook(request: Call, id: FromPath[int]) -> WebhookView:
    """A webhook, with how far it has come and its last error."""
    return _view(await request.catalog.webhooks.get(request.caller, id))


@delete("/v1/webhooks/{id:int}", responses=problems(404))
async def delete_webhook(request: Call, id: FromPath[int]) -> None:
    """Delete a webhook and its secret."""
    await request.catalog.webhooks.delete(request.caller, id)


@post("/v1/webhooks/{id:int}/replay", status_code=200, responses=problems(404))
async def replay_webhook(request: Call, id: FromPath[int], after: After) -> WebhookView:
    """Continue from another revision: an earlier one to get changes again, a later one to skip some."""
    return _view(await request.catalog.webhooks.replay(request.caller, id, after))


@post("/v1/webhooks/{id:int}/pause", status_code=200, responses=problems(404))
async def pause_webhook(request: Call, id: FromPath[int]) -> WebhookView:
    """Start no more deliveries. The webhook keeps its position."""
    return _view(await request.catalog.webhooks.set_paused(request.caller, id, True))


@post("/v1/webhooks/{id:int}/resume", status_code=200, responses=problems(404))
async def resume_webhook(request: Call, id: FromPath[int]) -> WebhookView:
    """Deliver again, without waiting for a retry that is pending."""
    return _view(await request.catalog.webhooks.set_paused(request.caller, id, False))


ROUTES = [create_webhook, list_webhooks, get_webhook, delete_webhook, replay_webhook, pause_webhook, resume_webhook]
