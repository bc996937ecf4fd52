"""What a model knows of its training rows, so that it judges only later rows that are like them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from graphclean.graph.neighbours import nearest
from graphclean.graph.pca import PCA

SAMPLE = 20_000
SIGMAS = 3


@dataclass
class Coverage:
    """The region of the training rows.

    Attributes:
        centres: `[classes, width]`, the mean of each class, in principal components.
        fences: The distances from the nearest centre beyond which lie a twentieth of them, and hardly any.
    """

    centres: Tensor
    fences: Tensor

    @classmethod
    def fit(cls, embeddings: Tensor, y: Tensor, pca: PCA) -> Coverage:
        """From the rows that have a label in `y`."""
        rows = (y >= 0).nonzero()[:, 0]
        rows = rows[torch.randperm(len(rows))[:SAMPLE].sort().values.to(rows.device)]
        z, (_, member, sizes) = pca(embeddings[rows]), y[rows].unique(return_inverse=True, return_counts=True)
        centres = z.new_zeros(len(sizes), z.shape[1]).index_add_(0, member, z) / sizes[:, None]
        near = nearest(z, centres, 2)
        # A row pulls its own centre towards itself, which a later row does not.
        held_out = (sizes / (sizes - 1))[near.rows].where(near.rows == member[:, None], 1)
        distance = (near.distance.sqrt() * held_out).nan_to_num(torch.inf).amin(1)
        low, high, rare, last = distance.quantile(distance.new_tensor([0.25, 0.75, 0.95, 0.995]))
        return cls(centres, torch.stack([rare, last.maximum(high + SIGMAS * (high - low))]))

    def outside(self, z: Tensor) -> Tensor:
        """Marks the rows that lie far out. If most are unusual, the batch has shifted, and all those are marked."""
        distance = nearest(z, self.centres, 1).distance[:, 0].sqrt()
        unusual = distance > self.fences[0]
        has_shifted = unusual.sum() > len(z) / 2 + len(z) ** 0.5
        return unusual if has_shifted else distance > self.fences[1]


def agree_by_chance(logits: Tensor, y: Tensor, matrix: Tensor) -> bool:
    """Whether the labels `y` agree with the predictions as if shuffled, and far less than the noise `matrix` allows."""
    predicted, rows = logits.argmax(1), len(y)
    agreeing = float((predicted == y).sum())
    expected = float((logits.softmax(1) * matrix.T[predicted]).sum())
    chance = float(predicted.bincount(minlength=len(matrix))[y].sum()) / max(1, rows)
    margin = SIGMAS * (chance * (1 - chance / max(1, rows))) ** 0.5
    return abs(agreeing - chance) < margin < expected - agreeing - SIGMAS


def content_keys(fingerprints: list[str]) -> Tensor:
    """The digest within each fingerprint, as a number that a file of tensors can hold."""
    digests = (int(name[1:].partition("x")[0], 16) for name in fingerprints)
    return torch.from_numpy(np.fromiter(digests, np.int64, len(fingerprints)))
