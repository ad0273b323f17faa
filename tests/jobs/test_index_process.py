"""A bulk write is indexed by a second process, which comes and goes without losing a change."""

import psutil
import pytest

from lakemark.jobs.followers import indexer
from lakemark.server.verification import verify
from tests.support.build import dataset, described, schema
from tests.support.in_process import open_site
from tests.support.server import Server, wait_until

pytestmark = pytest.mark.slow


def children(pid=None):
    found = psutil.Process(pid).children()
    return [one for one in found if one.status() != psutil.STATUS_ZOMBIE and "index_child" in one.cmdline()[-1]]


def bulk(site, prefix):
    site.write(*((dataset(f"{prefix}{n}"), "schemaMetadata", schema("id")) for n in range(300)))


def handed_over(site):
    """Gives the second process, once it has indexed something."""
    site.search()
    bulk(site, "a")
    process = wait_until(lambda: site.job("search-index")._process)
    wait_until(lambda: not process.is_starting)
    bulk(site, "b")
    assert site.search(kind="dataset")["total"] == 600
    (child,) = children()
    assert any(file.path.endswith(".tantivy-writer.lock") for file in child.open_files())
    return child


def test_the_server_takes_the_index_back_when_the_bulk_write_is_over(tmp_path, database, monkeypatch):
    with open_site(tmp_path, database=database, search_wait=60) as site:
        child = handed_over(site)
        site.write(described(dataset("a0"), "meanwhile"))
        assert site.found("meanwhile") == [dataset("a0")]
        assert database is None or database not in " ".join(child.cmdline())
        monkeypatch.setattr(indexer, "_BULK_SECONDS", 0)
        wait_until(lambda: not children())
        site.write(described(dataset("a0"), "afterwards"))
        assert (site.found("meanwhile", strict=True), site.found("afterwards")) == ([], [dataset("a0")])
        assert (site.job("search-index").failures, verify(site.settings).findings) == (0, [])


def test_the_server_goes_on_alone_if_the_second_process_dies(tmp_path):
    with open_site(tmp_path, search_wait=60) as site:
        handed_over(site).kill()
        bulk(site, "c")
        assert (site.search(kind="dataset")["total"], children()) == (900, [])
        assert verify(site.settings).findings == []


def test_the_second_process_ends_with_a_server_that_is_killed(tmp_path):
    with Server(tmp_path, "--search-wait", "60") as server:
        bulk(server, "a")
        (child,) = wait_until(lambda: children(server.process.pid))
        bulk(server, "b")
        server.kill()
        wait_until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
        server.start()
        assert server.search(kind="dataset")["total"] == 600
