"""This process's rank among those that `torchrun` or `accelerate launch` started."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import NamedTuple

_alone = ContextVar("alone", default=False)


class Place(NamedTuple):
    """A process's rank, from 0, and how many processes work together."""

    rank: int = 0
    size: int = 1

    def share(self, rows: int) -> range:
        """The rows that fall to this process."""
        return range(self.rank, rows, self.size)


def local_rank() -> int | None:
    """The process's number on its machine, if a launcher started it."""
    return int(os.environ["LOCAL_RANK"]) if {"LOCAL_RANK", "RANK", "WORLD_SIZE"} <= os.environ.keys() else None


def place() -> Place:
    """A worker of a pool inherits the launcher's variables, and is no member of its group."""
    if _alone.get() or local_rank() is None or multiprocessing.parent_process():
        return Place()
    return Place(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))


@contextmanager
def alone() -> Iterator[None]:
    """Inside the block this process does all the work and the writing itself, and waits for no other."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def first_only[**Arguments](write: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Makes a function do nothing in any process but the first. The others do not wait for it."""

    @wraps(write)
    def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        if place().rank == 0:
            write(*args, **kwargs)

    return guarded


def hide_progress() -> bool | None:
    """tqdm's `disable`: only the first process shows a bar, and only in a terminal."""
    return place().rank > 0 or None
