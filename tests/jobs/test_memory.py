import os
import platform
import subprocess
import sys

import pytest

THREADS = """
import ctypes, threading
from lakemark.jobs.memory import limit_arenas

limit_arenas()
together = threading.Barrier(12)
threads = [threading.Thread(target=lambda: (bytearray(10_000), together.wait())) for _ in range(12)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
ctypes.CDLL(None).malloc_stats()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
@pytest.mark.parametrize(("setting", "arenas"), [({}, 4), ({"MALLOC_ARENA_MAX": "7"}, 7)])
def test_threads_share_a_few_arenas_unless_the_operator_says_how_many(setting, arenas):
    environment = {name: value for name, value in os.environ.items() if name != "MALLOC_ARENA_MAX"} | setting
    done = subprocess.run([sys.executable, "-c", THREADS], env=environment, capture_output=True, text=True, check=True)
    assert done.stderr.count("Arena ") == arenas
