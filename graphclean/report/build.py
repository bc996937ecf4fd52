"""From a method's judgement to the report, in the user's own labels and rows."""

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

from graphclean.data.labels import Labels
from graphclean.noise.matrix import noise_matrix
from graphclean.report.report import Report
from graphclean.training.problem import Judgement


def build_report(
    judgement: Judgement,
    labels: Labels,
    duplicates: Tensor,
    unreadable: dict[int, str],
    index: pd.Index,
    notices: list[str],
) -> Report:
    """Builds the report. `judgement` and `duplicates` cover the readable rows only."""
    rows = np.setdiff1d(np.arange(len(index)), list(unreadable))
    y, posterior = torch.as_tensor(labels.codes[rows]), judgement.posterior.cpu()
    verified = torch.as_tensor(labels.verified[rows])
    certain = verified >= 0
    posterior = posterior.index_put((certain,), F.one_hot(verified[certain], len(labels.classes)).to(posterior))
    doubts = judgement.doubts | dict.fromkeys(certain.nonzero()[:, 0].tolist(), "verified")
    probabilities, labelled = judgement.logits.cpu().double().softmax(1), y >= 0
    # Summing the other classes keeps small probabilities apart, where one minus the label's would round to zero.
    others = posterior.scatter(1, y.clamp_min(0)[:, None], 0)
    error = torch.where(labelled, others.sum(1).clamp(0, 1), torch.nan)
    wrong = error > 0.5
    review = (probabilities.argmax(1) != y) & labelled
    review[list(doubts)] = True
    review &= ~certain
    notes = np.full(len(rows), "", dtype=object)
    notes[list(doubts)] = list(doubts.values())
    notes[(wrong & ~certain).numpy()] = ""

    readable = pd.DataFrame(
        {
            "suggested_label": labels.classes[torch.where(wrong, others.argmax(1), posterior.argmax(1)).numpy()],
            "error_probability": error.numpy(),
            "status": np.select(
                [~labelled.numpy(), wrong.numpy(), review.numpy()], ["unlabelled", "wrong", "review"], "ok"
            ),
            "duplicate_group": _numbered(duplicates.cpu().numpy()),
            "note": notes,
        },
        index=rows,
    )
    table = readable.astype({"suggested_label": object}).reindex(range(len(index)))
    table.loc[list(unreadable), "status"] = "unreadable"
    table.loc[list(unreadable), "note"] = list(unreadable.values())
    table["suggested_label"] = _typed(table["suggested_label"].to_numpy())
    table.insert(0, "given_label", _typed(labels.given))
    if unreadable:
        notices = [*notices, f"{len(unreadable):,} of the rows cannot be read. The note of each gives the reason."]
    matrix = noise_matrix(posterior[labelled], y[labelled]).numpy()
    return Report(
        table.set_axis(index),
        pd.DataFrame(probabilities.numpy(), rows, labels.classes).reindex(range(len(index))).set_axis(index),
        pd.DataFrame(matrix, labels.classes.rename("true"), labels.classes.rename("given")),
        float(error.nanmean()),
        [*labels.notices, *notices, *judgement.notices],
    )


def _numbered(duplicates: np.ndarray) -> pd.arrays.IntegerArray:
    """Numbers the groups from 0 in the order of their first rows. A row without duplicates has no number."""
    codes = pd.factorize(np.where(duplicates < 0, np.nan, duplicates))[0]
    return pd.arrays.IntegerArray(codes.astype(np.int64), codes < 0)


def _typed(values: np.ndarray) -> pd.Series:
    """Labels in their natural dtype. Beside a missing value, integers must not turn into floats."""
    column = pd.Series(values, dtype=object)
    return column.where(column.notna(), None) if column.hasnans else column.infer_objects()
