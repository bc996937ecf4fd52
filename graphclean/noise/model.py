"""The noise model: `T[i, j]` is the probability that a row of true class i is given the label j."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from graphclean.candidates import Candidates
from graphclean.chunks import in_chunks
from graphclean.kernels import softmax

TINY = 1e-7
IMPOSSIBLE = -40.0
"""The log-likelihood of a verified label under any other class."""
EARLY_ANCHORS = 0.15
"""The share of anchors for a network that is learning from scratch, whose own mistakes would count as noise."""


class ConfusionMatrix:
    """T as `counts` of true (down) against given (across) classes show it, under a hierarchical Dirichlet prior.

    Each class's noise rate, and where its errors go, are pooled with the other classes' as far as the counts allow.
    No rate is above its entry of `max_rates`.
    """

    def __init__(self, counts: Tensor, max_rates: Tensor | None = None) -> None:
        classes, self.right, total = len(counts), counts.diag(), counts.sum(1)
        self.max_rates = torch.ones_like(total) if max_rates is None else max_rates
        self.errors, self.wrong = counts.fill_diagonal_(0), (total - self.right).clamp_min(0)
        self.rate_strength, self.rate = beta_prior(torch.stack([self.wrong, self.right], 1))
        seen, uniform = self.errors > 1e-4, counts.new_tensor(1 / (classes - 1))
        self.spread_strength = _prior_strength(self.errors[seen], uniform, self.wrong)

    def log_likelihood(self, y: Tensor, candidates: Candidates, left_out: Tensor | None = None) -> Tensor:
        """`[rows, columns]`: `log T[:, y]`, with each row's own counts `left_out` of its T."""
        own = candidates.marks(y)
        mine = torch.zeros_like(own, dtype=torch.float32) if left_out is None else left_out
        kept = (candidates.select(self.right) - mine * own).clamp_min_(0).add_(self.rate_strength * (1 - self.rate))
        kept /= (candidates.select(self.right + self.wrong) - mine).clamp_min_(0).add_(self.rate_strength)
        share = candidates.lookup(self.errors.T, y).sub_(mine).clamp_min_(0)
        share += self.spread_strength / (candidates.classes - 1)
        share /= (candidates.select(self.wrong) - mine).clamp_min_(0).add_(self.spread_strength)
        # Where overlap has inflated a class's rate past its bound, it has also bent where the errors seem to go.
        believed = (candidates.select(self.max_rates) / (1 - kept).clamp_min_(TINY)).clamp_max_(1)
        share += (1 - believed).square() * (1 / (candidates.classes - 1) - share)
        kept = 1 - believed * (1 - kept)
        return torch.where(own, kept, share.mul_(1 - kept)).clamp_min_(TINY).log_()


@dataclass(frozen=True)
class NoiseModel:
    """The given labels, and how likely each is under each true class. Each way of fitting it returns a new one.

    Attributes:
        y: `[rows]`, the given classes.
        candidates: The classes of the columns of logits and posteriors.
        verified: `[rows]`, true where a person has checked the label. Those rows are observed, and not counted in T.
        posterior: `[rows, columns]`, the probabilities of the true class that T is counted from. A row of zeros is
            not counted.
        prior_counts: `[classes, classes]`, counts of true against given classes from other rows.
        max_rates: `[classes]`, the most that the noise rate of each true class may be.
    """

    y: Tensor
    candidates: Candidates
    verified: Tensor
    posterior: Tensor | None = None
    prior_counts: Tensor | float = 0.0
    max_rates: Tensor | None = None

    def fit(self, posterior: Tensor) -> NoiseModel:
        """The M-step: counts T from `posterior`."""
        return replace(self, posterior=posterior * ~self.verified[:, None])

    def fit_em(self, logits: Tensor, steps: int) -> NoiseModel:
        """Fits T to fixed predictions by expectation-maximisation."""
        model = self
        for _ in range(steps):
            model = model.fit(softmax(logits + model.log_likelihood))
        return model

    def fit_anchors(self, logits: Tensor, share: float = 0.5) -> NoiseModel:
        """Counts T on anchor points: the surest `share` of the rows that are predicted as each class."""
        return self.fit(anchor_points(logits, share, self.candidates))

    def noise_free(self) -> NoiseModel:
        """Counts T as if every label were right."""
        return self.fit(self.candidates.marks(self.y).float())

    @cached_property
    def matrix(self) -> ConfusionMatrix:
        """T, as it was last counted."""
        counts = torch.zeros(self.candidates.classes, self.candidates.classes, device=self.y.device)
        if self.posterior is not None:
            counts = self.candidates.confusion(self.posterior, self.y)
        return ConfusionMatrix(counts.add_(self.prior_counts), self.max_rates)

    @cached_property
    def log_likelihood(self) -> Tensor:
        """`[rows, columns]`. Each row is left out of its own T, or its error would look like a usual confusion."""

        def work(rows: slice) -> tuple[Tensor]:
            y, candidates = self.y[rows], self.candidates[rows]
            found = self.matrix.log_likelihood(y, candidates, None if self.posterior is None else self.posterior[rows])
            return (torch.where(self.verified[rows, None], observed(y, candidates), found),)

        return in_chunks(work, len(self.y), 8 * self.candidates.columns, self.y.device)[0]


