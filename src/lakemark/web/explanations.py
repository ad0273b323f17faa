"""An error in a reader's words. The catalog's messages name things by URN, which suits a program."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from lakemark.api.call import Call
from lakemark.catalog.assets.cards import last_names_of
from lakemark.catalog.assets.mentions import URN_IN_TEXT
from lakemark.catalog.core.moments import Moment
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.history.timeline import first_seen
from lakemark.model import urns
from lakemark.model.errors import Invalid, LakemarkError, NotFound, Overloaded, Unauthenticated, Unavailable
from lakemark.model.records import Node, State

_KEY = "explanation"
_QUOTED_URN = re.compile(rf'(?P<quote>"?)(?P<urn>{URN_IN_TEXT.pattern})(?P=quote)')


class Absence(NamedTuple):
    """An entity that was asked for at a moment when it was not there."""

    node: Node
    is_yet_to_come: bool
    first_seen: int | None


class Explanation(NamedTuple):
    message: str
    absence: Absence | None = None


def names_in(snapshot: Snapshot, messages: Iterable[str]) -> dict[str, str]:
    named = {urn for message in messages for urn in URN_IN_TEXT.findall(message)}
    return last_names_of(snapshot, named) if named else {}


async def explain(error: Exception, scope: Any) -> None:
    """Litestar's handlers of exceptions cannot wait for a read, so this runs before them."""
    call = Call(scope)
    if not isinstance(error, LakemarkError) or isinstance(error, Unauthenticated | Unavailable | Overloaded):
        return
    if scope.get("user") and "urn:li:" in str(error):
        with suppress(LakemarkError):
            scope["state"][_KEY] = await call.catalog.read(call.caller, lambda one: _explained(one, call, error))


def explanation_of(call: Call, message: str) -> Explanation:
    found: Explanation = call.scope.get("state", {}).get(_KEY) or Explanation(message)
    return found


def _explained(snapshot: Snapshot, call: Call, error: LakemarkError) -> Explanation:
    names = names_in(snapshot, [str(error)])

    def named(match: re.Match[str]) -> str:
        # What is hidden reads as what is absent. A URN that cannot be understood is itself the point.
        name = names.get(match["urn"]) or (None if isinstance(error, Invalid) else urns.label(match["urn"]))
        return f'"{name}"' if name else match[0]

    return Explanation(
        _QUOTED_URN.sub(named, str(error)), _absence(snapshot, call) if isinstance(error, NotFound) else None
    )


def _absence(snapshot: Snapshot, call: Call) -> Absence | None:
    urn, moment = call.text("urn"), Moment.parse(call.text("as_of"))
    if not (urn and moment and (node := snapshot.by_urns([urn]).get(urn))):
        return None
    then = snapshot.by_urns([urn], snapshot.revision(moment, urn)).get(urn)
    if then and then.state != State.HARD_DELETED:
        return None
    return Absence(node, then is None, first_seen(snapshot, node))
