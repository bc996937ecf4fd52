"""The dropout noise model (Jindal, Nokleby and Chen 2016)."""

import torch.nn.functional as F
from torch import Tensor

from graphclean.baselines.noise_layer import NoiseLayer
from graphclean.errors import InputError


class DropoutNoise(NoiseLayer):
    """A noise layer with dropout, which makes the labels look noisier than they are.

    Args:
        keep: The probability that a unit is kept.
        position: `output` gives softmax(dropout(W q)), as in the authors' code. `input` gives softmax(W dropout(q)).
    """

    name = "dropout-noise"
    keep: float = 0.9
    position: str = "output"

    def noisy_logits(self, q: Tensor) -> Tensor:
        if self.position == "input":
            return super().noisy_logits(F.dropout(q, 1 - self.keep, self.training))
        if self.position == "output":
            return F.dropout(super().noisy_logits(q), 1 - self.keep, self.training)
        raise InputError(f"position is {self.position!r}, and must be input or output.")
