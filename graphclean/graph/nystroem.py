"""Features under which a linear model can learn classes that are made of many clusters."""

from dataclasses import dataclass

import torch
from torch import Tensor

from graphclean.chunks import in_chunks
from graphclean.graph import knn
from graphclean.graph.neighbours import cluster_means, nearest
from graphclean.kernels import linear, take

LANDMARKS = 256
SCALE = 0.7
"""The features' length beside the principal components', which sets how strongly a penalty shrinks them."""
SAMPLE = 50_000


@dataclass
class Nystroem:
    """Centred and uncorrelated Nyström features of a Gaussian kernel. Unlike scikit-learn's, it runs on a GPU."""

    landmarks: Tensor
    bandwidth: Tensor
    mean: Tensor
    whitening: Tensor

    @classmethod
    def fit(cls, z: Tensor, bandwidth: Tensor) -> Nystroem:
        """Places the landmarks by one step of k-means on a sample of `z`."""
        count = LANDMARKS if len(z) <= knn.HUGE else LANDMARKS // 2
        z = take(z, torch.randperm(len(z))[:SAMPLE].to(z.device))
        landmarks = z[:count]
        distance, cluster = nearest(z, landmarks, 1)
        bandwidth = torch.maximum(bandwidth, 2 * distance.mean()).clamp_min(1e-4)
        landmarks = cluster_means(z, landmarks, cluster[:, 0])
        values, vectors = torch.linalg.eigh(_kernel(landmarks, landmarks, bandwidth).double())
        whitening = (vectors / (values.clamp_min(0) + 1e-3).sqrt()).float()
        kernel = _kernel(z, landmarks, bandwidth)
        mean = kernel.mean(0)
        whitened = linear(kernel - mean, whitening.T)
        rotation = torch.linalg.eigh(linear(whitened.T, whitened.T).double()).eigenvectors.float()
        return cls(landmarks, bandwidth, mean, SCALE * whitening @ rotation)

    def __call__(self, z: Tensor) -> Tensor:
        """`[rows, landmarks]`."""

        def work(rows: slice) -> tuple[Tensor]:
            return (linear(_kernel(z[rows], self.landmarks, self.bandwidth).sub_(self.mean), self.whitening.T),)

        return in_chunks(work, len(z), 4 * LANDMARKS, z.device)[0]


def _kernel(z: Tensor, landmarks: Tensor, bandwidth: Tensor) -> Tensor:
    closeness = linear(z, 2 * landmarks, -landmarks.square().sum(1)).sub_(z.norm(dim=1, keepdim=True).square())
    return closeness.clamp_max_(0).div_(bandwidth).exp_()
