import itertools
import threading

import httpx
import pytest

from tests.support.build import dataset, described, schema
from tests.support.server import Server, wait_until


@pytest.mark.slow
def test_kill_9_under_concurrent_writers_loses_nothing_acknowledged(tmp_path, database):
    acknowledged, numbers = [], itertools.count()

    def write_until_killed(server):
        try:
            while True:
                urn = dataset(f"t{next(numbers)}")
                server.write(described(urn, urn), (urn, "schemaMetadata", schema("a")))
                acknowledged.append(urn)
        except httpx.TransportError:
            return

    with Server(tmp_path, database=database) as server:
        for enough in (150, 400, 700):
            writers = [threading.Thread(target=write_until_killed, args=(server,)) for _ in range(8)]
            for writer in writers:
                writer.start()
            wait_until(lambda enough=enough: len(acknowledged) > enough)
            server.kill()
            for writer in writers:
                writer.join()
            server.start()
        log = server.changes()
        assert [change["revision"] for change in log] == list(range(1, server.head() + 1))
        first, second = ({c["urn"] for c in log if c["aspect"] == a} for a in ("datasetProperties", "schemaMetadata"))
        assert first == second, "a batch was stored in part"
        assert first >= set(acknowledged)
        assert sorted(server.found(kind="dataset")) == sorted(first)
