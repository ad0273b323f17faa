"""A load reads hidden tables and columns too, so that tags are carried. It must not show them to its sender."""

from collections.abc import Mapping

from lakemark.catalog.core.identity import Path
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.dbt.lineage import Known, Traced
from lakemark.catalog.ingestion.dbt.plan import Plan
from lakemark.formats.dbt import Table
from lakemark.model import urns
from lakemark.model.errors import Forbidden, clip
from lakemark.store import nodes


def refuse_revealing(snapshot: Snapshot, plan: Plan, known: Mapping[Path, Known], traced: Mapping[str, Traced]) -> None:
    """`select *` would give a model a new column with a hidden one's name, which the sender's files do not have."""
    if snapshot.authorizer.sees_everything:
        return
    copied: dict[str, Table] = {}
    for urn, (table, *_) in plan.tables.items():
        named = (*known[table.path].stored, *table.found_columns, *(column.name for column in table.documented))
        told, sql = {name.lower() for name in named}, table.compiled.lower()
        for name, sources in traced[urn].lineage.columns.items():
            if name.lower() not in told and name.lower() not in sql:
                copied |= {urns.column(str(up), column): table for up, column in sources if column == name}
    for urn in sorted(snapshot.authorizer.hidden_urns(nodes.by_urns(unfiltered(snapshot), copied))):
        raise Forbidden(
            f"{clip(copied[urn].id)} selects * from a table with columns that {clip(snapshot.caller.name)} may not"
            " see; name its columns in the SQL or the YAML, or send catalog.json"
        )
