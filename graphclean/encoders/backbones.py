"""Image backbones to train from scratch. Each returns feature maps or vectors, and takes any size from 16 pixels."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1, slope: float | None = 0.0) -> nn.Sequential:
    """Convolution, batch norm and, unless `slope` is `None`, a leaky ReLU."""
    layers = [nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)]
    if slope is not None:
        layers.append(nn.LeakyReLU(slope, inplace=True) if slope else nn.ReLU(inplace=True))
    return nn.Sequential(*layers)


class Residual(nn.Module):
    """`depth` 3 by 3 convolutions beside a shortcut."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, depth: int = 2, slope: float = 0.0) -> None:
        super().__init__()
        middle = [conv(outputs, outputs, slope=slope) for _ in range(depth - 2)]
        self.body = nn.Sequential(conv(inputs, outputs, 3, stride, slope), *middle, conv(outputs, outputs, slope=None))
        self.shortcut = nn.Identity() if (inputs, stride) == (outputs, 1) else conv(inputs, outputs, 1, stride, None)
        self.slope = slope

    def forward(self, x: Tensor) -> Tensor:
        return F.leaky_relu(self.body(x) + self.shortcut(x), self.slope)


class MultiScaleStem(nn.Module):
    """CurriculumNet's first layer: kernels of 5, 7 and 9 pixels, side by side."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(conv(3, outputs, size) for size in (5, 7, 9))
        self.join = conv(3 * outputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.join(torch.cat([branch(x) for branch in self.branches], 1))


def cifar_resnet(depth: int, multi_scale: bool = False) -> nn.Module:
    """He et al.'s ResNet for CIFAR, of 6n + 2 layers."""
    layers: list[nn.Module] = [MultiScaleStem(16) if multi_scale else conv(3, 16)]
    for inputs, outputs, stride in ((16, 16, 1), (16, 32, 2), (32, 64, 2)):
        layers += [Residual(inputs, outputs, stride), *(Residual(outputs, outputs) for _ in range(depth // 6 - 1))]
    return nn.Sequential(*layers)


def resnet12() -> nn.Module:
    """The backbone of DPGN and DualGraph: four blocks of three convolutions."""
    widths = ((3, 64), (64, 128), (128, 256), (256, 512))
    return nn.Sequential(*(nn.Sequential(Residual(*pair, depth=3, slope=0.1), nn.MaxPool2d(2)) for pair in widths))


def small_cnn() -> nn.Module:
    """Three 5 by 5 convolutions and a dense layer, of the size that NNAQC uses, with batch norm."""
    widths = ((3, 32), (32, 32), (32, 64))
    blocks = (nn.Sequential(conv(*pair, 5, slope=None), nn.MaxPool2d(2), nn.ReLU(inplace=True)) for pair in widths)
    dense = nn.Linear(1024, 128, bias=False), nn.LayerNorm(128), nn.ReLU()
    return nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(4), nn.Flatten(), *dense)


def nine_layer_cnn() -> nn.Module:
    """The nine convolutions of co-teaching."""

    def block(*widths: int) -> list[nn.Module]:
        return [conv(*pair, slope=0.01) for pair in pairwise(widths)]

    return nn.Sequential(
        *block(3, 128, 128, 128), nn.MaxPool2d(2), nn.Dropout2d(0.25),
        *block(128, 256, 256, 256), nn.MaxPool2d(2), nn.Dropout2d(0.25),
        *block(256, 512, 256, 128),
    )  # fmt: skip


BACKBONES: dict[str, Callable[[], nn.Module]] = {
    "small-cnn": small_cnn,
    "nine-layer-cnn": nine_layer_cnn,
    "resnet12": resnet12,
    "resnet32": partial(cifar_resnet, 32),
    "resnet44": partial(cifar_resnet, 44),
    "multiscale-resnet32": partial(cifar_resnet, 32, multi_scale=True),
}
