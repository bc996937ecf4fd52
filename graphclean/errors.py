"""The exceptions that are about the user's input."""

from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """Input that graphclean cannot use. The message names the cause and the cure."""


class Unreadable(Exception):
    """One example that cannot be read. The run goes on, and the message becomes the row's note."""


def some(items: Iterable[object], most: int = 8) -> str:
    """The first few of `items`, for a message."""
    shown = [repr(str(item)) if isinstance(item, str) else str(item) for item in islice(items, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")
