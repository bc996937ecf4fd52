"""Cross-fitted heads: one linear classifier a fold, all fitted in one matrix product."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from graphclean.chunks import chunks
from graphclean.graph.neighbours import nearest
from graphclean.hardware import fast_dtype

LANDMARKS = 256
BUMP_SCALE = 0.7
STEPS = 16
MIXTURE_SHRINKAGE = 0.3


@dataclass
class Basis:
    """What the heads see: the principal components, then Gaussian bumps around landmarks, then a constant.

    The bumps let a linear head learn classes that are made of many clumps.
    """

    landmarks: Tensor
    bandwidth: Tensor
    mean: Tensor
    whitening: Tensor

    @classmethod
    def fit(cls, z: Tensor, bandwidth: Tensor) -> "Basis":
        """Places the landmarks by one step of k-means, and makes their bumps an orthogonal Nyström basis."""
        landmarks = z[torch.randperm(len(z))[:LANDMARKS]]
        distance, home = nearest(z, landmarks, 1)
        bandwidth = torch.maximum(bandwidth, 2 * distance.mean()).clamp_min(1e-4)
        landmarks = landmarks.index_add(0, home[:, 0], z) / (1 + home[:, 0].bincount(minlength=len(landmarks)))[:, None]
        values, vectors = torch.linalg.eigh(_bumps(landmarks, landmarks, bandwidth).double())
        whitening = (vectors / (values.clamp_min(0) + 1e-3).sqrt()).float()
        bumps = _bumps(z, landmarks, bandwidth)
        mean = bumps.mean(0)
        whitened = (bumps - mean) @ whitening
        rotation = torch.linalg.eigh((whitened.T @ whitened).double()).eigenvectors.float()
        return cls(landmarks, bandwidth, mean, BUMP_SCALE * whitening @ rotation)

    def __call__(self, z: Tensor) -> Tensor:
        bumps = (_bumps(z, self.landmarks, self.bandwidth) - self.mean) @ self.whitening
        return torch.cat([z, bumps, z.new_ones(len(z), 1)], 1)


def _bumps(z: Tensor, landmarks: Tensor, bandwidth: Tensor) -> Tensor:
    return (-torch.cdist(z, landmarks).square() / bandwidth).exp()


class Heads:
    """Fits heads on fixed features. A set of heads is a tensor of weights, `[features, folds, classes]`.

    Args:
        features: `[rows, features]`, from a `Basis`.
        width: How many of the features are principal components.
        fold: The fold of each row. The head of a fold never sees the labels of that fold.
    """

    def __init__(self, features: Tensor, width: int, fold: Tensor) -> None:
        self.z, self.fold = features[:, :width], fold
        self.features = features.to(fast_dtype(features.device))
        self.transposed = self.features.T.contiguous()
        self.energy = features.square().sum(0)
        self.trains = 1 - F.one_hot(fold).float()[..., None]

    def logits(self, weights: Tensor) -> Tensor:
        """`[rows, folds, classes]`: every row as every head sees it."""
        return (self.features @ weights.flatten(1).to(self.features.dtype)).float().view(-1, *weights.shape[1:])

    def held_out(self, by_fold: Tensor) -> Tensor:
        """Picks, from `[rows, folds, classes]`, each row as its own fold's head sees it."""
        return by_fold[torch.arange(len(by_fold), device=by_fold.device), self.fold]

    def beliefs(self, by_fold: Tensor, evidence: Tensor) -> Tensor:
        """Each head's posterior of every row, without the labels of its own fold."""
        return torch.addcmul(by_fold, evidence[:, None], self.trains).softmax(-1)

    def logistic(self, evidence: Tensor, penalty: float, start: Tensor, centre: Tensor) -> Tensor:
        """Logistic regressions through the noise matrix, with an L2 `penalty` on their distance from `centre`."""
        classes, likelihood = evidence.shape[1], evidence.exp()[:, None]
        # The features are near orthogonal, so this diagonal scaling takes L-BFGS most of the way to Newton's method.
        scale = (self.energy * 0.1 / classes + penalty).rsqrt()[:, None, None]
        free, residual = (start - centre) / scale, self.features.new_empty(len(evidence), start[0].numel())
        blocks = chunks(len(evidence), 4 * residual.shape[1], residual.device)  # Each stays in the processor's cache.

        @torch.no_grad()
        def objective() -> Tensor:
            weights = free * scale
            flat, loss = (centre + weights).flatten(1).to(residual.dtype), penalty / 2 * weights.square().sum()
            for rows in blocks:
                p = (self.features[rows] @ flat).view(-1, *weights.shape[1:]).softmax(-1, torch.float32)
                joint = p * likelihood[rows]
                total = joint.sum(-1, keepdim=True)
                residual[rows] = p.addcdiv_(joint, total, value=-1).mul_(self.trains[rows]).flatten(1)
                loss -= (total.log() * self.trains[rows]).sum()
            free.grad = scale * ((self.transposed @ residual).float().view_as(weights) + penalty * weights)
            return loss

        torch.optim.LBFGS([free], max_iter=STEPS, history_size=8, line_search_fn="strong_wolfe").step(objective)
        return centre + free * scale

    def mixture(self, beliefs: Tensor) -> Tensor:
        """Gaussian mixtures with one shared covariance, fitted to `beliefs`. Their logits are linear too."""
        rows, width = self.z.shape
        sums = (self.transposed[:width] @ beliefs.flatten(1).to(self.features.dtype)).float()
        return mixture_weights(
            sums.view(width, *beliefs.shape[1:]), beliefs.sum(0), self.energy[:width], rows, len(self.energy)
        )


def mixture_weights(sums: Tensor, mass: Tensor, energy: Tensor, rows: int, features: int) -> Tensor:
    """The heads of Gaussian mixtures over principal components.

    Args:
        sums: `[components, folds, classes]`, the rows summed under the beliefs.
        mass: `[folds, classes]`, the beliefs summed.
        energy: `[components]`, the rows' squares summed.
        rows: How many rows there are.
        features: The width of the basis.
    """
    width, mass = len(energy), mass + 1e-3
    means = (sums / (mass + 0.5)).permute(1, 0, 2).contiguous()
    ridge = MIXTURE_SHRINKAGE * (energy.sum() - (means.square() * mass[:, None]).sum((1, 2))) / width
    total = (energy + ridge[:, None] + 1e-2 * energy.max() + 1e-8 * rows)[..., None]
    weighted = means * mass[:, None]
    if mass.shape[1] < width:  # The covariance is a diagonal less one term for each class: Woodbury's identity.
        scaled = means / total
        small = torch.eye(mass.shape[1], device=mass.device) - weighted.mT @ scaled
        slopes = rows * torch.linalg.solve(small, scaled, left=False)
    else:
        slopes = rows * torch.linalg.solve(total[..., 0].diag_embed() - weighted @ means.mT, means)
    weights = mass.new_zeros(features, *mass.shape)
    weights[:width], weights[-1] = slopes.permute(1, 0, 2), mass.log() - (means * slopes).sum(1) / 2
    return weights - weights.mean(-1, keepdim=True)
