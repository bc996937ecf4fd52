"""Bootstrapping (Reed et al. 2014)."""

from torch import Tensor

from graphclean.baselines.losses import clustering, cross_entropy
from graphclean.training.method import Batch, Method


class Bootstrap(Method):
    """Mixes the network's own prediction into each label.

    Args:
        hard: Use the predicted class rather than the predicted probabilities.
        beta: The label's weight: by default 0.95 when soft and 0.8 when hard.
    """

    name = "bootstrap"
    hard: bool = False
    beta: float | None = None

    def loss(self, batch: Batch) -> Tensor:
        logits = self.net(batch.x).logits
        beta = (0.8 if self.hard else 0.95) if self.beta is None else self.beta
        if self.hard:
            return (beta * cross_entropy(logits, batch.y) + (1 - beta) * cross_entropy(logits, logits.argmax(1))).mean()
        return clustering(logits, batch.y, 1 - beta).mean()
