"""The client's exceptions and warnings."""

import inspect
import warnings
from collections.abc import Iterable


class Error(Exception):
    """Anything that goes wrong in millrace's client."""


class BadInput(Error, ValueError):
    """A pipeline, frame, option or name is wrong. The same call would fail again."""


class Unreachable(Error, ConnectionError):
    """The server or its database is away."""


class DataWarning(UserWarning):
    """Something about the rows or the pipeline may not be as you meant."""


def warn(messages: Iterable[str]) -> None:
    """Blames the first caller outside this package."""
    level = 1
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
        level += 1
    for message in messages:
        warnings.warn(message, DataWarning, stacklevel=level)
