"""Key reads that go round Litestar, whose routing and parameters cost more than such a read."""

import re
from binascii import a2b_qp as decode_quoted_printable
from collections.abc import Awaitable, Callable

from lakemark.api.call import Call, Reply

# Nothing that a path and a query would decode differently, and no broken escape.
_PLAIN = r"(?:[A-Za-z0-9_.~:(),-]|%[0-9A-F]{2})++"


class Shortcut:
    """Answers a GET that is spelt exactly as the template is. Any other spelling goes to the door's route.

    `answer` is given the call, and the decoded value of each `{name}` in the template.
    """

    def __init__(self, template: str, answer: Callable[..., Awaitable[Reply]]) -> None:
        pattern = re.sub(r"\\\{(\w+)(?::str)?\\\}", lambda name: f"(?P<{name[1]}>{_PLAIN})", re.escape(template))
        self.match = re.compile(pattern).fullmatch
        self._answer = answer

    def __call__(self, call: Call, match: re.Match[str]) -> Awaitable[Reply]:
        call.scope["path_params"] = match.groupdict()
        return self._answer(call, *map(_percent_decoded, match.groups()))


def _percent_decoded(text: str) -> str:
    """What `urllib.parse.unquote` gives for text that matches `_PLAIN`, in a fraction of its time.

    `unquote` loops in Python over every escape, and a URN has many. Quoted-printable spells `%3A` as `=3A`, and its
    decoder is in C. `_PLAIN` admits no "=" and no white space, which are all that it would read differently.
    """
    if "%" not in text:
        return text
    quoted_printable = text.replace("%", "=")
    return decode_quoted_printable(quoted_printable).decode(errors="replace")
