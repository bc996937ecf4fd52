"""PENCIL (Yi and Wu 2019)."""

import torch
from torch import Tensor

from graphclean.baselines.losses import cross_entropy, entropy
from graphclean.training.method import Batch, Method, buffer

SCALE = 0.1
"""Label logits of 10 make the KL term ten times as steep as cross-entropy. At ten classes this is the paper's 1 / C."""


class Pencil(Method):
    """Learns each row's label distribution d by gradient descent, beside the network.

    The loss is KL(q ‖ d) + α (-log d_y) + β H(q). The paper divides the first and the last term by the number of
    classes C, and takes a mean over the batch B, so its α is our α / C and its λ is our `step` times B C.

    Args:
        alpha: How firmly d is held to the given label.
        beta: The weight of the entropy term.
        step: The step on a row's label logits. By default 5 over the number of epochs in which they move.
        updates_from: The share of the training at which cross-entropy gives way to this loss.
        final_from: The share from which the labels are fixed, and only the KL term is left.
    """

    name = "pencil"
    alpha: float = 0.1
    beta: float = 0.4
    step: float | None = None
    updates_from: float = 0.45
    final_from: float = 0.8

    def setup(self) -> None:
        self.label_logits = buffer(10 * self.one_hot(self.y))

    def loss(self, batch: Batch) -> Tensor:
        logits = self.net(batch.x).logits
        if self.run.progress < self.updates_from:
            return cross_entropy(logits, batch.y).mean()
        q, log_d = logits.softmax(1), self.label_logits[batch.rows].log_softmax(1)
        divergence = -(q * log_d).sum(1) - entropy(logits)
        if self.run.progress >= self.final_from:
            return SCALE * divergence.mean()
        moving = max(1.0, (self.run.recipe.epochs or 1) * (self.final_from - self.updates_from))
        with torch.no_grad():
            gradient = log_d.exp() - q + self.alpha * (log_d.exp() - self.one_hot(batch.y))
            self.label_logits[batch.rows] -= (5 / moving if self.step is None else self.step) * gradient
        return SCALE * (divergence + self.beta * entropy(logits)).mean()

    def posterior(self, default: Tensor) -> Tensor:
        return self.with_soft_labels(self.label_logits.softmax(1), default)
