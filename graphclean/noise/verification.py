"""What verified rows teach about the others: where the cut-off lies, and how much noise there is."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

SLOPE_SPREAD, OFFSET_SPREAD, CLASS_SPREAD, BAND_SPREAD = 0.3, 1.5, 0.3, 1.0
BANDS = 6
DRAWS = 400


class Recalibration(NamedTuple):
    """The new error probability of every row, and a 95% interval for the share of wrong labels."""

    error: Tensor
    interval: tuple[float, float]


def recalibrate(error: Tensor, y: Tensor, checked: Tensor, was_wrong: Tensor) -> Recalibration:
    """Refits a slope and offsets on the log-odds of an error, with a prior at no change.

    The fit is conditional on each row's score, so it does not matter that suspects are checked more often than other
    rows. For the interval, each band of the ranking may also be off on its own, so it stays wide where nobody looked.

    Args:
        error: `[rows]`, the error probabilities. For a checked row, the one that it would have had unchecked.
        y: The given classes.
        checked: Marks the verified rows.
        was_wrong: Whether the label of a checked row was wrong.
    """
    # Far from the cut-off, log-odds overstate how sure we are, so they are drawn in.
    score = 4 * (error.double().logit(1e-15) / 4).asinh()
    seen = y[checked].unique()
    columns = [
        score[:, None] * SLOPE_SPREAD,
        torch.full_like(score, OFFSET_SPREAD)[:, None],
        (y[:, None] == seen) * CLASS_SPREAD,
    ]
    features = torch.cat(columns, 1)
    weights, _ = _fit(features[checked], score[checked], was_wrong[checked].double())
    refitted = torch.where(checked, was_wrong.double(), (score + features @ weights).sigmoid())

    band = (BANDS * (score.argsort(descending=True).argsort() / len(score)).sqrt()).long()
    features = torch.cat([features, F.one_hot(band, BANDS) * BAND_SPREAD], 1)
    weights, precision = _fit(features[checked], score[checked], was_wrong[checked].double())
    generator = torch.Generator().manual_seed(0)
    noise = torch.randn(len(weights) + 1, DRAWS, generator=generator, dtype=torch.double)
    draws = weights[:, None] + torch.linalg.solve_triangular(torch.linalg.cholesky(precision).T, noise[1:], upper=True)
    others = (~checked).nonzero()[:, 0]
    sample = others[:: 1 + len(others) // 10_000]
    p, scale = (score[sample, None] + features[sample] @ draws).sigmoid(), len(others) / max(1, len(sample))
    counts = was_wrong[checked].sum() + (scale * p.sum(0) + noise[0] * (scale * (p * (1 - p)).sum(0)).sqrt()).clamp(
        0, len(others)
    )
    low, high = (counts / len(score)).quantile(counts.new_tensor([0.025, 0.975])).tolist()
    rate = float(refitted.mean())
    return Recalibration(refitted, (min(low, rate), max(high, rate)))


def _fit(features: Tensor, offset: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Logistic regression with a standard normal prior, by damped Newton steps. Returns its mode and precision."""
    weights = features.new_zeros(features.shape[1])
    for _ in range(40):
        p = (offset + features @ weights).sigmoid()
        precision = (features.T * (p * (1 - p))) @ features + torch.eye(len(weights))
        step = torch.linalg.solve(precision, features.T @ (target - p) - weights)
        weights = weights + step / step.norm().clamp_min(1)
    return weights, precision
