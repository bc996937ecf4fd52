"""What `experiments.speed` times."""

import time
from collections.abc import Callable

import torch


def seconds(work: Callable[[], object]) -> float:
    """The wall time of `work`, including what it left running on a GPU."""
    start = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def race(rivals: dict[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """Each rival's best time. They take turns, so that a slow spell of the machine hits all alike."""
    turns = [{name: seconds(work) for name, work in rivals.items()} for _ in range(repeats)]
    return {name: min(turn[name] for turn in turns) for name in rivals}
