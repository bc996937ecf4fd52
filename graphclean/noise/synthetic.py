"""Synthetic label noise. Classes are numbers from 0, and `T[i, j]` is the probability that i is labelled j."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax
from scipy.stats import truncnorm

from graphclean.errors import InputError

CIFAR10_MAP = {9: 1, 2: 0, 4: 7, 3: 5, 5: 3}
"""Truck to automobile, bird to airplane, deer to horse, and cat and dog both ways."""
MNIST_MAP = {7: 1, 2: 7, 3: 8, 5: 6, 6: 5}


def symmetric_matrix(classes: int, rate: float, inclusive: bool = False) -> np.ndarray:
    """A share `rate` of the labels moves to any other class, or with `inclusive` to any class, its own too."""
    targets = np.ones((classes, classes)) - (0 if inclusive else np.eye(classes))
    return _moving(targets, rate)


def pair_matrix(classes: int, rate: float) -> np.ndarray:
    """A share `rate` of each class moves to the next."""
    return map_matrix(classes, rate, cycles([range(classes)]))


def map_matrix(classes: int, rate: float, mapping: Mapping[int, int]) -> np.ndarray:
    """A share `rate` of each class in `mapping` moves to the class that it maps to."""
    return _moving(np.eye(classes)[[mapping.get(label, label) for label in range(classes)]], rate)


def cycles(groups: Sequence[Sequence[int]]) -> dict[int, int]:
    """The map from each class to the next in its group, such as a CIFAR-100 superclass or five adjacent numbers."""
    return {label: group[(position + 1) % len(group)] for group in groups for position, label in enumerate(group)}


def random_matrix(classes: int, rate: float, seed: int = 0) -> np.ndarray:
    """A share `rate` of each class moves to the others, in proportions drawn evenly from the simplex."""
    return _moving(np.random.default_rng(seed).exponential(size=(classes, classes)) * (1 - np.eye(classes)), rate)


def subset_matrix(classes: int, rate: float, spread: int, seed: int = 0) -> np.ndarray:
    """A share `rate` of each class moves evenly to `spread` other classes, drawn for that class."""
    if not 0 < spread < classes:
        raise InputError(f"spread is {spread}, and must be from 1 to {classes - 1}.")
    draws = np.random.default_rng(seed).random((classes, classes)) + np.eye(classes)
    return _moving(draws.argsort(1).argsort(1) < spread, rate)


def corrupt(y: np.ndarray, matrix: np.ndarray, seed: int = 0) -> np.ndarray:
    """Draws each row's new label from the row of `matrix` for its original class."""
    return draw(matrix[y], seed)


def instance_dependent(x: np.ndarray, y: np.ndarray, rate: float, seed: int = 0) -> np.ndarray:
    """Each row's label distribution under the noise of Xia et al. (2020). `draw` turns it into labels.

    A row's own rate is normal around `rate`, and where it moves depends on its features. They are scaled to a mean
    length of 3, so that pixels and unit-length embeddings get noise that is equally sharp.
    """
    rng, classes, x = np.random.default_rng(seed), y.max() + 1, x.reshape(len(x), -1).astype(float)
    x *= 3 / np.linalg.norm(x, axis=1).mean()
    rates = truncnorm.rvs(-rate / 0.1, (1 - rate) / 0.1, rate, 0.1, (len(y), 1), random_state=rng)
    scores = np.empty((len(y), classes))
    for label in range(classes):
        scores[y == label] = x[y == label] @ rng.normal(size=(x.shape[1], classes))
    own = np.eye(classes, dtype=bool)[y]
    return np.where(own, 1 - rates, rates * softmax(np.where(own, -np.inf, scores), 1))


def open_set(x: Sequence[Any], outsiders: Sequence[Any], rate: float, seed: int = 0) -> tuple[list[Any], np.ndarray]:
    """Replaces a share `rate` of the examples by `outsiders` of no class. Returns them all, and which were replaced."""
    rng, count = np.random.default_rng(seed), round(rate * len(x))
    if not 0 <= count <= min(len(x), len(outsiders)):
        raise InputError(
            f"A rate of {rate} needs {count:,} of the {len(x):,} rows and of the {len(outsiders):,} outsiders."
        )
    replaced, picks = rng.permutation(len(x)) < count, iter(rng.permutation(len(outsiders)).tolist())
    return [outsiders[next(picks)] if out else item for item, out in zip(x, replaced, strict=True)], replaced


def draw(distributions: np.ndarray, seed: int = 0) -> np.ndarray:
    """One class from each row of probabilities."""
    draws = np.random.default_rng(seed).random(len(distributions))
    return (draws[:, None] >= distributions.cumsum(1)[:, :-1]).sum(1)


def _moving(targets: np.ndarray, rate: float) -> np.ndarray:
    if not 0 <= rate <= 1:
        raise InputError(f"The noise rate is {rate}, and must be a share from 0 to 1.")
    return (1 - rate) * np.eye(len(targets)) + rate * targets / targets.sum(1, keepdims=True)
