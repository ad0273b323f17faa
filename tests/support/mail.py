"""A mail server and a chat server on loopback."""

import email
import email.policy
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from aiosmtpd.controller import Controller

from tests.support.api import ok
from tests.support.server import free_port, wait_until


class MailServer:
    """It can be stopped, and started again on its port."""

    def __init__(self):
        self.port, self.mails, self.unknown, self._controller = free_port(), [], set(), None
        self.url = f"mailto://127.0.0.1:{self.port}?from=lakemark@example.com"

    def __enter__(self):
        self._controller = Controller(self, hostname="127.0.0.1", port=self.port, server_hostname="localhost")
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.unknown:
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.mails.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default)))
        return "250 OK"

    @property
    def recipients(self):
        return sorted(address for addresses, _ in self.mails for address in addresses)


@contextmanager
def chat_server():
    """Takes posts as Mattermost's webhooks do. `posts` holds the text of each, and `status` is the answer."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if server.status == 200:
                server.posts.append(body["text"])
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.status, server.url = [], 200, f"mmost://127.0.0.1:{server.server_port}/thesecrettoken"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def delivered(admin):
    """Waits until no channel has a backlog."""
    wait_until(lambda: not any(one["waiting"] for one in ok(admin.get("/v1/channels"))["channels"]))
