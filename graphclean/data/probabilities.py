"""The caller's own class probabilities."""

from typing import Any

import numpy as np
import pandas as pd

from graphclean.data.labels import as_values, class_codes
from graphclean.data.tensors import is_tensor
from graphclean.errors import InputError, some

FLOOR = 1e-4


def read_probabilities(pred_probs: Any, classes: pd.Index) -> np.ndarray:
    """Checks `pred_probs`, and returns its logarithm with the columns in the order of `classes`."""
    values = pred_probs.float().numpy(force=True) if is_tensor(pred_probs) else np.asarray(pred_probs, np.float32)
    if values.ndim != 2 or values.shape[1] != len(classes):
        raise InputError(
            f"pred_probs has the shape {values.shape}. It needs one column for each class: {some(classes)}."
        )
    if isinstance(pred_probs, pd.DataFrame) and not isinstance(pred_probs.columns, pd.RangeIndex):
        values = values[:, class_codes(as_values(pred_probs.columns, "columns of pred_probs"), classes).argsort()]
    if len(bad := np.flatnonzero(~((values >= 0).all(1) & (abs(values.sum(1) - 1) < 0.02)))):
        raise InputError(
            f"pred_probs must hold probabilities that sum to 1, which rows {some(bad)} do not. Are they logits?"
        )
    return np.log(values + FLOOR)
