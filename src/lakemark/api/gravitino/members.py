"""A metalake's users and groups. They are names that roles are given to; accounts are the native API's."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from litestar.handlers import HTTPRouteHandler

from lakemark.api.call import Call
from lakemark.api.gravitino.errors import Exists, NoSuch
from lakemark.api.gravitino.routing import METALAKE, body_of, editing, reading, route
from lakemark.api.gravitino.scopes import Scope
from lakemark.catalog.access import roles
from lakemark.model.access import Holder
from lakemark.model.bodies import Body, Text, at_most
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, NotFound
from lakemark.model.records import iso_time


class MemberRequest(Body, forbid_unknown_fields=True):
    name: Text


class RolesRequest(Body, forbid_unknown_fields=True):
    role_names: Annotated[list[str], at_most()]


@dataclass
class Members:
    word: Literal["user", "group"]

    def documents(self, scope: Scope) -> dict[str, Json]:
        found: dict[str, Json] = {
            holder.name: {"name": holder.name, "roles": [], "audit": {"creator": by, "createTime": iso_time(time)}}
            for holder, by, time in roles.enrolments(scope.snapshot, scope.parent)
            if holder.kind == self.word
        }
        for role in roles.roles_in(scope.snapshot, scope.parent):
            for holder in role.holders:
                if holder.kind == self.word and holder.name in found:
                    found[holder.name]["roles"].append(role.name)
        return found

    def document(self, scope: Scope, name: str) -> Json:
        if (found := self.documents(scope).get(name)) is None:
            raise NoSuch(self.word, name)
        return {self.word: found}

    async def listing(self, call: Call) -> Json:
        found = await reading(call, 1, self.documents)
        return {f"{self.word}s": list(found.values())} if call.flag("details") else {"names": list(found)}

    async def load(self, call: Call) -> Json:
        return await reading(call, 1, lambda scope: self.document(scope, call.segment("name")))

    async def add(self, call: Call) -> Json:
        name = (await body_of(call, MemberRequest)).name

        def work(scope: Scope) -> Json:
            if name in self.documents(scope):
                raise Exists(self.word, name)
            roles.enrol(scope.transaction, scope.parent, Holder(self.word, name))
            return self.document(scope, name)

        return await editing(call, 1, work)

    async def remove(self, call: Call) -> Json:
        def work(scope: Scope) -> bool:
            name = call.segment("name")
            was_there = name in self.documents(scope)
            roles.unenrol(scope.transaction, scope.parent, Holder(self.word, name))
            return was_there

        return {"removed": await editing(call, 1, work)}

    async def set_roles(self, holds: bool, call: Call) -> Json:
        names, member = set((await body_of(call, RolesRequest)).role_names), call.segment("name")
        if not names:
            raise Invalid('"roleNames" must name at least one role')

        def work(scope: Scope) -> Json:
            self.document(scope, member)
            for name in sorted(names):
                try:
                    roles.set_holder(scope.transaction, scope.parent, name, Holder(self.word, member), holds)
                except NotFound:
                    raise NoSuch("role", name) from None
            return self.document(scope, member)

        return await editing(call, 1, work)

    def routes(self) -> list[HTTPRouteHandler]:
        every, permissions = f"{METALAKE}/{self.word}s", f"{METALAKE}/permissions/{self.word}s/{{name:str}}"
        return [
            route("GET", every, self.listing),
            route("POST", every, self.add),
            route("GET", every + "/{name:str}", self.load),
            route("DELETE", every + "/{name:str}", self.remove),
            route("PUT", permissions + "/grant", partial(self.set_roles, True)),
            route("PUT", permissions + "/revoke", partial(self.set_roles, False)),
        ]


ROUTES = [*Members("user").routes(), *Members("group").routes()]
