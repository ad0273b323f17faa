import threading
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer

import pytest

from tests.releases.releases import RELEASES, check_out


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    """The folder of a release's code."""
    return check_out(request.param, tmp_path_factory.mktemp(request.param))


class Keep(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.calls.append((self.headers, self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(204)
        self.end_headers()


@pytest.fixture
def receiver():
    """Where webhooks deliver. `calls` holds the headers and the body of each delivery."""
    with TCPServer(("127.0.0.1", 0), Keep) as server:
        server.calls, server.url = [], f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()
