"""The synthetic cases of a set."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from graphclean.noise.synthetic import corrupt, map_matrix, pair_matrix, symmetric_matrix

SEED = 0
IMAGE_CASES = {"sym": (20, 50, 80), "asym": (10, 20, 30, 40)}


def with_noise(
    train: pd.DataFrame, cases: Mapping[str, Sequence[int]], similar: Mapping[int, int] | None = None
) -> pd.DataFrame:
    """Adds a column such as `noisy_sym20` for each kind and percentage. Classes are numbered in sorted order."""
    classes, codes = np.unique(train["label"], return_inverse=True)
    matrices: dict[str, Callable[[int, float], np.ndarray]] = {
        "sym": symmetric_matrix,
        "pair": pair_matrix,
        "asym": lambda count, rate: map_matrix(count, rate, similar or {}),
    }
    return train.assign(
        **{
            f"noisy_{kind}{percent}": classes[corrupt(codes, matrices[kind](len(classes), percent / 100), SEED)]
            for kind, percents in cases.items()
            for percent in percents
        }
    )
