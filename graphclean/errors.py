"""The exceptions that are about the user's input."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice


class InputError(ValueError):
    """Input that graphclean cannot use. The message names the cause and the cure."""


class Unreadable(Exception):
    """One example that cannot be read. The run goes on, and the message becomes the row's note."""


def some(items: Iterable[object], most: int = 8) -> str:
    """The first few of `items`, for a message."""
    shown = [repr(str(item)) if isinstance(item, str) else str(item) for item in islice(items, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def cause(error: BaseException) -> str:
    """Any exception in one line."""
    if isinstance(error, KeyError):
        return f"{error} is missing"
    text = " ".join(str(error).split())
    return text if isinstance(error, InputError | OSError) else f"{type(error).__name__}: {text[:300]}"


@contextmanager
def explained(problem: str) -> Iterator[None]:
    """Turns any failure on the user's file or object into an `InputError` that gives `problem` and the cause."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        raise InputError(f"{problem}: {cause(error)}") from error
