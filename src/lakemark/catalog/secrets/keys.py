"""The keys that seal secrets: AES-256-GCM, from the environment or from a file outside the database."""

import base64
import hashlib
import os
import secrets
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from lakemark.model.errors import KeyUnavailable

_KEY_BYTES, _NONCE_BYTES = 32, 12


class Keys:
    """The first key seals, and any of them opens."""

    def __init__(self, text: str, source: str) -> None:
        self.source = source
        try:
            keys = [base64.b64decode(word, validate=True) for word in text.replace(",", " ").split()]
        except ValueError:
            keys = [b""]
        if any(len(key) != _KEY_BYTES for key in keys):
            raise KeyUnavailable(f"{source} must hold keys of {_KEY_BYTES} bytes in base64")
        self.by_id = {hashlib.sha256(key).hexdigest()[:12]: AESGCM(key) for key in keys}

    def seal(self, text: str, context: bytes) -> tuple[str, bytes]:
        """`context` ties the result to its place, so that it cannot be opened as another secret."""
        key_id, cipher = next(iter(self.by_id.items()))
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return key_id, nonce + cipher.encrypt(nonce, text.encode(), context)

    def open(self, key_id: str, sealed: bytes, context: bytes) -> str:
        self.require({key_id})
        try:
            return self.by_id[key_id].decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], context).decode()
        except (InvalidTag, ValueError):
            raise KeyUnavailable("a stored secret was altered in the database; set it again") from None

    def require(self, key_ids: set[str]) -> None:
        if missing := key_ids - self.by_id.keys():
            fault = "holds other keys" if self.by_id else "is missing or empty"
            raise KeyUnavailable(
                f"secrets are sealed with the key {min(missing)}, but {self.source} {fault}. "
                "Put the key back; nothing was changed"
            )


class KeySource:
    """The file is read at each use, so putting a key back needs no restart."""

    def __init__(self, path: Path, from_environment: str | None = None) -> None:
        self._path = path
        self._fixed = Keys(from_environment, "LAKEMARK_SECRET_KEY") if from_environment else None

    def read(self) -> Keys:
        return self._fixed or Keys(self._text(), f"the key file {self._path}")

    def add_key(self) -> Keys:
        """Put a new key first in the file. The old ones stay, for backups that were sealed with them."""
        if self._fixed is None:
            content = base64.b64encode(secrets.token_bytes(_KEY_BYTES)).decode() + "\n" + self._text()
            try:
                _write_durably(self._path, content)
            except OSError as error:
                raise KeyUnavailable(f"cannot write the key file {self._path}: {error.strerror}") from None
        return self.read()

    def _text(self) -> str:
        try:
            return self._path.read_text(errors="replace")
        except FileNotFoundError:
            return ""
        except OSError as error:
            raise KeyUnavailable(f"cannot read the key file {self._path}: {error.strerror}") from None


def _write_durably(path: Path, content: str) -> None:
    """The key must be on disk before anything that it seals."""
    draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
