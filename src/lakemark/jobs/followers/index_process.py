"""The server's side of a second process that follows the log into the embedded index, while much is being written.

Building documents and committing are both Python, so in one process they take turns at the GIL, and requests with them.
"""

import logging
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from lakemark.search.embedded.index import TantivyIndex
from lakemark.search.engine import IndexFailure, Position
from lakemark.store.store import Store

log = logging.getLogger(__name__)
# -P keeps the working folder out of its imports.
_COMMAND = (sys.executable, "-P", "-m", "lakemark.jobs.followers.index_child")


class IndexProcess:
    def __init__(self, store: Store) -> None:
        settings = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        # In a session of its own, so that Ctrl-C reaches only the server, which then ends it in good order.
        self._process = subprocess.Popen(
            _COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=settings, start_new_session=True
        )
        self._position = Position()
        # Through the pipe, as the database's URL may hold a password.
        setup = (store.database, store.registry.extensions, logging.getLogger().level)
        self._starting = threading.Thread(target=self._start, args=setup, name="index-process", daemon=True)
        self._starting.start()

    @property
    def is_starting(self) -> bool:
        return self._starting.is_alive()

    def follow(self, index: TantivyIndex) -> None:
        """Returns when it has committed some more of the log, which must go on past the index's position."""
        # Only one process can write to an index.
        index.close()
        self._send("follow", index.folder, index.position)
        while self._position.revision <= index.position.revision:
            self._receive()
        index.reload(self._position)

    def is_merging(self) -> bool:
        return bool(self._ask("is_merging"))

    def close(self) -> None:
        """Lets its commit and its merges finish."""
        self._starting.join()
        with suppress(IndexFailure):
            self._ask("close")
        with suppress(OSError):
            self._process.communicate()

    def _start(self, *setup: object) -> None:
        try:
            self._ask("open", *setup)
        except IndexFailure as error:
            log.error("the indexing process did not start", extra={"cause": str(error)})
            self._process.kill()

    def _ask(self, *request: object) -> Any:
        self._send(*request)
        while (message := self._receive())[0] != "reply":
            pass
        return message[1]

    def _send(self, *request: object) -> None:
        assert self._process.stdin
        # If the pipe is broken, the next read says why.
        with suppress(OSError):
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()

    def _receive(self) -> tuple[str, Any]:
        assert self._process.stdout
        try:
            kind, content = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self._process.kill()
            raise IndexFailure(f"the indexing process ended with status {self._process.wait()}") from None
        if kind == "committed":
            self._position = content
        elif kind == "logged":
            logging.getLogger(content.name).handle(content)
        elif kind == "failed":
            raise IndexFailure(content)
        return kind, content
