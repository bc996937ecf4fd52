"""How sure predictions should be."""

from collections.abc import Sequence

import torch
from torch import Tensor

from graphclean.candidates import Candidates
from graphclean.kernels import softmax
from graphclean.noise.model import NoiseModel

SAMPLE, SAMPLE_CELLS = 8192, 400_000
MAX_SHIFT = 0.5
NEWCOMER_PRECISION = 4.0
SHIFT_ROWS = 10
"""Smooths the classes' shifts, so that one label cannot move its own class."""


def stacking_weights(
    experts: Sequence[Tensor], log_likelihood: Tensor, candidates: Candidates, newcomers: int = 0
) -> Tensor:
    """The positive weights under which a sum of held-out logits best explains the given labels through T.

    The last experts, `newcomers` in number, have a normal prior at no weight. Without it, a single wrong label could
    choose whichever of them happens to explain it.
    """
    *experts, log_likelihood = map(candidates.label_free, [*experts, log_likelihood])
    rows = slice(None, None, 1 + len(log_likelihood) // min(SAMPLE, max(2000, SAMPLE_CELLS // log_likelihood.shape[1])))
    stacked, log_likelihood = torch.stack([logits[rows] for logits in experts]), log_likelihood[rows]
    stacked = (stacked - stacked.mean(2, keepdim=True)).flatten(1)
    unit = stacked.std(1) + 1e-6
    stacked /= unit[:, None]
    log_weights, precision = torch.zeros_like(unit), torch.zeros_like(unit)
    precision[len(unit) - newcomers :] = NEWCOMER_PRECISION

    def objective() -> Tensor:
        weights = log_weights.clamp(-12, 6).exp()
        logits = softmax((weights @ stacked).view_as(log_likelihood), log=True)
        joint = logits + log_likelihood
        posterior = softmax(joint)
        # A weak prior keeps every weight finite when the classes are separable.
        prior = 0.05 * log_weights.square() + precision * weights.square() / 2
        slopes = stacked @ (logits.exp() - posterior).flatten() + precision * weights
        log_weights.grad = weights * slopes + 0.1 * log_weights
        return prior.sum() - (joint.amax(1) - posterior.amax(1).log()).sum()

    search = torch.optim.LBFGS([log_weights], max_iter=15, tolerance_change=1e-2, line_search_fn="strong_wolfe")
    search.step(objective)
    return log_weights.clamp(-12, 6).exp() / unit


def temperature(logits: Tensor, noise: NoiseModel) -> float:
    """The divisor under which held-out `logits` best explain the given labels through T."""
    return 1 / float(stacking_weights([logits], noise.log_likelihood, noise.candidates))


def confidence(logits: Tensor) -> float:
    """The mean probability of the predicted class: the accuracy that the predictions claim."""
    return float(softmax(logits).amax(1).mean())


def scale_for(logits: Tensor, target: float) -> float:
    """The factor that gives `logits` the confidence `target`."""
    low, high, logits = 1e-3, 1e2, logits[:: 1 + len(logits) // SAMPLE]
    for _ in range(14):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if confidence(logits * middle) < target else (low, middle)
    return high


def frequency_shift(found: Tensor, expected: Tensor) -> Tensor:
    """One step for the logits, from the `expected` size of each class towards the size that was `found`."""
    return ((found + SHIFT_ROWS) / (expected + SHIFT_ROWS)).log()


def balancing_shift(logits: Tensor, noise: NoiseModel) -> Tensor:
    """What to add to `logits`, so that a class that is predicted less often than it is given gains a little.

    It keeps a class from being absorbed by one that overlaps it, and is too small to move classes that lie apart.
    """
    candidates = noise.candidates
    given = noise.y.bincount(minlength=candidates.classes) + 1e-3
    # Noise makes a rare class look commoner than it is.
    spread = noise.matrix.rate * candidates.classes / (candidates.classes - 1)
    wanted = torch.minimum(given, (given - spread * given.mean()).clamp_min(1e-3) / (1 - spread))
    shift = torch.zeros_like(wanted)
    for _ in range(4):
        predicted = candidates.totals(softmax(logits + candidates.select(shift))) + 1e-3
        shift = (shift + (wanted / predicted).log()).clamp(0, MAX_SHIFT)
    return candidates.select(shift)
