"""DataHub's three roles. An admin is one of ours, and the other two are roles on the default metalake."""

from collections.abc import Sequence

from lakemark.catalog.access import roles
from lakemark.catalog.access.admins import keeping_an_admin
from lakemark.catalog.access.authorizer import require_admin
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import urns
from lakemark.model.access import Holder
from lakemark.model.errors import NotFound, clip
from lakemark.store import accounts
from lakemark.store.roles import new_epoch

_ADMIN = "Admin"
_PRIVILEGES = {"Editor": "write", "Reader": "read"}


@operation
def assign(edit: Editor, names: Sequence[str], role: str | None, has_provider: bool) -> None:
    """Each account gets this one of the three, or none, and loses the others. A role is made when first given."""
    require_admin(edit.caller, "assign roles")
    if role not in (None, _ADMIN, *_PRIVILEGES):
        raise NotFound(f'there is no role "{clip(role or "")}"; there are {", ".join([_ADMIN, *_PRIVILEGES])}')
    db, metalake = unfiltered(edit), edit.named(urns.DEFAULT_METALAKE)
    known = {one.name for one in roles.roles_in(edit, metalake)} & _PRIVILEGES.keys()
    if role in _PRIVILEGES and role not in known:
        roles.create_role(edit, metalake, role, {}, [roles.Grant(metalake, _PRIVILEGES[role])])
        known.add(role)
    with keeping_an_admin(db, has_provider):
        for name in names:
            if (account := accounts.account(db, name)) is None:
                raise NotFound(f'there is no account "{clip(name)}"')
            account.admin = int(role == _ADMIN)
            accounts.put_account(db, account)
            for one in known:
                roles.set_holder(edit, metalake, one, Holder("user", name), one == role)
    new_epoch(db)
