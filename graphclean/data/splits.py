"""Which rows are for training, and which only for evaluation."""

import numpy as np

from graphclean.errors import InputError, some

TRAINING = ("train", "training")
EVALUATION = ("val", "valid", "validation", "dev", "eval", "test", "testing")


def is_split(name: object) -> bool:
    """Whether `name` names a split."""
    return str(name).strip().casefold() in TRAINING + EVALUATION


def evaluation_rows(splits: np.ndarray) -> np.ndarray:
    """Marks the rows of the evaluation splits. A row without a split is for training."""
    if unknown := sorted({str(name) for name in splits if name is not None and not is_split(name)}):
        raise InputError(f"The splits {some(unknown)} are none of {', '.join(TRAINING + EVALUATION)}. Rename them.")
    evaluation = np.array([str(name).strip().casefold() in EVALUATION for name in splits], dtype=bool)
    # With nothing to train on, the user wants these very rows audited.
    return evaluation & ~evaluation.all()
