"""The most that the HTTP server can do: the same reply to every request."""

import sys

import uvloop

from lakemark.server.processes import http_server


async def app(scope, receive, send):
    headers = [(b"content-type", b"application/json"), (b"content-length", b"2")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": b"{}"})


async def main(app):
    await http_server(app, "127.0.0.1", int(sys.argv[-1])).serve()


if __name__ == "__main__":
    uvloop.run(main(app))
