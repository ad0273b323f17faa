"""Truedat's three forms of error."""

from collections.abc import Iterator
from contextlib import contextmanager

from lakemark.api.door import STATUSES as COMMON_STATUSES
from lakemark.api.door import Failure
from lakemark.model import errors
from lakemark.model.codec import Json


class FieldError(errors.Invalid):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class RuleError(errors.Invalid):
    """The message is a code."""


class GraphError(errors.Invalid):
    pass


STATUSES = {**COMMON_STATUSES, errors.Invalid: 422}


@contextmanager
def blaming(field: str) -> Iterator[None]:
    try:
        yield
    except errors.AlreadyExists:
        raise FieldError(field, "has already been taken") from None


@contextmanager
def coding(error: type[errors.LakemarkError], code: str) -> Iterator[None]:
    try:
        yield
    except error:
        raise RuleError(code) from None


def envelope(failure: Failure) -> Json:
    if isinstance(failure.cause, FieldError):
        return {"errors": {failure.cause.field: [failure.message]}}
    if isinstance(failure.cause, RuleError | GraphError):
        return {"error" if isinstance(failure.cause, RuleError) else "message": failure.message}
    # A failed login has the first key in Truedat, and a bad token the second.
    return {"errors": {"detail": failure.message}, **({"message": failure.message} if failure.status == 401 else {})}
