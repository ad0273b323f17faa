"""The Python client for `/v1`. The names listed here are public; the modules behind them are not."""

from lakemark.client.api import Api
from lakemark.client.operations import Client
from lakemark.client.values import (
    Change,
    Check,
    Contact,
    Decided,
    Dependent,
    Edge,
    Entity,
    Hit,
    Impact,
    Lineage,
    LineageNode,
    Owner,
    Quality,
    Suggestion,
    Tag,
    Write,
    Written,
)

__all__ = [
    "Api",
    "Change",
    "Check",
    "Client",
    "Contact",
    "Decided",
    "Dependent",
    "Edge",
    "Entity",
    "Hit",
    "Impact",
    "Lineage",
    "LineageNode",
    "Owner",
    "Quality",
    "Suggestion",
    "Tag",
    "Write",
    "Written",
]
