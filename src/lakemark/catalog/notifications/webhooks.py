"""Managing webhooks: subscriptions to the change log, which `jobs/webhooks.py` delivers."""

from collections.abc import Callable, Sequence

from msgspec import Struct, structs

from lakemark.catalog.access.allow_list import AllowList
from lakemark.catalog.access.authorizer import require_admin
from lakemark.catalog.core.moments import Moment, place_in_log
from lakemark.catalog.notifications.webhook_targets import Target
from lakemark.catalog.search.index_state import Lag
from lakemark.catalog.secrets.keys import KeySource
from lakemark.catalog.secrets.vault import Secrets
from lakemark.formats.webhook_payloads import new_secret
from lakemark.model.errors import Invalid, NotFound, TooLarge, clip
from lakemark.model.records import Caller
from lakemark.model.tag_changes import TAG_PROPAGATION
from lakemark.store import log, secrets, webhooks
from lakemark.store.database import Connection
from lakemark.store.store import Store
from lakemark.store.webhooks import Selection, Webhook

__all__ = ["Selection", "WebhookStatus", "Webhooks"]

MOST_WEBHOOKS = 100


class WebhookStatus(Struct):
    webhook: Webhook
    lag: Lag


def _node(id_: int) -> int:
    """Where a webhook's secrets are kept: under a node id that no entity has, so key rotation finds them too."""
    return -id_


def _status(db: Connection, id_: int) -> WebhookStatus:
    webhook = webhooks.by_id(db, id_) if 0 < id_ < 2**63 else None
    if webhook is None:
        raise NotFound(f"there is no webhook {clip(str(id_))}")
    return WebhookStatus(webhook, Lag.at(db, webhook.position))


def _position(db: Connection, after: int | None) -> int:
    return log.head(db) if after is None else place_in_log(db, Moment(after))


class Webhooks:
    def __init__(self, store: Store, keys: KeySource, allowed: Sequence[str]) -> None:
        self.guard = AllowList("--webhook-allow", allowed, allows_public=True)
        self._store = store
        self._secrets = Secrets(store, keys)

    async def create(
        self, caller: Caller, url: str, name: str, selection: Selection, after: int | None
    ) -> tuple[WebhookStatus, str]:
        """Also gives the signing secret, which nothing shows again. With no `after`, it starts from now."""
        require_admin(caller, "manage webhooks")
        target, selection, secret = Target.parse(url), self._checked(selection), new_secret()
        await self.guard.addresses(target.host)

        def work(db: Connection) -> WebhookStatus:
            if len(webhooks.every(db)) >= MOST_WEBHOOKS:
                raise TooLarge(f"a catalog can have {MOST_WEBHOOKS} webhooks; delete one first")
            id_ = webhooks.create(db, name, target.origin, selection, caller.urn, _position(db, after))
            self._secrets.seal(db, _node(id_), {"url": url, "secret": secret})
            return _status(db, id_)

        return await self._store.transact(work), secret

    async def every(self, caller: Caller) -> list[WebhookStatus]:
        require_admin(caller, "manage webhooks")
        return await self._store.read(lambda db: [WebhookStatus(w, Lag.at(db, w.position)) for w in webhooks.every(db)])

    async def get(self, caller: Caller, id_: int) -> WebhookStatus:
        require_admin(caller, "manage webhooks")
        return await self._store.read(lambda db: _status(db, id_))

    async def delete(self, caller: Caller, id_: int) -> None:
        """Needs no key, so it is also the way out when one is lost."""
        require_admin(caller, "manage webhooks")

        def work(db: Connection) -> None:
            _status(db, id_)
            webhooks.delete(db, id_)
            secrets.delete_of(db, [_node(id_)])

        await self._store.transact(work)

    async def replay(self, caller: Caller, id_: int, after: int) -> WebhookStatus:
        """Continue from the change after a revision, be it behind the position or ahead."""
        return await self._change(caller, id_, lambda db: webhooks.replay(db, id_, _position(db, after)))

    async def set_paused(self, caller: Caller, id_: int, paused: bool) -> WebhookStatus:
        """Resuming also cuts short the wait for a retry."""
        return await self._change(caller, id_, lambda db: webhooks.set_paused(db, id_, paused))

    def destination(self, db: Connection, id_: int) -> tuple[Target, str]:
        """The target and the signing secret, for the delivering job. No door may show them."""
        values = self._secrets.unseal(db, _node(id_))
        if not values:
            raise NotFound(f"there is no webhook {id_}")
        return Target.parse(values["url"]), values["secret"]

    async def _change(self, caller: Caller, id_: int, change: Callable[[Connection], None]) -> WebhookStatus:
        require_admin(caller, "manage webhooks")

        def work(db: Connection) -> WebhookStatus:
            _status(db, id_)
            change(db)
            return _status(db, id_)

        return await self._store.transact(work)

    def _checked(self, selection: Selection) -> Selection:
        """A misspelt filter would select nothing, and nobody would be told."""
        registry = self._store.registry
        for aspect in selection.aspects:
            if aspect not in registry.aspects and aspect != TAG_PROPAGATION:
                raise Invalid(f'aspects: there is no aspect "{clip(aspect)}"')
        for prefix in selection.urn_prefixes:
            if not prefix.startswith("urn:"):
                raise Invalid(f'urn_prefixes: "{clip(prefix)}" does not start with "urn:"')
        return structs.replace(selection, kinds=tuple(registry.entity(kind).name for kind in selection.kinds))
