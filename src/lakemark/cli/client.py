"""What the commands that talk to a server share."""

from enum import IntEnum
from typing import Annotated
from urllib.parse import quote

import typer

from lakemark.cli.output import complain
from lakemark.client import Client
from lakemark.client.api import ANOTHER_URL, NOT_A_URL
from lakemark.client.api import DEFAULT_URL as DEFAULT_URL
from lakemark.model.errors import Invalid, LakemarkError, NotFound, Overloaded, SetupError, Unavailable

Url = Annotated[str, typer.Option("--url", envvar="LAKEMARK_URL", help="The server.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


class Exit(IntEnum):
    NOT_FOUND = 1
    # 2 is a mistake in the command line.
    REFUSED = 3
    UNAVAILABLE = 4
    SETUP = 5
    DAMAGED = 6
    WOULD_DROP = 7


class Failed(Exception):
    def __init__(self, code: Exit, message: str) -> None:
        super().__init__(message)
        self.code = code


def failure_of(error: LakemarkError) -> Failed:
    """With its exit code, and its advice in the words of the command line."""
    codes = {
        NotFound: Exit.NOT_FOUND,
        Overloaded: Exit.UNAVAILABLE,
        Unavailable: Exit.UNAVAILABLE,
        SetupError: Exit.SETUP,
    }
    code = next((code for kind, code in codes.items() if isinstance(error, kind)), Exit.REFUSED)
    return Failed(code, str(error).replace(ANOTHER_URL, "or give --url."))


def segment(name: str) -> str:
    """Dots are escaped too, or a name of two dots would climb the path."""
    return quote(name, safe="", errors="replace").replace(".", "%2E")


def connect(url: str) -> Client:
    """Credentials have no flags, as other users can read a process's arguments."""
    try:
        return Client(url, on_warning=lambda text: complain(f"warning: {text}"))
    except Invalid as error:
        if str(error).endswith(NOT_A_URL):
            raise typer.BadParameter(NOT_A_URL, param_hint="--url") from None
        raise
