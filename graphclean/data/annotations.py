"""All that a caller says about the rows, checked against them before any work starts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from graphclean.data.inputs import Inputs, read_inputs
from graphclean.data.labels import Labels, as_values, read_labels
from graphclean.data.probabilities import read_probabilities
from graphclean.errors import InputError, some


@dataclass
class Annotated:
    """Examples with their labels.

    Attributes:
        inputs: The examples.
        labels: The given and the verified labels.
        groups: Equal for rows that belong together, and -1 for a row on its own.
        outside: The logarithm of the caller's own held-out probabilities.
    """

    inputs: Inputs
    labels: Labels
    groups: np.ndarray
    outside: np.ndarray | None


def annotate(
    X: Any, y: Any, verified: Any = None, groups: Any = None, pred_probs: Any = None, classes: pd.Index | None = None
) -> Annotated:
    """Checks the arguments of `audit` and `fit`. With `classes`, no other label is accepted."""
    inputs = read_inputs(X)
    if (
        isinstance(y, pd.Series)
        and not isinstance(X, pd.Series | pd.DataFrame | Inputs)
        and len(y) == len(inputs.index)
    ):
        inputs = replace(inputs, index=y.index)

    def checked(name: str, given: Any, values: np.ndarray) -> np.ndarray:
        if len(values) != len(inputs.index):
            raise InputError(
                f"X has {len(inputs.index):,} rows and {name} has {len(values):,}. They must match, row for row."
            )
        indexed = all(isinstance(value, pd.Series | pd.DataFrame) for value in (given, X))
        if indexed and not X.index.equals(given.index) and X.index.isin(given.index).all():
            raise InputError(
                f"X and {name} have the same index in different orders. Pass {name}.loc[X.index] to match them by "
                f"index, or {name}.to_numpy() to match them by position."
            )
        return values

    given = checked("y", y, as_values(y, "labels"))
    if isinstance(verified, Mapping):
        verified = _by_position(verified, inputs.index)
    truth = None if verified is None else checked("verified", verified, as_values(verified, "verified labels"))
    labels = read_labels(given, truth, classes)
    group_codes = (
        np.full(len(given), -1)
        if groups is None
        else pd.factorize(checked("groups", groups, as_values(groups, "groups")))[0]
    )
    outside = (
        None
        if pred_probs is None
        else checked("pred_probs", pred_probs, read_probabilities(pred_probs, labels.classes))
    )
    return Annotated(inputs, labels, group_codes, outside)


def _by_position(verified: Mapping[Any, Any], index: pd.Index) -> list[Any]:
    if not index.is_unique:
        raise InputError("The index of X repeats, so verified cannot name rows by it. Pass one value for each row.")
    if unknown := [row for row in verified if row not in index]:
        raise InputError(f"verified names the rows {some(unknown)}, which X does not have.")
    return [verified.get(row) for row in index]
