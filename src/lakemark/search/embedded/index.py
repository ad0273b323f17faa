"""Tantivy's files: generations, the schema and writing."""

import logging
import re
import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import tantivy

from lakemark.model import codec
from lakemark.model.errors import LakemarkError, clip
from lakemark.search.clauses import Plan
from lakemark.search.documents import Document
from lakemark.search.embedded.queries import IndexSnapshot, number_field
from lakemark.search.embedded.reading import FACET_ESCAPE, Reading
from lakemark.search.embedded.recent import RecentDocuments
from lakemark.search.engine import Hits, Index, IndexFailure, Position, Revised
from lakemark.search.fields import CALLED, COLUMN_STEMS, CONTEXT, KIND, NAME, STEMS, TEXT, WEAK, Fields

log = logging.getLogger(__name__)
_WRITER_BYTES = 96_000_000
_POSITION = "position.json"
_PUBLISHED = "published"
# In a JSON field Tantivy takes text that looks like a time for one, and fails on a time out of its range.
_TO_ESCAPE = re.compile(rb'(?<=[\[,])"(?=\d{4}-|%b)' % FACET_ESCAPE.encode())


@contextmanager
def _as_index_failure() -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, SystemExit, LakemarkError):
        raise
    # A panic in Rust, which damaged files can cause, is not an Exception.
    except BaseException as error:
        raise IndexFailure(f"the search index failed: {error}") from error


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_suffix(".draft")
    draft.write_bytes(content)
    draft.replace(path)


def _schema(fields: Fields) -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for name in ("id", "owner", "above"):
        builder.add_unsigned_field(name, indexed=True)
    builder.add_unsigned_field("rank", fast=True)
    for name in (NAME, TEXT, WEAK, CONTEXT, CALLED):
        builder.add_text_field(name, tokenizer_name="whitespace")
    for name in (STEMS, COLUMN_STEMS):
        builder.add_text_field(name, tokenizer_name="whitespace", index_option="basic")
    for name, fast in (("exact", False), ("keywords", False), ("urn", True), ("sort_name", True)):
        builder.add_text_field(name, tokenizer_name="raw", index_option="basic", fast=fast)
    builder.add_json_field("worded", tokenizer_name="whitespace")
    builder.add_json_field("facets", tokenizer_name="raw", index_option="basic", fast=True)
    for name in sorted(fields.numbers):
        builder.add_float_field(number_field(name), fast=True)
    return builder.build()


def _json_of(document: Document) -> str:
    numbers, document.numbers = document.numbers, {}
    if _TO_ESCAPE.search(facets := codec.encode(document.facets)):
        document.facets = codec.decode(_TO_ESCAPE.sub(b'"' + FACET_ESCAPE.encode(), facets))
    text = codec.encode(document)
    if numbers:
        text = text[:-1] + b"," + codec.encode({number_field(name): n for name, n in numbers.items()})[1:]
    return text.decode()


