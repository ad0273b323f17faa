"""A system's secret properties. Aspects hold only masks, so no secret can reach the log or the index."""

from collections.abc import Mapping

from msgspec import Struct

from lakemark.catalog.access.authorizer import require_admin
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.secrets.keys import Keys, KeySource
from lakemark.model import codec
from lakemark.model.access import Right
from lakemark.model.minting import SETTINGS
from lakemark.model.records import Caller, Node, now_millis
from lakemark.model.secret_masks import masked
from lakemark.store import nodes, secrets
from lakemark.store.database import Connection
from lakemark.store.secrets import Reveal, Sealed
from lakemark.store.store import Store

__all__ = ["Reveal", "Rotation", "Secrets"]


class Rotation(Struct):
    key: str
    secrets: int


def _seal(keys: Keys, node: int, name: str, value: str) -> Sealed:
    return Sealed(node, name, *keys.seal(value, codec.encode([node, name])))


def _open(keys: Keys, sealed: Sealed) -> str:
    return keys.open(sealed.key_id, sealed.content, codec.encode([sealed.node, sealed.name]))


class Secrets:
    def __init__(self, store: Store, source: KeySource) -> None:
        self._store = store
        self._source = source

    def store(self, edit: Editor, system: str, changed: Mapping[str, str | None]) -> None:
        """Seal those of the changed properties that are secret, and drop the secrets of the others."""
        secret = {name: value for name, value in changed.items() if value and masked(name, value) != value}
        if secret:
            # A new password has the same mask as the old one, and yet its change belongs in the log.
            edit.update(system, SETTINGS, secretsVersion=edit.current(system, SETTINGS).get("secretsVersion", 0) + 1)
        edit.flush()
        node = nodes.by_urns(unfiltered(edit), [system])[system].id
        secrets.delete(unfiltered(edit), node, changed)
        if secret:
            self.seal(unfiltered(edit), node, secret)

    def seal(self, db: Connection, node: int, values: Mapping[str, str]) -> None:
        keys = self._source.read()
        # With a wrong or missing key, sealing more would leave no one key that opens everything.
        keys.require(secrets.key_ids(db))
        keys = keys if keys.by_id else self._source.add_key()
        secrets.put(db, [_seal(keys, node, name, value) for name, value in values.items()])

    def unseal(self, db: Connection, node: int) -> dict[str, str]:
        """For Lakemark's own use: what a caller is shown goes through `opened`."""
        # The keys are read second, so that they include the one from a rotation that has just ended.
        stored, keys = secrets.of_node(db, node), self._source.read()
        return {sealed.name: _open(keys, sealed) for sealed in stored}

    def opened(self, snapshot: Snapshot, system: Node, properties: Mapping[str, str]) -> dict[str, str]:
        """The secrets that the properties' masks stand for. Pass them to `note_reveal` before showing them.

        A caller that may not see them gets none, and so is left with the masks.
        """
        if not snapshot.authorizer.rights(system) & Right.REVEAL:
            return {}
        stored = [sealed for sealed in secrets.of_node(unfiltered(snapshot), system.id) if sealed.name in properties]
        keys = self._source.read() if stored else Keys("", "")
        values = {sealed.name: _open(keys, sealed) for sealed in stored}
        # Another door may have replaced a property since.
        return {name: value for name, value in values.items() if masked(name, value) == properties[name]}

    async def note_reveal(self, caller: Caller, system: Node, names: list[str]) -> None:
        if names:
            await self._store.transact(
                lambda db: secrets.note_reveal(db, now_millis(), caller.urn, system.urn, names, caller.token)
            )

    async def reveals(self, caller: Caller, after: int, limit: int) -> list[Reveal]:
        require_admin(caller, "read the audit trail")
        return await self._store.read(lambda db: secrets.reveals_after(db, after, limit))

    async def rotate(self, caller: Caller) -> Rotation:
        """Seal every secret again: with a new key in the file, or with the environment's first key."""
        require_admin(caller, "rotate the key")

        def work(db: Connection) -> Rotation:
            keys = self._source.read()
            values = [(sealed, _open(keys, sealed)) for sealed in secrets.every(db)]
            keys = self._source.add_key()
            secrets.put(db, [_seal(keys, sealed.node, sealed.name, value) for sealed, value in values])
            return Rotation(next(iter(keys.by_id)), len(values))

        return await self._store.transact(work)
