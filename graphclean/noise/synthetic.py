"""Synthetic label noise."""

import numpy as np


def symmetric_matrix(classes: int, rate: float) -> np.ndarray:
    """T when a share `rate` of the labels moves to any other class alike."""
    return np.where(np.eye(classes, dtype=bool), 1 - rate, rate / (classes - 1))


def corrupt(y: np.ndarray, matrix: np.ndarray, seed: int = 0) -> np.ndarray:
    """Draws each row's new label from the row of `matrix` for its class `y`."""
    draws = np.random.default_rng(seed).random(len(y))
    return (draws[:, None] >= matrix.cumsum(1)[y, :-1]).sum(1)
