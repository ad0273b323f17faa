"""How documents lie in OpenSearch."""

import hashlib
import re
from functools import lru_cache

from msgspec import structs

from lakemark.model import codec
from lakemark.model.codec import Json
from lakemark.search.documents import Document
from lakemark.search.fields import CALLED, COLUMN_STEMS, CONTEXT, NAME, STEMS, TEXT, URN, WEAK, Fields

# Beside its documents an index holds these two notes, which are lost or restored together with them.
POSITION, REBUILD = "position", "rebuild"
NOTE = "note"
# Lucene refuses a term of more than 32,766 bytes, and a character takes up to four.
TERM_CHARS = 8000
_UNLIMITED = 2**31 - 1


@lru_cache(maxsize=4096)
def key(field: str) -> str:
    """A registry's field name, without the dots and stars that OpenSearch gives a meaning."""
    return re.sub(r"\W", lambda found: f"-{ord(found[0]):x}-", field)


def term(value: str) -> str:
    """Short enough for Lucene, and still different from every other value."""
    return value if len(value) <= TERM_CHARS else value[:TERM_CHARS] + hashlib.sha256(value.encode()).hexdigest()


def source(document: Document) -> bytes:
    stored = structs.replace(
        document,
        urn=term(document.urn),
        exact=[*map(term, document.exact)],
        facets={key(name): values for name, values in document.facets.items()},
        worded={key(name): lines for name, lines in document.worded.items()},
        numbers={key(name): number for name, number in document.numbers.items()},
    )
    return codec.encode(stored)


def definition(fields: Fields) -> Json:
    text = {"type": "text", "analyzer": "words", "norms": False}
    words = {**text, "position_increment_gap": 1}
    filtered = {"type": "keyword", "doc_values": False}
    counted = {"type": "keyword", "index": False}

    def each(names: set[str], kind: Json) -> Json:
        return {"properties": {key(name): kind for name in sorted(names)}}

    properties = {
        "id": {"type": "long", "doc_values": False},
        "rank": {"type": "long"},
        "above": filtered,
        "exact": filtered,
        URN: {"type": "keyword"},
        "keywords": {"type": "keyword", "ignore_above": TERM_CHARS},
        "sort_name": counted,
        **dict.fromkeys((NAME, TEXT, WEAK, CONTEXT, CALLED), words),
        **{name: {**text, "index_options": "docs"} for name in (STEMS, COLUMN_STEMS)},
        "worded": each(fields.worded, words),
        "facets": each(fields.facets, counted),
        "numbers": each(fields.numbers, {"type": "double"}),
        NOTE: {**filtered, "index": False, "store": True},
    }
    settings = {
        # With one shard, facet counts are exact.
        "number_of_shards": 1,
        "auto_expand_replicas": "0-1",
        # A commit refreshes.
        "refresh_interval": -1,
        # For this long a deleted document's version is remembered, and refuses a stalled writer's older copy.
        "gc_deletes": "1h",
        "max_terms_count": _UNLIMITED,
        "max_regex_length": _UNLIMITED,
        "mapping.total_fields.limit": _UNLIMITED,
        "analysis": {
            "tokenizer": {"spaces": {"type": "whitespace", "max_token_length": 2**20}},
            "filter": {"clipped": {"type": "truncate", "length": TERM_CHARS}},
            "analyzer": {"words": {"tokenizer": "spaces", "filter": ["clipped"]}},
        },
    }
    return {
        "settings": settings,
        "mappings": {"dynamic": False, "_source": {"enabled": False}, "properties": properties},
    }
