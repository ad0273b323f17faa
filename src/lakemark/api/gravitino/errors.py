"""Gravitino's errors. Its client chooses an exception by `code` and `type`, never by the HTTP status."""

from collections.abc import Iterator
from contextlib import contextmanager

from lakemark.api.door import STATUSES as COMMON_STATUSES
from lakemark.api.door import Failure
from lakemark.model import errors
from lakemark.model.codec import Json
from lakemark.model.errors import LakemarkError, clip


class Refusal(LakemarkError):
    """An error whose `type` names a kind of object."""

    code = 1001

    def __init__(self, type_: str, message: str) -> None:
        super().__init__(message)
        self.type = f"{type_}Exception"


def _title(word: str) -> str:
    return "".join(part[0].upper() + part[1:] for part in word.split())


class Illegal(Refusal, errors.Invalid):
    pass


class NoSuch(Refusal, errors.NotFound):
    code = 1003

    def __init__(self, word: str, name: object, because: "NoSuch | None" = None) -> None:
        cause = f", as {because}" if because else ""
        super().__init__(f"NoSuch{_title(word)}", f'the {word} "{clip(str(name))}" does not exist{cause}')
        self.word, self.name = word, name


class Failed(Refusal, errors.Invalid):
    """Bad input that Gravitino reports as a failure of its own, and so its clients expect as one."""

    code = 1002

    def __init__(self, message: str) -> None:
        super().__init__("GravitinoRuntime", message)


class Duplicate(Refusal, errors.Conflict):
    code = 1004


class Exists(Duplicate):
    def __init__(self, word: str, name: str, message: str | None = None) -> None:
        super().__init__(f"{_title(word)}AlreadyExists", message or f'the name "{clip(name)}" is taken')


@contextmanager
def refusing_taken(word: str, name: str) -> Iterator[None]:
    """Gives the catalog's refusal of a name the type that the client expects for this kind of object."""
    try:
        yield
    except errors.AlreadyExists as error:
        raise Exists(word, name, str(error)) from None


class NonEmpty(Refusal, errors.Conflict):
    code = 1005

    def __init__(self, word: str, name: str, flag: str) -> None:
        super().__init__(f"NonEmpty{_title(word)}", f'the {word} "{clip(name)}" is not empty; send {flag}=true')


class Unsupported(Refusal):
    code = 1006

    def __init__(self, message: str) -> None:
        super().__init__("UnsupportedOperation", message)


class Unreachable(Refusal):
    code = 1007

    def __init__(self, message: str) -> None:
        super().__init__("ConnectionFailed", message)


class NotInUse(Refusal, errors.Conflict):
    code = 1009

    def __init__(self, word: str, name: str) -> None:
        super().__init__(f"{_title(word)}NotInUse", f'the {word} "{clip(name)}" is disabled; enable it first')


class InUse(Refusal, errors.Conflict):
    code = 1010

    def __init__(self, word: str, name: str) -> None:
        message = f'the {word} "{clip(name)}" is in use; disable it first, or send force=true'
        super().__init__(f"{_title(word)}InUse", message)


class NotAcceptable(errors.Invalid):
    pass


# SeaTunnel would retry a 501.
STATUSES = {**COMMON_STATUSES, Unsupported: 405, NotAcceptable: 406}
_BY_STATUS = {
    401: (1011, "UnauthorizedException"),
    403: (1008, "ForbiddenException"),
    404: (1003, "NotFoundException"),
    405: (1006, "UnsupportedOperationException"),
    409: (1004, "AlreadyExistsException"),
}


def envelope(failure: Failure) -> Json:
    if isinstance(failure.cause, Refusal):
        code, type_ = failure.cause.code, failure.cause.type
    else:
        general = (1001, "IllegalArgumentException") if failure.status < 429 else (1002, "RuntimeException")
        code, type_ = _BY_STATUS.get(failure.status, general)
    # The Python client uses the message as a format string.
    return {"code": code, "type": type_, "message": failure.message.replace("%", "%%")}
