"""Joint Optimization (Tanaka et al. 2018)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from graphclean.baselines.losses import RunningPriorTerm, cross_entropy, entropy
from graphclean.training.method import Batch, Method, buffer


class JointOptimization(Method):
    """Replaces the labels by the network's recent predictions, then trains on those alone.

    Args:
        alpha: The weight of the term that keeps the mean prediction near the prior.
        beta: The weight of the entropy term.
        uniform_prior: Use the paper's uniform prior, rather than the frequencies of the labels.
        updates_from: The share of the training at which the labels start to move. By default 0.4. From scratch it is
            0.1 before `final_from`, since earlier predictions are worse than the labels that they would replace.
        final_from: The share at which they are fixed. By default 0.7, or 0.9 from scratch.
        window: How many epochs of predictions a label averages.
        restart: Train a new network on the fixed labels, as the paper does.
    """

    name = "joint-optimization"
    alpha: float = 1.0
    beta: float = 0.5
    uniform_prior: bool = False
    updates_from: float | None = None
    final_from: float | None = None
    window: int = 3
    restart: bool = False

    def setup(self) -> None:
        scratch = self.run.regime == "scratch"
        self.last = (0.9 if scratch else 0.7) if self.final_from is None else self.final_from
        self.first = (self.last - 0.1 if scratch else 0.4) if self.updates_from is None else self.updates_from
        self.labels = buffer(self.one_hot(self.y))
        self.recent = buffer(torch.zeros(self.window, len(self.y), self.classes))
        prior = torch.full((self.classes,), 1 / self.classes) if self.uniform_prior else self.labels.mean(0)
        self.prior_term = RunningPriorTerm(prior, self.run.batch_size)

    def restarts(self) -> tuple[float, ...]:
        return (self.last,) if self.restart else ()

    def start_epoch(self) -> None:
        progress = self.run.progress
        if progress > 0 and progress >= self.first and (progress < self.last or self.run.reaches(self.last)):
            self.labels = F.normalize(self.recent.sum(0), p=1)
        self.recent = self.recent.roll(1, 0)

    def loss(self, batch: Batch) -> Tensor:
        logits = self.net(batch.x).logits
        loss = cross_entropy(logits, self.labels[batch.rows]).mean()
        if self.run.progress >= self.last:
            return loss
        self.recent[0, batch.rows] = logits.detach().softmax(1)
        return loss + self.alpha * self.prior_term(logits) + self.beta * entropy(logits).mean()

    def posterior(self, default: Tensor) -> Tensor:
        return self.with_soft_labels(self.labels, default)
