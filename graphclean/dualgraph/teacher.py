"""A mean teacher: a moving average of a network's weights, which memorises labels less than the network does."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
lazy from timm.utils import ModelEmaV3

from graphclean.training.examples import Examples
from graphclean.training.network import Network, Output

INNER_DEPTH = 0.75
INNER_WIDTH = 1024


class Teacher(nn.Module):
    """A running average of a network's weights over about its last `steps` steps.

    At a high learning rate it predicts far better than the network itself.
    """

    def __init__(self, student: Network, steps: float) -> None:
        super().__init__()
        self.average = ModelEmaV3(student, decay=1 - 1 / max(1.0, steps)).requires_grad_(False)

    @property
    def net(self) -> Network:
        """The network with the averaged weights."""
        return self.average.module

    def forward(self, x: Any) -> Output:
        """The averaged network's output, without dropout."""
        return self.net.eval()(x)

    def follow(self, student: Network) -> None:
        """Takes one step towards `student`."""
        self.average.update(student)

    def view(self, examples: Examples) -> tuple[Output, Tensor]:
        """The output for every example, and features from an inner layer, which memorises less than the last.

        That layer is the batch norm at three quarters of the depth. Without one, the features are the last layer's.
        """
        encoder = self.net.encoder
        maps: list[Tensor] = []
        assert encoder is not None
        norms = [layer for layer in encoder.modules() if isinstance(layer, nn.BatchNorm2d)]
        if not norms:
            output = self.net.outputs(examples)
            return output, output.features

        def encode(x: Any) -> Tensor:
            maps.clear()
            last = encoder(x).float()
            return torch.cat([last, maps[0] if maps else last], 1)

        width, norm = self.net.head.in_features, norms[math.ceil(INNER_DEPTH * len(norms)) - 1]
        with norm.register_forward_hook(lambda layer, inputs, output: maps.append(_pooled(output))):
            both = self.net.embeddings(examples, encode)
        return self.net.classify(both[:, :width]), both[:, width:]


def _pooled(maps: Tensor) -> Tensor:
    side = min(*maps.shape[2:], max(1, math.isqrt(INNER_WIDTH // maps.shape[1])))
    return F.adaptive_max_pool2d(maps, side).relu().flatten(1).float()
