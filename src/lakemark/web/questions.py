"""Asking before a form is saved: which of several a typed name means, or whether to create something."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from lakemark.api.call import Call, Reply
from lakemark.catalog.core.snapshot import Transaction
from lakemark.model.errors import Conflict
from lakemark.web.forms import Form
from lakemark.web.pages import page, see, write

# The field that holds the answer: a URN, or one of the words for creating.
CHOICE, NEW = "choice", "new"


class Option(NamedTuple):
    value: str
    label: str
    note: str = ""


class Question(Conflict):
    """Raised in a transaction, so that nothing is stored."""

    def __init__(self, message: str, options: Sequence[Option]) -> None:
        super().__init__(message)
        self.options = options


async def save_or_ask(call: Call, form: Form, work: Callable[[Transaction], str]) -> Reply:
    """`work` gives the page to go on to."""
    try:
        return see(await write(call, work))
    except Question as asked:
        return await page(call, "question", 409, message=str(asked), options=asked.options, typed=form.without(CHOICE))
