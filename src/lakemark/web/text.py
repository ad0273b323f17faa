"""How values read on a page. Only Markdown and highlights become markup, and neither lets any of the text's own in."""

import json
import re
import zlib
from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from markupsafe import Markup, escape

from lakemark.catalog.assets.cards import Card
from lakemark.catalog.assets.mentions import URN_IN_TEXT
from lakemark.formats.differences import QUOTED_CHARS, Difference, heading_of
from lakemark.model import urns
from lakemark.model.health import UPSTREAM_FAILING
from lakemark.model.records import Node, iso_time
from lakemark.web.snippets import gist, highlighted

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_MARKDOWN_CHARS = 100_000
# DataHub's editor wraps text in these to set its size or colour.
_STYLED_SPAN = re.compile(r'<span style="[^"<>]*">|</span>')
_HUES = 8
_KINDS = {
    "schemaField": "Column",
    "dataPlatform": "System",
    "dataPlatformInstance": "System",
    "dataFlow": "Pipeline",
    "dataJob": "Job",
    "dataProcessInstance": "Run",
    "corpuser": "User",
    "corpGroup": "Group",
    "glossaryTerm": "Term",
    "glossaryNode": "Term group",
    "mlModel": "Model",
}
_ICONS = {
    "table": "dataset mlFeatureTable",
    "column": "schemaField",
    "folder": "container glossaryNode domain",
    "database": "dataPlatform dataPlatformInstance metalake",
    "chart": "chart dashboard metric",
    "job": "dataFlow dataJob dataProcess dataProcessInstance",
    "shield": "assertion test",
    "upstream_failing": "incident",
    "tag": "tag",
    "book": "glossaryTerm document notebook",
    "user": "corpuser corpGroup",
}
_HEALTH = {"failing": "Failing", UPSTREAM_FAILING: "Failing upstream", "passing": "Passing", "unknown": "No result"}
_ICON_OF = {kind: icon for icon, kinds in _ICONS.items() for kind in kinds.split()}


def link(path: str, **params: Any) -> str:
    given = {name: value for name, value in params.items() if value is not None and value != ""}
    return f"{path}?{query}" if (query := urlencode(given, doseq=True, safe=":")) else path


def entity_link(urn: str, as_of: int | str | None = None) -> str:
    return link("/ui/entity", urn=urn, as_of=as_of)


def is_web_address(text: object) -> bool:
    return isinstance(text, str) and re.fullmatch(r"(?i)https?://\S+", text) is not None


def kind_label(kind: str) -> str:
    return _KINDS.get(kind) or re.sub(r"(?<=[a-z])(?=[A-Z])", " ", kind).capitalize()


def health_label(state: str) -> str:
    return _HEALTH.get(state, state)


def type_label(card: Card) -> str:
    own = card.type if card.node.kind != urns.COLUMN else None
    return own[0].upper() + own[1:] if own else kind_label(card.node.kind)


def icon_of(kind: str) -> str:
    return _ICON_OF.get(kind, "box")


def hue(name: str) -> int:
    return zlib.crc32(name.encode()) % _HUES


def place(above: Iterable[Node]) -> list[Node]:
    """Most catalogs have only the default metalake, so it goes unsaid."""
    return [node for node in above if node.urn != urns.DEFAULT_METALAKE]


def path_of(card: Card) -> list[tuple[str, str | None]]:
    """The names from its system down to its parent, each with its URN if it is an entity."""
    steps: list[tuple[str, str | None]] = [(node.name, node.urn) for node in place(card.above)]
    at = max(len(steps) - (card.node.kind == urns.COLUMN), 0)
    return [*steps[:at], *((name, None) for name in card.folders), *steps[at:]]


def trail(path: Iterable[Node]) -> str:
    return " › ".join(node.name for node in path)


def sorted_by_name(found: Iterable[Node]) -> list[Node]:
    return sorted(found, key=lambda node: node.name.casefold())


def urn_label(urn: str) -> str:
    return urns.label(urn)


