"""The most that the HTTP server can do on PostgreSQL: one SELECT by key on async psycopg, with no rules."""

import asyncio
import sys
from urllib.parse import unquote

import psycopg
import uvloop

from bench import constant
from lakemark.store.postgres_loop import CONNECTIONS

_SQL = (
    "SELECT c.value FROM aspects a JOIN changes c ON c.revision = a.revision"
    " WHERE a.node = (SELECT id FROM nodes WHERE urn = %s) AND a.aspect = 'datasetProperties'"
)


async def main():
    pool = asyncio.Queue()
    for _ in range(CONNECTIONS):
        pool.put_nowait(await psycopg.AsyncConnection.connect(sys.argv[1], autocommit=True))

    async def app(scope, receive, send):
        if scope["path"] == "/health":
            return await constant.app(scope, receive, send)
        db = await pool.get()
        cursor = await db.execute(_SQL, [unquote(scope["raw_path"].removeprefix(b"/aspects/"))], binary=True)
        (body,) = await cursor.fetchone()
        pool.put_nowait(db)
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"%d" % len(body))]})
        return await send({"type": "http.response.body", "body": body})

    await constant.main(app)


if __name__ == "__main__":
    uvloop.run(main())
