"""Reading what a page has posted, and refusing what another site has."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any
from urllib.parse import parse_qsl

from lakemark.api.call import Call
from lakemark.model import codec
from lakemark.model.errors import Forbidden, Invalid, NotFound, clip

# A list can have a box to tick for each of its rows.
_FIELDS = 1100


def _is_from_here(call: Any) -> bool:
    """A page cannot set either header, and a browser sends at least one of them with every POST."""
    if site := call.headers.get("sec-fetch-site"):
        return bool(site == "same-origin")
    return bool(call.headers.get("origin", "").partition("://")[2] == call.headers.get("host"))


async def refuse_forgery(call: Any, _: Any) -> None:
    if call.scope["method"] == "POST" and not _is_from_here(call):
        raise Forbidden("this form was not sent from one of Lakemark's own pages")


def no_form(action: str) -> NotFound:
    return NotFound(f'there is no form "{clip(action)}"')


class Form:
    def __init__(self, fields: Mapping[str, Any] | Sequence[tuple[str, str]]) -> None:
        pairs = fields.items() if isinstance(fields, Mapping) else fields
        self._pairs = [(name, value) for name, value in pairs if isinstance(value, str)]
        self._fields = dict(self._pairs)
        if any("\x00" in value for _, value in self._pairs):
            raise Invalid("a field of the form holds a NUL character")

    @classmethod
    async def of(cls, call: Call) -> "Form":
        try:
            return cls(parse_qsl((await call.body()).decode(), keep_blank_values=True, max_num_fields=_FIELDS))
        except ValueError:
            raise Invalid("the form cannot be read") from None

    def raw(self, name: str) -> str:
        return self._fields.get(name, "")

    def all(self, name: str) -> list[str]:
        """The values of the boxes of one name that were ticked."""
        return [value for own, value in self._pairs if own == name]

    def without(self, name: str) -> list[tuple[str, str]]:
        return [pair for pair in self._pairs if pair[0] != name]

    def text(self, name: str) -> str:
        return self.raw(name).replace("\r\n", "\n").strip()

    def required(self, name: str) -> str:
        if not (value := self.text(name)):
            raise Invalid(f"the field {name} is empty")
        return value

    def flag(self, name: str) -> bool:
        return bool(self.raw(name))

    def number(self, name: str) -> int:
        return codec.integer(self.required(name), name, 0, 2**62)

    def names(self, name: str, whole: Collection[str] = ()) -> list[str]:
        """With commas between. Those in `whole` may have commas of their own, as the names of LDAP's groups do."""
        spared = "".join(f"{re.escape(one)}|" for one in sorted(whole, key=len, reverse=True) if "," in one)
        found = re.findall(rf"\s*({spared}[^,]*)(?:,|$)", self.text(name))
        return [part.strip() for part in found if part.strip()]

    def back(self, otherwise: str = "/") -> str:
        """The page to go on to, which is always one of ours."""
        path = self.raw("next")
        return path if path.startswith("/ui/") and path.isascii() and path.isprintable() else otherwise