@cache
def _renderer() -> "MarkdownIt":
    # Imported here, so that a server whose pages nobody opens starts without it.
    from markdown_it import MarkdownIt

    def without_style(renderer: Any, tokens: Any, at: int, options: Any, env: Any) -> str:
        return f"<{tokens[at].tag}>"

    def naming(renderer: Any, tokens: Any, at: int, options: Any, env: Any) -> str:
        token, is_code = tokens[at], tokens[at].type == "code_inline"
        if is_code and token.content not in env["names"]:
            return f"<code>{escape(token.content)}</code>"
        text = _STYLED_SPAN.sub("", token.content) if env["is_styled"] else token.content
        # A plain string, as adding markup to the renderer's own would escape that.
        return str(mentions(text, env["names"], as_links=not env.get("in_link")))

    def noting_link(renderer: Any, tokens: Any, at: int, options: Any, env: Any) -> str:
        env["in_link"] = tokens[at].nesting > 0
        return str(renderer.renderToken(tokens, at, options, env))

    class Strict(MarkdownIt):
        def normalizeLink(self, url: str) -> str:
            """DataHub's editor writes a mention as a link to a URN."""
            return entity_link(url) if url.startswith("urn:li:") else super().normalizeLink(url)

        def validateLink(self, url: str) -> bool:
            return re.match(r"(?i)https?://|mailto:|/ui/", url) is not None

    # An image would tell another host who reads what, so it becomes a link.
    renderer = Strict("js-default", {"maxNesting": 20}).disable("image")
    rules = {without_style: "th_open td_open", naming: "text code_inline", noting_link: "link_open link_close"}
    for rule, types in rules.items():
        for type_ in types.split():
            renderer.add_render_rule(type_, rule)
    return renderer


def mentions(text: str, names: Mapping[str, str], as_links: bool = True) -> Markup:
    """With a name in the place of each URN that `names` has."""
    parts, at = [], 0
    for match in URN_IN_TEXT.finditer(text) if names else ():
        if name := names.get(match[0]):
            linked = Markup('<a href="{}">{}</a>').format(entity_link(match[0]), name)
            parts += [text[at : match.start()], linked if as_links else name]
            at = match.end()
    return Markup().join([*parts, text[at:]])


def with_names(text: str, names: Mapping[str, str]) -> str:
    """The same as plain text."""
    return URN_IN_TEXT.sub(lambda match: names.get(match[0], match[0]), text) if names else text


def markdown(text: str, names: Mapping[str, str] | None = None) -> Markup:
    rest = Markup("<pre>{}</pre>").format(text[_MARKDOWN_CHARS:]) if len(text) > _MARKDOWN_CHARS else ""
    env = {"names": names or {}, "is_styled": '<span style="' in text}
    return Markup(_renderer().render(text[:_MARKDOWN_CHARS], env)) + rest


def when(time: int | str) -> Markup:
    """The page's script turns it into the reader's own time."""
    iso = time if isinstance(time, str) else iso_time(time)
    return Markup('<time datetime="{}">{} UTC</time>').format(iso, iso[:16].replace("T", " "))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def as_text(value: object, indent: int | None = None) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)


def is_cut(one: Difference) -> bool:
    """Whether its sentence leaves out a value, or is too long to read as one line."""
    if one.subject == "column" or _are_urns(one):
        return False
    length = sum(len(as_text(value)) for value in (one.before, one.after) if value is not None)
    return one.change == "dropped" or (heading_of(one) != one.text and length > QUOTED_CHARS)


def _are_urns(one: Difference) -> bool:
    return all(
        value is None or (isinstance(value, str) and urns.is_reference(value)) for value in (one.before, one.after)
    )


def json_start(value: object, length: int) -> str:
    """Indented, and worked out only as far as it is shown."""
    shown = ""
    for part in json.JSONEncoder(ensure_ascii=False, indent=2).iterencode(value):
        if len(shown := shown + part) > length:
            return shown[:length] + "…"
    return shown


FILTERS = (
    *(as_text, counted, entity_link, gist, highlighted, hue, icon_of, is_web_address, kind_label, markdown),
    *(heading_of, is_cut, trail),
    *(health_label, iso_time, json_start, mentions, with_names, path_of, place, type_label, urn_label, when),
)
