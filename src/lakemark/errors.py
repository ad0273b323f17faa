"""The errors that `lakemark.Client` raises. Most are the server's own classes."""

from collections.abc import Sequence

from lakemark.model.errors import (
    Conflict,
    Expired,
    Forbidden,
    Invalid,
    LakemarkError,
    NotFound,
    Overloaded,
    PreconditionFailed,
    TooLarge,
    Unauthenticated,
    Unavailable,
)

__all__ = [
    "AmbiguousName",
    "Conflict",
    "Expired",
    "Forbidden",
    "Invalid",
    "JobFailed",
    "LakemarkError",
    "NotFound",
    "Overloaded",
    "PreconditionFailed",
    "TooLarge",
    "Unauthenticated",
    "Unavailable",
    "UnknownName",
]


class AmbiguousName(Invalid):
    """Several entities have the name. `candidates` are their URNs."""

    def __init__(self, message: str, name: str = "", candidates: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.name, self.candidates = name, list(candidates)


class UnknownName(NotFound):
    """Nothing has the name. `candidates` are the URNs of the best search hits for it."""

    def __init__(self, message: str, name: str = "", candidates: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.name, self.candidates = name, list(candidates)


class JobFailed(LakemarkError):
    """The server accepted a job, and could not finish it."""
