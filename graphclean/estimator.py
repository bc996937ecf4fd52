"""`audit`: check the input once, embed it, and let a method judge it."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from graphclean.data.inputs import read_inputs
from graphclean.data.labels import as_values, read_labels
from graphclean.data.probabilities import read_probabilities
from graphclean.dualgraph.method import DualGraphMethod
from graphclean.encoders.base import embed
from graphclean.encoders.factory import EncoderChoice, create_encoder
from graphclean.errors import InputError
from graphclean.graph.layout import Layout
from graphclean.hardware import pick_device, seeded
from graphclean.methods import resolve_method
from graphclean.report.build import build_report
from graphclean.report.report import Report
from graphclean.training.problem import Problem


def audit(
    X: Any,
    y: Any,
    *,
    method: str | DualGraphMethod = "dualgraph",
    encoder: EncoderChoice = None,
    groups: Any = None,
    pred_probs: Any = None,
    random_state: int | None = 0,
    device: str | torch.device | None = None,
) -> Report:
    """Finds the wrong labels.

    Args:
        X: Texts, image paths, PIL images, a batch of image arrays, a dense or sparse matrix, or a pandas or Hugging
            Face column of those.
        y: One label a row. A row with a missing label gets a suggestion.
        method: A name from `list_methods()`, or a method object.
        encoder: A pretrained model's name or folder, or an `nn.Module`. The default suits `X`.
        groups: One value a row, equal for rows that belong together. They share a fold and do not support each other.
        pred_probs: Your own held-out class probabilities, which join the prior. The columns are the sorted classes,
            unless a DataFrame names them.
        random_state: The seed. `None` draws a new one.
        device: By default, a CUDA GPU if there is one.

    Raises:
        InputError: If the input cannot be used. The message names the cause.
    """
    chosen, target = resolve_method(method), pick_device(device)
    inputs, labels = read_inputs(X), read_labels(y)
    rows = len(inputs.index)
    group_codes = np.full(rows, -1) if groups is None else pd.factorize(as_values(groups, "groups"))[0]
    outside = None if pred_probs is None else read_probabilities(pred_probs, labels.classes)
    for name, given, checked in (
        ("y", y, labels.codes),
        ("groups", groups, group_codes),
        ("pred_probs", pred_probs, outside),
    ):
        if checked is not None:
            _check_rows(name, given, len(checked), X, rows)
    index = y.index if isinstance(y, pd.Series) and not isinstance(X, pd.Series | pd.DataFrame) else inputs.index

    with seeded(random_state, target):
        model, notices = create_encoder(encoder, inputs)
        embeddings, reading = embed(model, inputs.items, target)
    readable = np.setdiff1d(np.arange(rows), list(reading.unreadable))

    def tensor(values: np.ndarray) -> Tensor:
        return torch.as_tensor(values[readable], device=target)

    codes = tensor(labels.codes)
    if len(codes[codes >= 0].unique()) < 2:
        reason = next(iter(reading.unreadable.values()))
        raise InputError(f"The rows that can be read hold fewer than two classes. The first that cannot: {reason}.")
    problem = Problem(
        codes,
        list(labels.classes),
        torch.zeros_like(codes, dtype=torch.bool),
        tensor(group_codes),
        None if outside is None else tensor(outside),
    )
    with seeded(random_state, target):
        layout = Layout.of(embeddings[readable], problem.y, problem.groups)
        judgement = chosen.judge(problem, layout)
    return build_report(
        judgement, labels, layout.duplicate_groups(), reading.unreadable, index, notices + reading.notices
    )


def _check_rows(name: str, given: Any, length: int, X: Any, rows: int) -> None:
    if length != rows:
        raise InputError(f"X has {rows:,} rows and {name} has {length:,}. They must match, row for row.")
    both_indexed = all(isinstance(value, pd.Series | pd.DataFrame) for value in (given, X))
    if both_indexed and not X.index.equals(given.index) and X.index.isin(given.index).all():
        raise InputError(
            f"X and {name} have the same index in different orders. Pass {name}.loc[X.index] to match them by index, "
            f"or {name}.to_numpy() to match them by position."
        )
