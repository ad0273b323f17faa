"""Settings of the allocator and the garbage collector, for a process that serves or indexes."""

import ctypes
import gc
import os
import platform

# From glibc's malloc.h.
_M_ARENA_MAX = -8
_ARENAS = 4


def limit_arenas() -> None:
    """Make threads share their free memory. Call it before they start. glibc's own `MALLOC_ARENA_MAX` wins.

    glibc gives each thread an arena, up to eight a core, and what is freed in one serves no other. Tantivy starts new
    indexing threads at every commit, so in a long ingest arena after arena grows to the size of a segment.
    """
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, _ARENAS)


def tune_collector() -> None:
    """Call it once all is set up. What exists then lasts as long as the process, and a batch makes few cycles."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
