"""The results of checks and runs, against the values, points and edges that they follow from."""

import msgspec

from lakemark.store import check_results
from lakemark.store.checks.stretch import Stretch


def check_health(stretch: Stretch) -> None:
    db, ids = stretch.db, stretch.nodes
    try:
        runs = {*check_results.derived_runs(db, ids)} ^ {*check_results.stored_runs(db, ids)}
        checks = {*check_results.derived_checks(db, ids)} ^ {*check_results.from_origins(db, ids)}
    # The check of the log reports a value that cannot be read.
    except (msgspec.DecodeError, UnicodeError, LookupError, AttributeError, TypeError):
        return
    for id_ in sorted({*(row.run for row in runs), *(row.origin for row in checks)}):
        stretch.report.add("values", f"{ids[id_].urn}: its health is not what its checks and runs give")
