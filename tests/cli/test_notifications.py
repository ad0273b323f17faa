import pytest

from lakemark.cli.client import Exit
from tests.support.build import dataset, described
from tests.support.mail import MailServer
from tests.support.server import Server

pytestmark = pytest.mark.heavy


def test_a_channel_is_set_tested_and_removed(tmp_path):
    smtp = MailServer()
    with Server(tmp_path, "--webhook-allow", "127.0.0.1") as server:
        assert "mailto://127.0.0.1" in server.lakemark("channel", "set", "mail", stdin=smtp.url + "\n").stdout
        test = ("channel", "test", "mail", "--to", "ana@example.com")
        assert "cannot be connected to" in server.lakemark(*test, code=Exit.UNAVAILABLE).stderr
        with smtp:
            server.lakemark(*test)
        assert smtp.recipients == ["ana@example.com"]
        assert "mailto" in server.lakemark("channel", "list").stdout
        server.lakemark("channel", "remove", "mail")
        assert "mailto" not in server.lakemark("channel", "list").stdout


def test_watches_are_listed_and_mail_is_turned_off(server):
    server.write(described(dataset("orders")))
    server.lakemark("watch", "orders")
    assert dataset("orders") in server.lakemark("watch").stdout
    server.lakemark("unwatch", "orders")
    assert "nothing" in server.lakemark("watch").stdout
    server.lakemark("inbox", "--no-mail")
    assert not server.get("/v1/inbox").json()["mail"]["wanted"]