class TantivyIndex:
    def __init__(self, folder: Path, fields: Fields, position: Position) -> None:
        self.folder = folder
        self.position = position
        self._fields = fields
        self._schema = _schema(fields)
        self._index = tantivy.Index(self._schema, path=str(folder))
        self._index.config_reader("manual")
        self._snapshot = IndexSnapshot(self._index)
        self._writer: tantivy.IndexWriter | None = None
        self._recent = RecentDocuments()

    def write(self, revised: Revised, replace: bool) -> None:
        if replace:
            self._recent.remove(revised.entities, revised.tables)
            self._remove(revised.entities, revised.tables)
        self._add(revised.documents)

    def _remove(self, ids: Collection[int], owners: Collection[int]) -> None:
        with _as_index_failure():
            for field, values in (("id", ids), ("owner", owners)):
                if values:
                    self._writing().delete_documents_by_query(
                        tantivy.Query.term_set_query(self._schema, field, [*values])
                    )

    def _add(self, documents: Iterable[Document]) -> None:
        texts = [(document, _json_of(document)) for document in documents]
        with _as_index_failure():
            add = self._writing().add_json
            for document, text in texts:
                try:
                    add(text)
                except ValueError as error:
                    # Trying again would fail again, for ever. If the fault is the writer's, this fails too.
                    kind = {KIND: document.facets[KIND]}
                    add(text := _json_of(msgspec.structs.replace(document, facets=kind, worded={}, numbers={})))
                    facts = {"urn": document.urn, "cause": clip(str(error))}
                    log.warning("an entity is indexed without its facets, fields and numbers", extra=facts)
                self._recent.add(document.id, document.owner, text)

    def commit(self, position: Position) -> None:
        self._remove(again := self._recent.take(), ())
        with _as_index_failure():
            for text in again.values():
                self._writing().add_json(text)
            self._writing().commit()
            # Written second: after a crash in between, some changes are indexed again, which does no harm.
            _replace(self.folder / _POSITION, codec.encode(position))
        self.reload(position)

    def reload(self, position: Position) -> None:
        """Let searches see a commit, which may be another process's."""
        with _as_index_failure():
            self._index.reload()
            self._snapshot = IndexSnapshot(self._index)
        self.position = position

    def search(self, plan: Plan, limit: int | None) -> Hits:
        with _as_index_failure():
            return Reading(self._snapshot, self._schema, self._fields).search(plan, limit)

    def close(self) -> None:
        # Another process may write next.
        writer, self._writer, self._recent = self._writer, None, RecentDocuments()
        if writer is not None:
            with suppress(IndexFailure), _as_index_failure():
                writer.wait_merging_threads()

    def _writing(self) -> tantivy.IndexWriter:
        if self._writer is None:
            # Opened anew, as Tantivy remembers which files it has to clean up, and another process may have added some.
            self._writer = tantivy.Index(self._schema, path=str(self.folder)).writer(_WRITER_BYTES, num_threads=1)
        return self._writer


class TantivyEngine:
    """Each generation is a folder, and the file `published` names the one in use."""

    def __init__(self, folder: Path, fields: Fields, signature: str) -> None:
        self._folder = folder
        self._fields = fields
        self._signature = signature

    def published(self) -> str | None:
        """The name of the generation in use, if it is of this format."""
        path = self._folder / _PUBLISHED
        name = path.read_text(errors="replace") if path.exists() else ""
        return name if name.startswith(self._signature) else None

    def open(self) -> Index | None:
        if not (self._folder / _PUBLISHED).exists():
            return None
        try:
            with _as_index_failure():
                folder = self._folder / (self._folder / _PUBLISHED).read_text()
                if not folder.name.startswith(self._signature) or not tantivy.Index.exists(str(folder)):
                    return None
                position = msgspec.json.decode((folder / _POSITION).read_bytes(), type=Position)
                return TantivyIndex(folder, self._fields, position)
        except IndexFailure as error:
            log.warning("the search index cannot be opened", extra={"cause": str(error)})
            return None

    def create(self) -> Index:
        with _as_index_failure():
            published = self._folder / _PUBLISHED
            self._drop_all_but(published.read_text(errors="replace") if published.exists() else "")
            folder = self._folder / f"{self._signature}-{secrets.token_hex(4)}"
            folder.mkdir(parents=True)
            return TantivyIndex(folder, self._fields, Position())

    def publish(self, index: Index) -> None:
        assert isinstance(index, TantivyIndex)
        with _as_index_failure():
            _replace(self._folder / _PUBLISHED, index.folder.name.encode())
        self._drop_all_but(index.folder.name)

    def _drop_all_but(self, name: str) -> None:
        # A search that is under way keeps its files mapped.
        for folder in self._folder.glob("*-*/"):
            if folder.name != name:
                shutil.rmtree(folder, ignore_errors=True)
