"""A description as one plain line, and a query's words marked in it. None of the text itself becomes markup."""

import html
import re

from markupsafe import Markup

from lakemark.catalog.assets.mentions import IN_BRACKETS, URN_IN_TEXT
from lakemark.catalog.search.marking import Marker
from lakemark.model import urns

_READ_CHARS, _SEARCHED_CHARS = 5000, 20_000
_LEAD = 40
# Only the tags that editors write, so that `array<string>` stays.
_TAGS = "span|p|br|div|b|i|u|a|em|strong|font|code|pre|ul|ol|li|h[1-6]|table|thead|tbody|tr|td|th|img"
_MARKUP = re.compile(
    rf"""^\\[-*][ ]
      | \\(?P<escaped>[!-/:-@\[-`{{-~])
      | `(?=urn:li:) | (?<=[)\w])`(?!\w) | `(?P<code>[^`\n]+)`
      | !?\[@?(?P<label>[^\[\]]*)\]{IN_BRACKETS}
      | (?P<urn>{URN_IN_TEXT.pattern})
      | (?P<entity>&\#?\w{{1,10}};)
      | (?P<gap></?(?:p|br|div|li|td|th|h[1-6])(?:\s[^<>]*)?/?> | ^[ \t]*(?:[#>]+|[-*+])[ \t] | ^[-=:| \t]{{3,}}$ | \|)
      | </?(?:{_TAGS})(?:\s[^<>]*)?/?> | ```\w* | \*\*+ | ~~
      | (?<![\w*])(?P<mark>[*_])(?P<stressed>[^\s*_][^*_\n]*)(?<!\s)(?P=mark)(?![\w*])""",
    re.MULTILINE | re.VERBOSE,
)


def _unmarked(match: re.Match[str]) -> str:
    if inner := match["label"] or match["stressed"]:
        return _MARKUP.sub(_unmarked, inner)
    if match["urn"]:
        return urns.label(match["urn"])
    return match["escaped"] or match["code"] or html.unescape(match["entity"] or "") or (" " if match["gap"] else "")


def gist(text: str, length: int = 200, marker: Marker | None = None) -> str:
    """From the beginning, or from near the first word that the marker finds."""
    line = " ".join(_MARKUP.sub(_unmarked, text[: _SEARCHED_CHARS if marker else _READ_CHARS]).split())
    start = 0
    if marker and len(line) > length and (spans := marker.spans(line)) and spans[0][1] > length - _LEAD:
        earliest = max(spans[0][0] - _LEAD, 0)
        start = line.find(" ", earliest, spans[0][0]) + 1 or earliest
    end = start + length
    if end < len(line):
        end = max(line.rfind(" ", end - _LEAD // 2, end + 1), 0) or end
    return ("…" if start else "") + line[start:end] + ("…" if end < len(line) else "")


def highlighted(text: str, marker: Marker) -> Markup:
    marked, at = Markup(), 0
    for start, end in marker.spans(text):
        marked += Markup("{}<mark>{}</mark>").format(text[at:start], text[start:end])
        at = end
    return marked + text[at:]
