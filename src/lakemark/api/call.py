"""A request as routes see it, and the reply that they give."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote

from litestar import Request
from msgspec import Meta

from lakemark.catalog.catalog import Catalog
from lakemark.model import codec, limits
from lakemark.model.errors import Invalid, clip
from lakemark.model.records import Caller

T = TypeVar("T")
# For request bodies: what both databases can take as a parameter.
Text = Annotated[str, Meta(pattern=r"^[^\x00]*$", max_length=limits.COLUMN_URN_CHARS)]
Long = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Start = Annotated[int, Meta(ge=0, le=2**31)]
Count = Annotated[int, Meta(ge=0, le=limits.PAGE_SIZE)]


class Call(Request[Caller, None, Any]):
    """The gateway supplies the catalog and the caller: Litestar's injection costs more than a key read."""

    @property
    def catalog(self) -> Catalog:
        catalog: Catalog = self.scope["state"]["catalog"]
        return catalog

    @property
    def caller(self) -> Caller:
        caller: Caller = self.scope["user"]
        return caller

    @property
    def address(self) -> str:
        """Where the request came from, for throttling logins."""
        return self.scope["client"][0] if self.scope["client"] else ""

    @property
    def is_ingestion(self) -> bool:
        return self.headers.get("x-datahub-client-mode", "").upper() == "INGESTION"

    async def parse(self, shape: type[T]) -> T:
        """The JSON body. An empty one is read as `{}`."""
        return codec.parse(await self.body() or b"{}", shape)

    async def multipart(self) -> Mapping[str, Any]:
        """A form with files."""
        try:
            form = await self.form()
            # Some character sets can spell half of a surrogate pair.
            codec.encode([value for value in form.values() if isinstance(value, str)])
        except (UnicodeError, LookupError):
            raise Invalid("a field of the form is not valid text; send it in UTF-8") from None
        return form

    def segment(self, name: str) -> str:
        """A path parameter. Routing is done on the raw path, so this is its one decoding."""
        return unquote(self.path_params[name])

    def text(self, name: str) -> str | None:
        value: str | None = self.query_params.get(name)
        return value or None

    def required(self, name: str) -> str:
        if (value := self.text(name)) is None:
            raise Invalid(f"the query parameter {name} is missing")
        return value

    def texts(self, name: str) -> list[str]:
        """Names that are repeated, or joined by commas."""
        return [part for value in self.query_params.getall(name, []) for part in value.split(",") if part]

    def number(self, name: str, default: int, low: int = 0, high: int = 2**31) -> int:
        return default if (text := self.text(name)) is None else codec.integer(text, name, low, high)

    def flag(self, name: str, default: bool = False) -> bool:
        text = (self.text(name) or str(default)).lower()
        if text not in ("true", "false"):
            raise Invalid(f'{name} must be true or false, not "{clip(text)}"')
        return text == "true"


class Reply:
    """A finished response. It is an ASGI application, so Litestar has nothing to add to it."""

    def __init__(
        self,
        body: bytes = b"",
        status: int = 200,
        media_type: bytes = b"application/json",
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._body, self._status = body, status
        self._headers = [(b"content-type", media_type), (b"content-length", b"%d" % len(body))]
        if headers:
            self._headers += [(name.lower().encode(), value.encode()) for name, value in headers.items()]

    def set_cookie(self, cookie: str) -> "Reply":
        self._headers.append((b"set-cookie", cookie.encode()))
        return self

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        await send({"type": "http.response.start", "status": self._status, "headers": self._headers})
        await send({"type": "http.response.body", "body": self._body})


def reply(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Reply:
    return Reply(codec.encode(content), status, headers=headers)
