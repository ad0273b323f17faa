"""`lakemark.Client`."""

import os
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any, Literal, Self, TypeVar

import msgspec

from lakemark.client import paging
from lakemark.client.api import DEFAULT_URL, Api
from lakemark.client.credentials import credentials
from lakemark.client.values import (
    Change,
    Decided,
    Entity,
    Hit,
    Impact,
    Lineage,
    Owner,
    Quality,
    Suggestion,
    Tag,
    Write,
    Written,
)
from lakemark.errors import AmbiguousName, JobFailed, Unavailable, UnknownName
from lakemark.model import limits, urns
from lakemark.model.codec import Json

T = TypeVar("T")
# A revision, a time, or an ISO 8601 time.
AsOf = int | datetime | str | None
# The server keeps nothing for a first page of this size, and many searches are never read further.
_FIRST_HITS = 100


class Client:
    """Talks to a Lakemark server. A `target` is a URN, or a name that only one entity has, as `orders.total`.

    What is not given comes from LAKEMARK_URL, and from LAKEMARK_TOKEN or LAKEMARK_USER with LAKEMARK_PASSWORD.
    The server's warnings go to `on_warning`, or with none are added to `warnings`.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        user: str | None = None,
        password: str | None = None,
        timeout: float | None = None,
        on_warning: Callable[[str], object] | None = None,
    ) -> None:
        self.warnings: list[str] = []
        url = (os.environ.get("LAKEMARK_URL") or DEFAULT_URL) if url is None else url
        self.api = Api(url, credentials(token, user, password), timeout, on_warning or self.warnings.append)

    def __repr__(self) -> str:
        return f"<lakemark.Client {self.api._where}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.api._http.close()

    def resolve(self, target: str) -> str:
        """The URN that is meant. A URN is returned as it is."""
        if target.startswith("urn:"):
            return target
        reply = self.api.get("/v1/names", name=target)
        found, similar = ([hit.urn for hit in _typed(reply[name], list[Hit])] for name in ("matches", "similar"))
        if len(found) == 1:
            return found[0]
        if found:
            raise AmbiguousName(f'several entities are called "{target}": {", ".join(found)}', target, found)
        perhaps = f"; perhaps {', '.join(similar)}" if similar else ""
        raise UnknownName(f'nothing is called "{target}"{perhaps}', target, similar)

    def search(
        self,
        query: str = "",
        *,
        kind: str | Iterable[str] = (),
        tag: str | Iterable[str] = (),
        filter: str | Iterable[str] = (),
        under: str | None = None,
        sort: str | None = None,
        strict: bool = True,
    ) -> Iterator[Hit]:
        """Every hit, best first. Unless `strict` is off, a query that finds little is not loosened."""
        params: Json = {"kind": _listed(kind), "tag": _listed(tag), "filter": _listed(filter), "sort": sort}
        params |= {"q": query, "under": self._within(under), "strict": strict, "facet": "", "limit": _FIRST_HITS}
        for page in paging.pages(self.api.get, "/v1/search", params):
            params["limit"] = paging.PAGE
            yield from _typed(page["hits"], list[Hit])

    def get(self, target: str, *, as_of: AsOf = None) -> Entity:
        """An entity with its aspects."""
        return _typed(self._read("/v1/entity", target, as_of), Entity)

    def lineage(
        self,
        target: str,
        direction: Literal["upstream", "downstream"] = "upstream",
        *,
        depth: int | None = None,
        as_of: AsOf = None,
    ) -> Lineage:
        """Where a table or column comes from, or where it flows."""
        return _typed(self._read("/v1/lineage", target, as_of, direction=direction, depth=depth), Lineage)

    def impact(self, target: str, *, as_of: AsOf = None) -> Impact:
        """What lies downstream, and its owners with their addresses."""
        return _typed(self._read("/v1/impact", target, as_of), Impact)

    def quality(self, target: str) -> Quality:
        """Whether it can be trusted today."""
        return _typed(self._read("/v1/quality", target), Quality)

    def tags(self, target: str, *, as_of: AsOf = None) -> list[Tag]:
        """The effective tags: its own, those that lineage brought, and its ancestors'."""
        return _typed(self._read("/v1/tags", target, as_of)["tags"], list[Tag])

    def tag(self, target: str, *add: str, remove: str | Iterable[str] = (), propagate: bool | None = None) -> list[Tag]:
        """Attach and detach tags, and give the effective ones. `propagate` switches the added tags everywhere."""
        reply = self._change("/v1/tags", target, add=add, remove=_listed(remove), propagate=propagate)
        return _typed(reply["tags"], list[Tag])

    def description(self, target: str) -> str:
        """The description that shows, whoever wrote it."""
        return _typed(self._read("/v1/description", target)["description"], str)

    def describe(self, target: str, text: str, *, previous: str | None = None) -> None:
        """Describe it as a person. If `previous` is given and no longer shows, this raises `Conflict`."""
        self._change("/v1/description", target, description=text, previous=previous)

    def owners(self, target: str) -> list[Owner]:
        """Its own, without those of its ancestors."""
        return _typed(self._read("/v1/owners", target)["owners"], list[Owner])

    def change_owners(
        self,
        target: str,
        *add: str,
        remove: str | Iterable[str] = (),
        role: str | None = None,
        group: bool = False,
        create: bool = False,
    ) -> list[Owner]:
        """Add and remove owners, and give those that it then has. A name that nobody has needs `create`."""
        body = {"add": add, "remove": _listed(remove), "role": role, "group": group, "create": create}
        return _typed(self._change("/v1/owners", target, **body)["owners"], list[Owner])

    def raise_incident(self, target: str, title: str, description: str | None = None) -> str:
        """Mark it as failing, and give the incident's URN."""
        return _typed(self._change("/v1/incidents", target, title=title, description=description)["urn"], str)

    def resolve_incident(self, incident: str, message: str | None = None) -> None:
        """End the incident that has this URN."""
        self.api.post("/v1/incidents/resolve", {"urn": incident, "message": message})

    def classify(self, under: str | None = None, *, tag: str | None = None) -> Iterator[Suggestion]:
        """Look for personal data, wait until that is done, and give the open suggestions. Nothing is tagged."""
        urn = self._within(under) or urns.DEFAULT_METALAKE
        job = self.api.wait(f"/v1/jobs/{self._change('/v1/classify', urn, tag=tag)['id']}")
        if job["status"] == "failed":
            raise JobFailed("; ".join(error["message"] for error in job["errors"]))
        return self.suggestions(urn)

    def suggestions(self, under: str | None = None) -> Iterator[Suggestion]:
        """Those that are neither accepted nor rejected, sources first."""
        for page in self.api.pages("/v1/suggestions", under=self._within(under), limit=limits.UPDATES):
            yield from _typed(page["suggestions"], list[Suggestion])

    def review(self, *, accept: Iterable[Suggestion | str] = (), reject: Iterable[Suggestion | str] = ()) -> Decided:
        """Decide on suggestions. A column's name stands for all of its own. Each 1,000 are one write."""
        chosen = [
            (verdict, {"urn": self.resolve(one)} if isinstance(one, str) else {"urn": one.urn, "tag": one.tag})
            for verdict, some in (("reject", reject), ("accept", accept))
            for one in _listed(some)
        ]
        parts = []
        for start in range(0, len(chosen), limits.UPDATES):
            body: Json = {"accept": [], "reject": []}
            for verdict, choice in chosen[start : start + limits.UPDATES]:
                body[verdict].append(choice)
            parts.append(self.api.post("/v1/suggestions", body))
        return Decided(*(sum(part[name] for part in parts) for name in Decided.__struct_fields__))

    def changes(self, after: int | None = None, *, follow: bool = False) -> Iterator[Change]:
        """The log after a revision. With none it is the whole log, or with `follow` what happens from this call on."""
        head = self.api.get("/v1/index")["head"]
        start = after if after is not None else head if follow else 0
        found = paging.changes(
            self.api.get, start, None if follow else head, self.api._poll_seconds(limits.POLL_SECONDS)
        )
        return (_typed(change, Change) for change in found)

    def write(self, *writes: Write, run: str | None = None, source: str | None = None) -> Written:
        """Store aspects, all or none: as a person's edits, or as what the pipeline named by `source` states."""
        items = [msgspec.structs.asdict(one) | {"source": source} for one in writes]
        given = [{name: value for name, value in item.items() if value is not None} for item in items]
        return _typed(self.api.post("/v1/write", {"writes": given, "run": run, "ingestion": bool(source)}), Written)

    def _within(self, under: str | None) -> str | None:
        return None if under is None else self.resolve(under)

    def _read(self, path: str, target: str, as_of: AsOf = None, **params: Any) -> Any:
        # A time with no zone is this machine's, as everywhere in Python.
        moment = as_of.astimezone().isoformat() if isinstance(as_of, datetime) else as_of
        return self.api.get(path, urn=self.resolve(target), as_of=moment, **params)

    def _change(self, path: str, target: str, **body: Any) -> Any:
        return self.api.post(path, {"urn": self.resolve(target), **body})


def _listed(values: Iterable[T] | str) -> list[T | str]:
    """One string is one value, and not its letters."""
    return [values] if isinstance(values, str) else list(values)


def _typed(value: Any, shape: type[T]) -> T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise Unavailable(f"the server did not answer as Lakemark does: {error}") from None
