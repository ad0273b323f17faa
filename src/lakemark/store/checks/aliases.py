"""Looking for users who have taken another's name as an alias, and with it all that the other owns."""

from lakemark.model import urns
from lakemark.model.access import OWNER_KINDS
from lakemark.model.findings import Report
from lakemark.model.placement import ALIASES
from lakemark.model.records import State
from lakemark.store import accounts
from lakemark.store.database import Connection


def check_owner_aliases(db: Connection, report: Report) -> None:
    """Only an admin may give a user or a group another name. With no accounts, everybody is one."""
    if not (known := accounts.every_account(db)):
        return
    admins = {urns.make("corpuser", urns.escape(account.name)) for account in known if account.admin}
    rows = db.rows(
        "SELECT alias.urn, holder.urn, c.actor FROM nodes alias JOIN nodes holder ON holder.id = alias.parent"
        " JOIN changes c ON c.revision = alias.since"
        " WHERE alias.kind IN ?list AND alias.kind <> 'schemaField' AND alias.state = ?",
        list(OWNER_KINDS),
        State.ALIAS.value,
    )
    for alias, holder, actor in sorted(rows):
        if actor not in admins:
            report.add(
                "access",
                f"{holder} has the rights of {alias}, through an alias that {actor}, who is no admin, wrote;"
                f" delete its aspect {ALIASES}, and change the secrets of the systems that {alias} owns",
            )
