"""Reading any source through its connector."""

from collections.abc import Iterator
from contextlib import contextmanager

from lakemark.model import limits
from lakemark.model.addresses import URL, Address, ConnectionFailed
from lakemark.model.errors import TooLarge, Unavailable
from lakemark.model.secret_masks import masked
from lakemark.model.source_tables import SourceDatabase
from lakemark.sources.connector import Advance, cause
from lakemark.sources.registry import connector_of


def check(address: Address) -> None:
    with failing_clearly(address):
        connector_of(address).check(address)


def read_source(address: Address, reading: Advance, tracing: Advance) -> SourceDatabase:
    """All of it, with the lineage of its views."""
    from lakemark.sources.sql.views import Tracer

    connector = connector_of(address)
    with failing_clearly(address):
        found = connector.read(address, reading)
    limit_columns(sum(len(table.columns) for table in found.tables))
    tracer = Tracer(connector, address, found.tables)
    views = [table for table in found.tables if table.kind != "table" and table.is_described]
    for number, view in enumerate(views):
        tracing(number / len(views))
        tracer.trace(view)
    return found


def limit_columns(count: int) -> None:
    if count > limits.CRAWL_COLUMNS:
        raise TooLarge(f"the source has over {limits.CRAWL_COLUMNS:,} columns, which is the limit")


@contextmanager
def failing_clearly(address: Address) -> Iterator[None]:
    """Each library has errors of its own, and any of them may quote a password."""
    connector = connector_of(address)
    try:
        yield
    except ImportError as error:
        extra = f"install Lakemark with its {connector.extra} extra, as in `pip install '.[{connector.extra}]'`"
        raise ConnectionFailed(f"the server lacks {error.name or 'a library'}; {extra}") from None
    except (TooLarge, Unavailable):
        raise
    except Exception as error:
        shown = masked(URL, connector.url(address)).removeprefix("jdbc:")
        raise ConnectionFailed(f"cannot read {shown}: {cause(error, address)}") from None
