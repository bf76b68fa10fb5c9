"""The twoclicks command line and Python client: `from twoclicks import Client`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from twoclicks.client import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """Import the client on first use, so that the command line starts without it."""
        if name[:1].isupper():
            return getattr(import_module("twoclicks.client"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
