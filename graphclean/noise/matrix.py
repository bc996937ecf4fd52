"""The noise matrix T, where `T[i, j]` is the probability that a row of true class i is given the label j."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

TINY = 1e-7
CERTAIN = -40.0
EARLY_ANCHORS = 0.15
"""The share of anchors for a network that is learning from scratch, whose own mistakes would count as noise."""
RIVAL_SHARE = 0.9
"""No wrong label is likelier than this share of the right one, or two confused classes could swap names."""


def confusion(belief: Tensor, y: Tensor) -> Tensor:
    """The expected number of rows of each true class (down) with each given label (across)."""
    classes = belief.shape[1]
    return belief.new_zeros(classes, classes).index_add_(0, y, belief).T


def noise_matrix(belief: Tensor, y: Tensor) -> Tensor:
    """T as the rows show it, given a belief about each row's true class. An empty class keeps its own label."""
    counts = confusion(belief, y)
    return F.normalize(counts + 1e-3 * torch.eye(len(counts), device=y.device), p=1)


@dataclass
class GivenLabels:
    """The given labels, and their evidence: for each row, the log-likelihood of its label under each true class.

    Attributes:
        y: `[rows]`, the given classes.
        classes: The number of classes.
        certain: `[rows]`, true where a person has verified the label.
        earlier: `[classes, classes]`, counts of true against given classes from other rows, which join these rows'.
    """

    y: Tensor
    classes: int
    certain: Tensor
    earlier: Tensor | float = 0.0

    def evidence(self, belief: Tensor) -> Tensor:
        """`log T[:, y]` for each row, with T counted from the other rows.

        A row that counted towards its own T would make its own error look like a known confusion. Each class's noise
        rate, and where its errors go, are pooled with the other classes' as far as the counts allow.

        Args:
            belief: `[rows, classes]`, each row's probabilities of its true class. A row of zeros is not counted.
        """
        y, classes, belief = self.y, self.classes, belief * ~self.certain[:, None]
        counts = confusion(belief, y) + self.earlier
        right, total = counts.diag(), counts.sum(1)
        wrong = (total - right).clamp_min(0)
        rate = ((wrong.sum() + 0.25) / (total.sum() + 1)).clamp(1e-5, 0.98 - 1 / classes)
        rate_strength = _prior_strength(torch.stack([wrong, right], 1), torch.stack([rate, 1 - rate]))
        others = counts[~torch.eye(classes, dtype=torch.bool, device=y.device)].view(classes, -1)
        spread_strength = _prior_strength(others, others.new_tensor(1 / (classes - 1)).expand(classes - 1))

        own = F.one_hot(y, classes).bool()
        keep = (right - belief * own).clamp_min(0) + rate_strength * (1 - rate)
        keep = keep / ((total - belief).clamp_min(0) + rate_strength)
        share = (counts.T[y] - belief).clamp_min(0) + spread_strength / (classes - 1)
        share = share / ((wrong - belief).clamp_min(0) + spread_strength)
        likelihood = torch.where(own, keep, torch.minimum((1 - keep) * share, RIVAL_SHARE * keep))
        return torch.where(self.certain[:, None], CERTAIN * ~own, likelihood.clamp_min(TINY).log())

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


def _prior_strength(counts: Tensor, mean: Tensor) -> Tensor:
    """The strength of the Dirichlet prior around `mean` under which the rows of `counts` are likeliest."""
    strengths = torch.logspace(-1, 4, 16, dtype=torch.double, device=counts.device)
    n, scores = counts.double(), []
    for strength in strengths:
        prior = strength * mean
        scores.append(
            ((prior + n).lgamma() - prior.lgamma()).sum() - ((strength + n.sum(1)).lgamma() - strength.lgamma()).sum()
        )
    # Pooling is the default: a weaker prior must earn its place.
    return strengths[(torch.stack(scores) + 0.2 * strengths.log()).argmax()].float()
