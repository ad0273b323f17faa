"""Warnings about changes that were made, gathered for whoever asked for those."""

from collections.abc import Iterable
from contextvars import ContextVar

_gathered: ContextVar[list[str]] = ContextVar("warnings")


def gather_warnings() -> list[str]:
    """The list that the writes of this task will add to."""
    found: list[str] = []
    _gathered.set(found)
    return found


def warn(warnings: Iterable[str]) -> None:
    _gathered.get([]).extend(warnings)
