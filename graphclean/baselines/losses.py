"""Loss terms that several baselines share."""

import torch.nn.functional as F
from torch import Tensor, nn

from graphclean.noise.model import TINY, marginal_log_likelihood
from graphclean.training.method import buffer

PRIOR_ROWS = 10
"""For the prior term, a class's mean prediction is averaged over as many batches as hold this many of its rows."""


def entropy(logits: Tensor) -> Tensor:
    """H(q)."""
    return -(logits.softmax(1) * logits.log_softmax(1)).sum(1)


def cross_entropy(logits: Tensor, y: Tensor) -> Tensor:
    """CE(q, y), for classes or for soft labels."""
    return F.cross_entropy(logits, y, reduction="none")


def clustering(logits: Tensor, y: Tensor, beta: float) -> Tensor:
    """β H(q) + (1 - β) CE(q, y). The gradient passes through both factors of H, which is what clusters."""
    return beta * entropy(logits) + (1 - beta) * cross_entropy(logits, y)


def forward_corrected(logits: Tensor, y: Tensor, matrix: Tensor) -> Tensor:
    """-log Σ_i q_i T[i, y]."""
    return -marginal_log_likelihood(logits, matrix.T[y].clamp_min(TINY).log())


def prior_term(q: Tensor, prior: Tensor) -> Tensor:
    """The cross-entropy from the `prior` to a batch's mean prediction."""
    return -(prior * (q.mean(0) + 1e-8).log()).sum()


class RunningPriorTerm(nn.Module):
    """`prior_term` on a running mean. On a single batch, it would force a rare class onto each one that lacks it."""

    def __init__(self, prior: Tensor, batch_size: int) -> None:
        super().__init__()
        self.prior, self.mean = buffer(prior), buffer(prior.clone())
        self.share = buffer((prior * batch_size / PRIOR_ROWS).clamp(1e-6, 1))

    def forward(self, logits: Tensor) -> Tensor:
        mean = self.mean.lerp(logits.softmax(1).mean(0), self.share)
        self.mean = mean.detach()
        return prior_term(mean[None], self.prior / self.share)


def weighted_mean(losses: Tensor, weights: Tensor) -> Tensor:
    """Divides by the weights' sum, so that dropping rows does not strengthen the weight decay."""
    return (losses * weights).sum() / weights.sum().clamp_min(1e-3)
