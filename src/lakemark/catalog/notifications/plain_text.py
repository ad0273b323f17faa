"""A message as mail or chat carries it. Names and errors are other people's text, and must stay text there."""

import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import quote

from lakemark.catalog.notifications.messages import Message

# Chat services have no common way to escape, and some read mentions and markup in plain text. So what could begin
# either is replaced by its full-width form. An underscore inside a word begins nothing.
_MARKUP = re.compile(r"[@<>\[\]*`~|#&\\$]|:(?=\S)|(?<![^\W_])_|_(?![^\W_])")
_FULL_WIDTH = 0xFEE0


class Text(NamedTuple):
    title: str
    body: str


def as_mail(message: Message, link: str) -> Text:
    title, body = _written(message, link, _one_line)
    way_out = f"{link}/ui/inbox" if link else "Lakemark's inbox"
    # In a header, "=?" would begin an encoded word.
    return Text(f"[Lakemark] {title}".replace("=?", "= ?"), f"{body}\n\nTo turn these mails off, go to {way_out}\n")


def as_chat(message: Message, link: str) -> Text:
    return _written(message, link, lambda text: _MARKUP.sub(lambda m: chr(ord(m[0]) + _FULL_WIDTH), _one_line(text)))


def _one_line(text: str) -> str:
    """Without control characters, and without those that reverse the direction of writing."""
    return " ".join("".join(" " if unicodedata.category(c) in ("Cc", "Cf", "Cs") else c for c in text).split())


def _written(message: Message, link: str, safe: Callable[[str], str]) -> Text:
    lines = [f"• {safe(line.text)}" for line in message.causes]
    if message.more_causes:
        lines.append(f"• and {'over ' * message.truncated}{message.more_causes} more")
    if message.affected:
        lines += ["", "This reaches:", *(f"• {safe(one.name)}" for one in message.affected)]
    if message.more_affected:
        lines.append("• and others")
    if link:
        lines += ["", f"{link}/ui/entity?urn={quote(message.causes[0].urn, safe='')}"]
    return Text(safe(message.title), "\n".join(lines))
