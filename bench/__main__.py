"""Build two catalogs over HTTP and measure them. Each ratio comes from runs that take turns, as machines are noisy."""

import argparse
import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

from bench import (
    classification,
    coverage,
    csv_load,
    dbt,
    edits,
    footprint,
    growth,
    health,
    opensearch,
    postgres,
    reads,
    relevance,
    table,
    writes,
)
from bench.catalogs import Bench, note

ROWS = {
    "start": footprint.start,
    "ingest": writes.bulk,
    "keys": reads.keys,
    "gravitino": reads.gravitino,
    "search": opensearch.search,
    "relevance": relevance.spider,
    "classification": classification.spider,
    "growth": growth.sizes,
    "pages": growth.pages,
    "extremes": growth.extremes,
    "closure": reads.closure,
    "reload": csv_load.reload,
    "tagging": csv_load.tagging,
    "dbt": dbt.growth,
    "health": health.failures,
    "coverage": coverage.pages,
    "permissions": reads.permissions,
    "owners": edits.owners,
    "runs": edits.runs,
    "columns": edits.columns,
    "versions": reads.versions,
    "writes": writes.single,
    "memory": footprint.memory,
    "upgrade": growth.upgrade,
    "postgres": postgres.figures,
    "postgres-upgrade": postgres.upgrade,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS, help="measure only these")
    parser.add_argument("--keep", type=Path, help="a folder in which catalogs are kept for the next run")
    parser.add_argument("--sizes", type=int, nargs=2, default=[100_000, 1_000_000], metavar=("SMALL", "LARGE"))
    parser.add_argument("--huge", type=int, metavar="SIZE", help="also build this many entities, for the growth row")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.sizes[0] >= options.sizes[1]:
        parser.error("the first size must be the smaller")
    if "search" in options.rows and not os.environ.get("LAKEMARK_TEST_OPENSEARCH_PREFIX"):
        parser.error("the search row needs LAKEMARK_TEST_OPENSEARCH_PREFIX, a conda environment that has opensearch")
    with ExitStack() as stack:
        folder = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory())) / "catalogs"
        folder.mkdir(parents=True, exist_ok=True)
        if not options.keep:
            # Under root, OpenSearch runs as another user.
            folder.parent.chmod(0o711)
        bench = stack.enter_context(Bench(folder.resolve(), options.sizes, options.seed, options.huge))
        print(table.HEAD)
        for name in (name for name in ROWS if name in options.rows):
            note(name)
            for row in ROWS[name](bench):
                print(row, flush=True)


if __name__ == "__main__":
    main()
