"""S3, through botocore. It uses only the key that it is given, and none of this machine's settings."""

import io
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO, Any

from botocore import UNSIGNED
from botocore.awsrequest import AWSResponse
from botocore.config import Config
from botocore.session import Session
from urllib3 import Retry
from urllib3.exceptions import HTTPError
from urllib3.util import parse_url

from lakemark.model.addresses import Address, ConnectionFailed
from lakemark.sources.files.storage import File
from lakemark.sources.http import pool_for, require_own
from lakemark.sources.urls import origin

# For each, botocore's name in a file and in the environment, its default, and how to convert it.
_NO_SETTINGS = {
    "profile": (None, None, None, None),
    "config_file": (None, None, os.devnull, None),
    "credentials_file": (None, None, os.devnull, None),
    "csm_enabled": (None, None, False, None),
}
_RETRY = Retry(total=2, redirect=False, respect_retry_after_header=False)
_BLOCK_BYTES = 64 * 1024


class S3Storage:
    def __init__(self, address: Address) -> None:
        self._address, self._pool = address, pool_for(address)
        # With a key, or unsigned, and with this mode, botocore never asks an instance's metadata service.
        config = Config(
            signature_version="s3v4" if address.user else UNSIGNED,
            defaults_mode="legacy",
            s3={"addressing_style": "path"},
            retries={"mode": "standard", "total_max_attempts": 3},
        )
        self._client = Session(session_vars=_NO_SETTINGS).create_client(
            "s3",
            region_name=address.option("region"),
            endpoint_url=origin(address),
            aws_access_key_id=address.user,
            aws_secret_access_key=address.password,
            aws_session_token=address.option("session_token") or None,
            config=config,
        )
        self._client.meta.events.register("before-send.s3", self._send)

    def _send(self, request: Any, **_: object) -> Any:
        require_own(request.url, self._address)
        reply = self._pool.urlopen(
            request.method,
            parse_url(request.url).request_uri,
            headers=dict(request.headers),
            retries=_RETRY,
            redirect=False,
            preload_content=False,
            decode_content=False,
        )
        return AWSResponse(request.url, reply.status, reply.headers, reply)

    def check(self, folder: str) -> None:
        with _connected():
            self._client.list_objects_v2(**_listing(folder), MaxKeys=1)

    def walk(self, folder: str) -> Iterator[File]:
        bucket = folder.partition("/")[0]
        with _connected():
            for page in self._client.get_paginator("list_objects_v2").paginate(**_listing(folder)):
                for one in page.get("Contents", ()):
                    if not one["Key"].endswith("/"):
                        yield File(f"{bucket}/{one['Key']}", one["Size"], int(one["LastModified"].timestamp() * 1000))

    def open(self, path: str, size: int | None = None) -> IO[bytes]:
        bucket, _, key = path.partition("/")
        with _connected():
            size = self._client.head_object(Bucket=bucket, Key=key)["ContentLength"] if size is None else size
        return io.BufferedReader(_Object(self._client, bucket, key, size), _BLOCK_BYTES)


class _Object(io.RawIOBase):
    """Fetches only the ranges that are read."""

    def __init__(self, client: Any, bucket: str, key: str, size: int) -> None:
        self._client, self._name, self._size, self._at = client, {"Bucket": bucket, "Key": key}, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        data = self._fetch(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._fetch(self._size)

    def _fetch(self, count: int) -> bytes:
        if (count := min(count, self._size - self._at)) <= 0:
            return b""
        span = f"bytes={self._at}-{self._at + count - 1}"
        with _connected(), closing(self._client.get_object(**self._name, Range=span)["Body"]) as body:
            data: bytes = body.read(count)
        self._at += len(data)
        return data


def _listing(folder: str) -> dict[str, str]:
    bucket, _, prefix = folder.partition("/")
    return {"Bucket": bucket, "Prefix": f"{prefix}/" if prefix else ""}


@contextmanager
def _connected() -> Iterator[None]:
    """A server that cannot be reached ends the crawl. One that refuses an object does not."""
    try:
        yield
    except HTTPError as error:
        raise ConnectionFailed(str(getattr(error, "reason", None) or error)) from None
