"""The synthetic cases that are stored with a set."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from experiments.noise import matrix
from graphclean.noise.synthetic import corrupt

SEED = 0
SYMMETRIC = ("sym20", "sym50", "sym80")
IMAGE_CASES = (*SYMMETRIC, "asym10", "asym20", "asym30", "asym40")


def with_noise(train: pd.DataFrame, cases: Sequence[str], similar: dict[int, int] | None = None) -> pd.DataFrame:
    """Adds a column such as `noisy_sym20` for each case. Classes are numbered in sorted order."""
    classes, codes = np.unique(train["label"], return_inverse=True)
    drawn = {case: corrupt(codes, matrix(case, len(classes), similar, SEED), SEED) for case in cases}
    return train.assign(**{f"noisy_{case}": classes[labels] for case, labels in drawn.items()})