def observed(y: Tensor, candidates: Candidates) -> Tensor:
    """The log-likelihood of labels that are certainly right. It is 0 where `y` is -1."""
    return IMPOSSIBLE * (~candidates.marks(y) & (y[:, None] >= 0))


def noise_matrix(posterior: Tensor, y: Tensor, candidates: Candidates | None = None) -> Tensor:
    """T as the rows show it, given each row's `posterior`, with no prior. An empty class keeps its own label."""
    counts = (candidates or Candidates(posterior.shape[1])).confusion(posterior, y)
    counts.diagonal().add_(1e-3)
    return counts.div_(counts.sum(1, keepdim=True))


def top_share(scores: Tensor, member: Tensor, share: Tensor | float) -> Tensor:
    """Marks, among the rows with each value of `member`, the `share` that score highest, and at least one."""
    order = scores.argsort(descending=True, stable=True)
    order = order[member[order].argsort(stable=True)]
    sizes = member.bincount()
    return order.argsort() - (sizes.cumsum(0) - sizes)[member] < share * sizes[member]


def anchor_points(logits: Tensor, share: float = 0.5, candidates: Candidates | None = None) -> Tensor:
    """Certainty for the surest `share` of the rows that are predicted as each class, and zeros for the others."""
    candidates, top = candidates or Candidates(logits.shape[1]), logits.topk(2).values
    predicted = candidates.argmax(logits)
    return (candidates.marks(predicted) & top_share(top[:, 0] - top[:, 1], predicted, share)[:, None]).float()


def symmetric_log_likelihood(y: Tensor, classes: int, rate: float) -> Tensor:
    """`log T[:, y]` when a share `rate` of the labels has moved to any other class alike."""
    return torch.where(F.one_hot(y, classes).bool(), 1 - rate, max(rate / (classes - 1), TINY)).log()


def marginal_log_likelihood(logits: Tensor, log_likelihood: Tensor) -> Tensor:
    """How well predictions of the true class explain each given label through T. Its negative is the forward loss."""
    return (logits.log_softmax(-1) + log_likelihood).logsumexp(-1)


def beta_prior(outcomes: Tensor) -> tuple[Tensor, Tensor]:
    """The strength and the mean of a Beta prior on the classes' error rates, from `[classes, 2]` wrong and right."""
    mean = ((outcomes[:, 0].sum() + 0.25) / (outcomes.sum() + 1)).clamp(1e-5, 0.98 - 1 / len(outcomes))
    return _prior_strength(outcomes, torch.stack([mean, 1 - mean]), outcomes.sum(1)), mean


def _prior_strength(counts: Tensor, mean: Tensor, totals: Tensor) -> Tensor:
    """The strength of the Dirichlet prior around `mean` under which rows of `counts`, with `totals`, are likeliest."""
    strengths = torch.logspace(-1, 4, 16, dtype=torch.double, device=counts.device)
    prior = mean[..., None] * strengths
    cells = sum(
        ((prior + part[..., None]).lgamma() - prior.lgamma()).flatten(0, -2).sum(0) for part in counts.split(2**16)
    )
    scores = cells - ((strengths + totals[:, None]).lgamma() - strengths.lgamma()).sum(0)
    # Pooling is the default: the counts must speak for a weaker prior.
    return strengths.index_select(0, (scores + 0.2 * strengths.log()).argmax())[0].float()
