"""From a test that real dbt runs to the table, the dashboard, an assistant and the owner's mailbox."""

import pytest

from tests.support.api import ok
from tests.support.assistant import assistant_of
from tests.support.dbt import DbtProject
from tests.support.dbt_files import urn
from tests.support.mail import MailServer, delivered
from tests.support.server import Server, wait_until

pytestmark = pytest.mark.heavy

OWNER = {"email": "growth@example.com"}
ORDERS = {
    "name": "orders",
    "config": {"group": "growth"},
    "columns": [{"name": "id", "data_tests": ["not_null", "unique"]}],
}
FILES = {
    "models/orders.sql": "select * from (values (1), (1), (null)) as given (id)",
    "models/schema.yml": {
        "models": [ORDERS],
        "groups": [{"name": "growth", "owner": OWNER}],
        "exposures": [{"name": "weekly", "type": "dashboard", "depends_on": ["ref('orders')"], "owner": OWNER}],
    },
}


def test_failing_tests_show_everywhere_and_make_one_mail(tmp_path, new_postgres):
    url = new_postgres()
    project = DbtProject(tmp_path / "project", url, FILES)
    orders = urn("orders", schema=f"{url.rpartition('/')[2]}.analytics")
    with Server(tmp_path, "--webhook-allow", "127.0.0.1") as server, MailServer() as smtp:
        ok(server.post("/v1/channels", {"name": "mail", "url": smtp.url}))
        project.run("build", code=1)
        server.lakemark("load", project.target)

        [weekly] = server.found(kind="dashboard")
        table, dashboard = (ok(server.get("/v1/quality", urn=one)) for one in (orders, weekly))
        assert (table["status"], [one["status"] for one in table["checks"]]) == ("failing", ["failing"] * 2)
        assert dashboard["upstream_failing"] == [orders]
        with assistant_of(server) as call:
            [[own], [above]] = (entity["health"] for entity in call("get_entities", urns=[orders, weekly]))
        assert (own["status"], own["message"].partition(":")[0]) == ("FAIL", "2 of 2 assertions are failing")
        assert above["message"].startswith("Failing upstream: orders > weekly")

        wait_until(lambda: smtp.mails)
        # The tests fail again. An incident on something else then shows that the notifier has seen that.
        project.run("test", code=1)
        server.lakemark("load", project.target)
        other = urn("other")
        server.write((other, "status", {"removed": False}))
        server.lakemark("watch", other)
        server.lakemark("incident", "raise", other, "Late")
        wait_until(lambda: ok(server.get("/v1/inbox"))["unread"])
        assert "other is failing: Late" in server.lakemark("inbox", "--mark-read").stdout
        delivered(server)

    [(to, mail)] = smtp.mails
    assert (to, mail["subject"]) == (["growth@example.com"], "[Lakemark] orders is failing 2 checks")
    assert all(words in mail.get_content() for words in (*(one["name"] for one in table["checks"]), "weekly"))
