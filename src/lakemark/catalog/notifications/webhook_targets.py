"""Where a webhook is sent. No message here quotes more of a URL than its host, as the rest can hold a token."""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from lakemark.catalog.access.allow_list import is_host
from lakemark.model.errors import Invalid

_URL_CHARS = 4_096
_PORTS = {"http": 80, "https": 443}


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


@dataclass(frozen=True)
class Target:
    scheme: str
    host: str
    port: int
    # With the query.
    path: str = field(repr=False)
    user_info: str = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "Target":
        if len(url) > _URL_CHARS or not re.fullmatch(r"[!-~]+", url) or "\\" in url:
            raise Invalid(f"url must be 1 to {_URL_CHARS:,} ASCII characters; percent-encode spaces and the like")
        try:
            parts = urlsplit(url)
            host, port = parts.hostname or "", parts.port
        except ValueError:
            raise Invalid("url has a malformed host or port") from None
        if parts.scheme not in _PORTS:
            raise Invalid("url must start with http:// or https://")
        if port == 0 or "%" in host or not is_host(host):
            raise Invalid("url has a malformed host or port")
        path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        return cls(parts.scheme, host, port or _PORTS[parts.scheme], path, parts.netloc.rpartition("@")[0])

    @property
    def authority(self) -> str:
        return bracketed(self.host) + ("" if self.port == _PORTS[self.scheme] else f":{self.port}")

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"
