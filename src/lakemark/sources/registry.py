"""Finding the connector for a URL, or for a system's properties."""

import pkgutil
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib import import_module

from lakemark.model.addresses import DATABASE, PASSWORD, URL, USER, Address, UnsupportedDatabase
from lakemark.model.errors import Invalid
from lakemark.sources import connectors
from lakemark.sources.connector import Connector
from lakemark.sources.urls import Url


@cache
def by_platform() -> dict[str, Connector]:
    modules = (import_module(f"{connectors.__name__}.{one.name}") for one in pkgutil.iter_modules(connectors.__path__))
    return {connector.platform: connector for module in modules for connector in module.CONNECTORS}


def connector_of(address: Address) -> Connector:
    return by_platform()[address.platform]


def default_name(address: Address) -> str:
    return connector_of(address).name(address)


def stored_as(address: Address) -> dict[str, str]:
    """The properties of its system."""
    return connector_of(address).properties(address)


def parse_url(text: str) -> Address:
    """A URL that is given to Lakemark, in which an option that would have no effect is a mistake."""
    url = Url(text)
    address = _connector_for(url).parse(url)
    if unknown := url.unknown_options:
        # What does not look like a name may be part of a password.
        name = f' "{unknown[0]}"' if re.fullmatch(r"[\w.-]{1,40}", unknown[0]) else ""
        raise Invalid(f"the URL's option{name} is not allowed; it can have {', '.join(url.known) or 'none'}")
    return _complete(address)


def address_of(properties: Mapping[str, str]) -> Address:
    """A system's. Its URL also serves JDBC clients, so options that are theirs are passed over.

    Masked properties do for finding the host, port and database.
    """
    if not properties.get(URL):
        raise Invalid(f'there is no property "{URL}" to connect with')
    url = Url(properties[URL])
    address = _connector_for(url).parse(url)
    if not address.host:
        return _complete(address)
    database = properties.get(DATABASE) if DATABASE in stored_as(address) else None
    user, password = address.user or properties.get(USER, ""), address.password or properties.get(PASSWORD, "")
    return _complete(replace(address, user=user, password=password, database=database or address.database))


def address_if_any(properties: Mapping[str, str]) -> Address | None:
    try:
        return address_of(properties)
    except Invalid:
        return None


def _connector_for(url: Url) -> Connector:
    """SQLAlchemy's URLs name a driver after a plus sign."""
    for scheme in (url.scheme, url.scheme.partition("+")[0]):
        if found := next((one for one in by_platform().values() if scheme in one.schemes), None):
            return found
    schemes = sorted(scheme for one in by_platform().values() for scheme in one.schemes)
    raise UnsupportedDatabase(f"Lakemark connects only to URLs that begin with one of {', '.join(schemes)}")


def _complete(address: Address) -> Address:
    if "\x00" in address.database + address.user + address.password:
        raise Invalid("a connection's settings cannot hold NUL")
    connector_of(address).validate(address)
    return address
