"""What tags and policies share: they belong to a metalake, are attached to objects, and are inherited."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from litestar.handlers import HTTPRouteHandler

from lakemark.api.call import Call
from lakemark.api.gravitino.errors import Duplicate, NoSuch
from lakemark.api.gravitino.kinds import Kind, R
from lakemark.api.gravitino.lifecycle import require, show
from lakemark.api.gravitino.objects import Located, as_objects, locate
from lakemark.api.gravitino.routing import OBJECT, body_of, editing, reading, route
from lakemark.api.gravitino.scopes import Scope
from lakemark.model import json_fields, limits
from lakemark.model.bodies import Body
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, TooLarge, clip
from lakemark.model.records import EdgeKind, Node

# A label, and whether the object inherits it.
Carried = tuple[Node, bool]


class AssociateRequest(Body, forbid_unknown_fields=True):
    """A subclass gives the fields their names in JSON, which hold the kind of label."""

    add: list[str] | None = None
    remove: list[str] | None = None


class Label(Kind[R]):
    depth, listed_as, has_details_listing = 1, "names", True
    associate_request: ClassVar[type[AssociateRequest]]
    edge_kind: ClassVar[EdgeKind]
    object_types: ClassVar[Sequence[str]]

    @abstractmethod
    def by_level(self, scope: Scope, chain: list[Node]) -> list[Carried]:
        """Once for each node of the chain that carries it, nearest first."""

    @abstractmethod
    def attach(self, scope: Scope, node: Node, add: list[Node], remove: list[Node]) -> None: ...

    def carried(self, scope: Scope, target: Located, each_level: bool = False) -> list[Carried]:
        found = [(label, inherited or target.is_stand_in) for label, inherited in self.by_level(scope, target.chain)]
        nearest: dict[str, Carried] = {}
        for one in found:
            nearest.setdefault(one[0].name, one)
        return found if each_level else list(nearest.values())

    def documents(self, scope: Scope, found: Sequence[Carried]) -> list[Json]:
        shown = show(self, scope, [(label.name, label) for label, _ in found])
        return [{**document, "inherited": inherited} for document, (_, inherited) in zip(shown, found, strict=True)]

    def object_routes(self) -> list[HTTPRouteHandler]:
        def target(call: Call) -> tuple[Call, str, str]:
            return call, call.segment("type"), call.segment("full_name")

        path = f"{OBJECT}/{self.plural}"
        return [
            route("GET", path, lambda call: self.list_on(*target(call))),
            route("POST", path, lambda call: self.associate(*target(call))),
            route("GET", path + "/{name:str}", lambda call: self.load_on(*target(call), call.segment("name"))),
        ]

    async def list_on(self, call: Call, type_: str, full_name: str, each_level: bool = False) -> Json:
        def work(scope: Scope) -> Json:
            target = locate(scope, type_, full_name, self.object_types)
            if call.flag("details"):
                return {self.plural: self.documents(scope, self.carried(scope, target, each_level))}
            return {"names": [label.name for label, _ in self.carried(scope, target)]}

        return await reading(call, 1, work, quick=True)

    async def load_on(self, call: Call, type_: str, full_name: str, name: str) -> Json:
        def work(scope: Scope) -> Json:
            for one in self.carried(scope, locate(scope, type_, full_name, self.object_types)):
                if one[0].name == name:
                    return {self.word: self.documents(scope, [one])[0]}
            raise NoSuch(self.word, name)

        return await reading(call, 1, work, quick=True)

    async def associate(self, call: Call, type_: str, full_name: str) -> Json:
        add, remove = self._read_association(await body_of(call, self.associate_request))

        def work(scope: Scope) -> Json:
            target = locate(scope, type_, full_name, self.object_types)

            def direct() -> list[Node]:
                return [label for label, inherited in self.by_level(scope, [target.node]) if not inherited]

            before = direct()
            for label in before:
                if label.name in add:
                    message = f'the {self.word} "{label.name}" is already on {clip(full_name)}'
                    raise Duplicate(f"{self.word.title()}AlreadyAssociated", message)
            # As upstream, a name that does not exist is passed over.
            added = [found for name in add if (found := self.find(scope, name))]
            self.attach(scope, target.node, added, [label for label in before if label.name in remove])
            return {"names": list(dict.fromkeys(label.name for label in direct()))}

        return await editing(call, 1, work)

    async def objects(self, call: Call, name: str) -> Json:
        found = await reading(
            call, 1, lambda s: as_objects(s, s.snapshot.holders(require(self, s, name), self.edge_kind))
        )
        return {"metadataObjects": found}

    def _read_association(self, request: AssociateRequest) -> tuple[dict[str, None], dict[str, None]]:
        if request.add is None and request.remove is None:
            raise Invalid(f'"{self.plural}ToAdd" or "{self.plural}ToRemove" is required')
        add, remove = (
            dict.fromkeys(json_fields.not_blank(name, f"a {self.word}'s name") for name in names or ())
            for names in (request.add, request.remove)
        )
        if len(add) + len(remove) > limits.UPDATES:
            raise TooLarge(f"the request names more than {limits.UPDATES:,} {self.plural}")
        # A name in both lists stays as it was.
        return {name: None for name in add if name not in remove}, {name: None for name in remove if name not in add}
