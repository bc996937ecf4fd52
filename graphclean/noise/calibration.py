"""How sure predictions should be."""

import torch
from torch import Tensor

from graphclean.noise.matrix import label_log_likelihood

SAMPLE, SAMPLE_CELLS = 8192, 400_000
MAX_LIFT = 0.5


def blend(experts: list[Tensor], evidence: Tensor) -> tuple[Tensor, float]:
    """Finds the positive weights under which a sum of held-out logits best explains the given labels.

    With one expert, that is its temperature.

    Returns:
        The weights, and the mean loss through the noise matrix.
    """
    rows = slice(None, None, 1 + len(evidence) // min(SAMPLE, max(2000, SAMPLE_CELLS // evidence.shape[1])))
    stacked = torch.stack([logits - logits.mean(1, keepdim=True) for logits in experts])
    unit = stacked.flatten(1).std(1) + 1e-6
    sample, sample_evidence = stacked[:, rows] / unit[:, None, None], evidence[rows]
    flat = sample.flatten(1)
    log_weights = torch.zeros_like(unit)

    def objective() -> Tensor:
        weights = log_weights.clamp(-12, 6).exp()
        logits = (weights @ flat).view_as(sample_evidence).log_softmax(1)
        joint = logits + sample_evidence
        posterior = joint.softmax(1)
        # A weak prior keeps the weights finite when the classes are separable.
        log_weights.grad = weights * (flat @ (logits.exp() - posterior).flatten()) + 0.1 * log_weights
        return 0.05 * log_weights.square().sum() - (joint.amax(1) - posterior.amax(1).log()).sum()

    search = torch.optim.LBFGS([log_weights], max_iter=15, tolerance_change=1e-2, line_search_fn="strong_wolfe")
    search.step(objective)
    weights = log_weights.clamp(-12, 6).exp() / unit
    return weights, -float(label_log_likelihood(torch.tensordot(weights, stacked, 1), evidence).mean())


def confidence(logits: Tensor) -> float:
    """The mean probability of the predicted class: the accuracy that the predictions claim."""
    return float(logits.softmax(1).amax(1).mean())


def scale_for(logits: Tensor, target: float) -> float:
    """The factor that gives `logits` the confidence `target`."""
    low, high = 1e-3, 1e2
    for _ in range(14):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if confidence(logits * middle) < target else (low, middle)
    return high


def balancing_shift(logits: Tensor, y: Tensor) -> Tensor:
    """A lift for each class that is predicted less often than it is given.

    It keeps a class from being swallowed by one that overlaps it, and is too small to move classes that lie apart.
    """
    wanted = y.bincount(minlength=logits.shape[1]) + 1e-3
    shift = torch.zeros_like(wanted)
    for _ in range(4):
        shift = (shift + (wanted / ((logits + shift).softmax(1).sum(0) + 1e-3)).log()).clamp(0, MAX_LIFT)
    return shift
