"""The cost of the training loop over bare PyTorch, and of DualGraph over cross-entropy."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F

import graphclean
from experiments.timings import race
from graphclean.data.inputs import Inputs
from graphclean.encoders.factory import create_encoder
from graphclean.hardware import mixed_precision, pick_device
from graphclean.training.optimizers import Muon

BACKBONE, WIDTH, BATCH = "small-cnn", 128, 128


def bare(inputs: Inputs, y: np.ndarray, epochs: int) -> None:
    """The same network, decoding, augmentation, precision and optimiser, in a plain loop."""
    device = pick_device(None)
    encoder, labels = create_encoder(BACKBONE, inputs)[0].to(device), torch.as_tensor(y, device=device)
    head, examples = torch.nn.Linear(WIDTH, int(y.max()) + 1).to(device), encoder.examples(inputs.items, device)
    groups: list[dict[str, object]] = [
        {"params": [value for value in encoder.parameters() if value.ndim > 1], "orthogonal": True},
        {"params": [*(value for value in encoder.parameters() if value.ndim == 1), *head.parameters()]},
    ]
    optimizer = Muon(groups, 0.05, 0.9, weight_decay=5e-4, nesterov=True, fused=True)
    for _ in range(epochs):
        for rows in torch.randperm(len(y), device=device).split(BATCH):
            with mixed_precision(device):
                features = encoder(examples(rows, "crop"))
            optimizer.zero_grad()
            F.cross_entropy(head(features.float()), labels[rows]).backward()
            optimizer.step()


def training(inputs: Inputs, y: np.ndarray, epochs: int) -> dict[str, float]:
    """Seconds from the encoded images to a trained network. Ours are the whole of `fit`."""

    def rivals(inputs: Inputs, y: np.ndarray, epochs: int) -> dict[str, Callable[[], object]]:
        model = partial(graphclean.RobustClassifier, encoder=BACKBONE, recipe=graphclean.Recipe(epochs, BATCH))
        ours = {name: partial(model(name).fit, inputs, y) for name in ("cross-entropy", "dualgraph")}
        return {"bare loop": partial(bare, inputs, y, epochs), **ours}

    few = np.arange(min(len(y), 2 * BATCH))
    race(rivals(inputs.take(few), y[few], 2), 1)
    return race(rivals(inputs, y, epochs), 1)
