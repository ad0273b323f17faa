import json

from tests.support.api import proposal
from tests.support.build import dataset, described, removed


def test_the_showcase_loads_naming_what_was_skipped(server, public_data):
    pack = public_data / "datahub" / "showcase-ecommerce"
    output = server.lakemark("load", pack).stdout
    assert "Skipped 195 records" in output
    assert ["dataset", "lineageFeatures", "67"] in [line.split() for line in output.splitlines()]
    # The other 13 are dbt's twins.
    assert server.search(kind="dataset")["total"] == 54
    assert server.search(kind="schemaField")["total"] >= 873
    head = server.head()
    again = json.loads(server.lakemark("load", "--json", *sorted(pack.glob("*.json"))).stdout)
    assert (again["changed"], server.head()) == (0, head)


def test_a_fault_in_any_file_is_named_and_nothing_is_loaded(server, tmp_path):
    good, bad = tmp_path / "good.json", tmp_path / "bad.json"
    good.write_text(json.dumps([proposal(*described(dataset("a")))]), encoding="utf-8-sig")
    bad.write_text(json.dumps([proposal(*described(dataset("b"))), proposal(*removed(dataset("b"), "no"))]))
    message = server.lakemark("load", good, bad, code=3).stderr
    assert all(words in message for words in ("bad.json", "record 2", "$.removed"))
    assert "absent.json" in server.lakemark("load", good, "absent.json", code=3).stderr
    assert server.head() == 0
    server.lakemark("load", good, "--run", "mine")
    server.action("runs", "rollback", runId="mine", safe=False)
    assert not server.exists(dataset("a"))
