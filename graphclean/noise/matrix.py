"""The noise matrix T, where `T[i, j]` is the probability that a row of true class i is given the label j."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from graphclean.chunks import in_chunks
from graphclean.noise.columns import Columns

TINY = 1e-7
CERTAIN = -40.0
NEGLIGIBLE = 1e-4
EARLY_ANCHORS = 0.15
"""The share of anchors for a network that is learning from scratch, whose own mistakes would count as noise."""
RIVAL_SHARE = 0.9
"""No wrong label is likelier than this share of the right one, or two confused classes could swap names."""


def confusion(belief: Tensor, y: Tensor) -> Tensor:
    """`Columns.confusion`, for a belief about every class."""
    return Columns(belief.shape[1]).confusion(belief, y)


def noise_matrix(belief: Tensor, y: Tensor, columns: Columns | None = None) -> Tensor:
    """T as the rows show it, given a belief about each row's true class. An empty class keeps its own label."""
    counts = (columns or Columns(belief.shape[1])).confusion(belief, y)
    counts.diagonal().add_(1e-3)
    return counts.div_(counts.sum(1, keepdim=True))


@dataclass
class GivenLabels:
    """The given labels, and their evidence: for each row, the log-likelihood of its label under each true class.

    Attributes:
        y: `[rows]`, the given classes.
        classes: The number of classes.
        certain: `[rows]`, true where a person has verified the label.
        earlier: `[classes, classes]`, counts of true against given classes from other rows, which join these rows'.
        kept: The classes of the columns of beliefs and evidence, as in `Columns`.
    """

    y: Tensor
    classes: int
    certain: Tensor
    earlier: Tensor | float = 0.0
    kept: Tensor | None = None

    @property
    def columns(self) -> Columns:
        return Columns(self.classes, self.kept)

    def __getitem__(self, rows: slice) -> "GivenLabels":
        return GivenLabels(self.y[rows], self.classes, self.certain[rows], self.earlier, self.columns[rows].kept)

    def table(self, counts: Tensor) -> Tensor:
        """`[classes, classes]`: the evidence of each label (down) under the T that `counts` show."""
        y = torch.arange(self.classes, device=counts.device)
        return GivenLabels(y, self.classes, y < 0, counts).evidence(counts.new_zeros(counts.shape))

    def evidence(self, belief: Tensor) -> Tensor:
        """`log T[:, y]` for each row, with T counted from the other rows.

        A row that counted towards its own T would make its own error look like a known confusion. Each class's noise
        rate, and where its errors go, are pooled with the other classes' as far as the counts allow.

        Args:
            belief: `[rows, classes]`, each row's probabilities of its true class. A row of zeros is not counted.
        """
        y, classes, columns, belief = self.y, self.classes, self.columns, belief * ~self.certain[:, None]
        counts = columns.confusion(belief, y).add_(self.earlier)
        right, total = counts.diag(), counts.sum(1)
        wrong = (total - right).clamp_min(0)
        rate = ((wrong.sum() + 0.25) / (total.sum() + 1)).clamp(1e-5, 0.98 - 1 / classes)
        rate_strength = _prior_strength(torch.stack([wrong, right], 1), torch.stack([rate, 1 - rate]), total)
        seen = counts.fill_diagonal_(0) > NEGLIGIBLE
        spread_strength = _prior_strength(counts[seen], counts.new_tensor(1 / (classes - 1)), (counts * seen).sum(1))

        def work(rows: slice) -> tuple[Tensor]:
            mine, here = belief[rows], columns[rows]
            own = here.marks(y[rows])
            keep = (here.spread(right) - mine * own).clamp_min_(0).add_(rate_strength * (1 - rate))
            keep /= (here.spread(total) - mine).clamp_min_(0).add_(rate_strength)
            share = here.rows_of(counts.T, y[rows]).sub_(mine).clamp_min_(0).add_(spread_strength / (classes - 1))
            share /= (here.spread(wrong) - mine).clamp_min_(0).add_(spread_strength)
            likelihood = torch.where(own, keep, torch.minimum(share.mul_(1 - keep), RIVAL_SHARE * keep))
            return (torch.where(self.certain[rows, None], CERTAIN * ~own, likelihood.clamp_min_(TINY).log_()),)

        return in_chunks(work, len(y), 8 * belief.shape[1], y.device)[0]

    def refit(self, logits: Tensor, evidence: Tensor, steps: int) -> Tensor:
        """Fits T to fixed predictions by expectation-maximisation, starting from `evidence`."""
        for _ in range(steps):
            evidence = self.evidence((logits + evidence).softmax(1))
        return evidence

    def from_anchors(self, logits: Tensor, share: float = 0.5) -> Tensor:
        """The evidence when T is counted on anchors."""
        return self.evidence(anchor_belief(logits, share))


def top_share(scores: Tensor, member: Tensor, share: float) -> Tensor:
    """Marks, among the rows with each value of `member`, the `share` that score highest, and at least one."""
    order = scores.argsort(descending=True, stable=True)
    order = order[member[order].argsort(stable=True)]
    sizes = member.bincount()
    return order.argsort() - (sizes.cumsum(0) - sizes)[member] < share * sizes[member]


def anchor_belief(logits: Tensor, share: float = 0.5) -> Tensor:
    """Certainty for the surest `share` of the rows that are predicted as each class, and zeros for the others."""
    top = logits.topk(2)
    predicted, margin = top.indices[:, 0], top.values[:, 0] - top.values[:, 1]
    return F.one_hot(predicted, logits.shape[1]).float() * top_share(margin, predicted, share)[:, None]


def anchor_noise_rate(logits: Tensor, y: Tensor, share: float) -> float:
    """The share of the anchors whose label is not their predicted class."""
    counts = confusion(anchor_belief(logits, share), y)
    return float(1 - counts.trace() / counts.sum())


def symmetric_evidence(y: Tensor, classes: int, rate: float) -> Tensor:
    """Label evidence when a share `rate` of the labels has moved to any other class alike."""
    return torch.where(F.one_hot(y, classes).bool(), 1 - rate, max(rate / (classes - 1), TINY)).log()


def label_log_likelihood(logits: Tensor, evidence: Tensor) -> Tensor:
    """How well predictions of the true class explain each given label through T. Its negative is the forward loss."""
    return (logits.log_softmax(-1) + evidence).logsumexp(-1)


def _prior_strength(counts: Tensor, mean: Tensor, totals: Tensor) -> Tensor:
    """The strength of the Dirichlet prior around `mean` under which rows of `counts`, with `totals`, are likeliest."""
    strengths = torch.logspace(-1, 4, 16, dtype=torch.double, device=counts.device)
    prior = mean[..., None] * strengths
    cells = sum(
        ((prior + part[..., None]).lgamma() - prior.lgamma()).flatten(0, -2).sum(0) for part in counts.split(2**16)
    )
    scores = cells - ((strengths + totals[:, None]).lgamma() - strengths.lgamma()).sum(0)
    # Pooling is the default: a weaker prior must earn its place.
    return strengths.index_select(0, (scores + 0.2 * strengths.log()).argmax())[0].float()
