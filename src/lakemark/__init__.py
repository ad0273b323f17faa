"""Lakemark, a metadata catalog. Its public Python is this module, `lakemark.client` and `lakemark.errors`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lakemark.client import Client
else:

    def __getattr__(name):
        """Every module imports this one, and most have no use for the client."""
        if name != "Client":
            raise AttributeError(f"module 'lakemark' has no attribute {name!r}")
        from lakemark.client import Client

        return Client


__version__ = "0.1.0"
__all__ = ["Client", "__version__"]
