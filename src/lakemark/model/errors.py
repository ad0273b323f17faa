"""Every error that a caller can cause or has to handle. Each door maps these to its own envelope."""

from typing import Self


class LakemarkError(Exception):
    """The root. The message names the thing, the cause and, where it helps, what to do."""

    def within(self, context: str) -> Self:
        """Say where the error happened, keeping its type."""
        self.args = (f"{context}: {self}",)
        return self


class Invalid(LakemarkError):
    """The request cannot be understood."""


class InvalidValue(Invalid):
    """The request is well formed, but a URN or an aspect value breaks the model."""


class Cycle(InvalidValue):
    """Something would be inside itself."""


class UnknownAspect(InvalidValue):
    """The registry lacks the entity type or the aspect, or does not allow the two together."""


class TimedOut(Invalid):
    """The client was too slow in sending the request."""


class TooLarge(LakemarkError):
    """A stated limit was passed."""


class NotFound(LakemarkError):
    pass


class Conflict(LakemarkError):
    """The request contradicts what is stored."""


class AlreadyExists(Conflict):
    pass


class NotEmpty(Conflict):
    """It cannot be deleted while it holds something."""


class PreconditionFailed(LakemarkError):
    pass


class Unauthenticated(LakemarkError):
    """The credentials are missing or wrong."""


class Forbidden(LakemarkError):
    pass


class Expired(LakemarkError):
    """The thing existed, but is no longer kept."""


class Overloaded(LakemarkError):
    """Too much of something is open at once; trying later can succeed."""

    def __init__(self, message: str, retry_seconds: int = 1) -> None:
        super().__init__(message)
        self.retry_seconds = retry_seconds


class Unavailable(LakemarkError):
    """The database or the index cannot answer now; trying later can succeed."""


class KeyUnavailable(Unavailable):
    """The key to the stored secrets is missing or wrong. Nothing is lost, as long as it can be put back."""


class SetupError(LakemarkError):
    """Lakemark cannot start with these settings or this data folder."""


def clip(text: str, limit: int = 300) -> str:
    """Shorten a caller's text for quoting in a message."""
    return text if len(text) <= limit else text[:limit] + "..."
