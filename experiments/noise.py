"""Synthetic noise by name: a kind and a percentage, such as `sym20`."""

import re

import numpy as np

from graphclean.errors import InputError
from graphclean.noise import synthetic

KINDS = ("sym", "uniform", "random", "pair", "asym", "spread", "open")
SPREAD = 10
MAPS = {"cifar10": synthetic.CIFAR10_MAP, "mnist": synthetic.MNIST_MAP}


def parse(noise: str) -> tuple[str, int | None]:
    """The kind and the percentage. A name that ends in no number has no percentage."""
    found = re.fullmatch(r"(\D+?)_?(\d+)", noise)
    return (found[1], int(found[2])) if found else (noise, None)


def is_synthetic(noise: str) -> bool:
    """Whether `noise` names a kind that can be drawn, and a percentage."""
    kind, percent = parse(noise)
    return kind in KINDS and percent is not None and percent <= 100


def matrix(noise: str, classes: int, similar: dict[int, int] | None, seed: int) -> np.ndarray:
    """The noise matrix. `similar` is where `asym` moves each class. `open` changes images and no label."""
    kind, percent = parse(noise)
    rate = (percent or 0) / 100
    match kind:
        case "sym" | "uniform":
            return synthetic.symmetric_matrix(classes, rate, inclusive=kind == "uniform")
        case "random":
            return synthetic.random_matrix(classes, rate, seed)
        case "pair":
            return synthetic.pair_matrix(classes, rate)
        case "spread":
            return synthetic.subset_matrix(classes, rate, min(SPREAD, classes - 1), seed)
        case "asym" if similar:
            return synthetic.map_matrix(classes, rate, similar)
        case "open":
            return np.eye(classes)
    raise InputError(f"{noise} needs similar classes, which only {', '.join(MAPS)} and sets with label_coarse have.")
