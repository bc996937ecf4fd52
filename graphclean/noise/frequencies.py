"""The true frequencies of the classes, which errors that follow the content have biased.

Such errors look like overlap, so a model of the labels puts its boundary inside the class that loses labels. But its
held-out logits still cluster by the true class, and a mixture of Gaussians over them shows how large each class is.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from graphclean.kernels import softmax
from graphclean.noise.calibration import SAMPLE, frequency_shift
from graphclean.noise.model import TINY, NoiseModel, noise_matrix, observed

MAX_CLASSES, CELLS = 32, 2_000_000
"""Each class has a covariance matrix over all the logits, so the rows times the classes squared are limited too."""
MIN_ROWS = 500
"""With fewer, the mixture finds clusters by chance, and the shift costs up to four points of accuracy."""
EM_STEPS, SHIFT_STEPS = 40, 50
POOLED_ROWS = 10
"""A class's covariance is drawn towards the pooled one, as if by this many rows for each class."""
FIRST_NOISE = 0.1
"""EM could never leave a T without noise."""


def prior_shift(logits: Tensor, noise: NoiseModel) -> Tensor:
    """`[classes]`: what to add to the held-out `logits`, so that each class is predicted as often as it occurs.

    A row counts by the mixture as far as that is sure of it and its label stands, and otherwise by its posterior.
    """
    shift = logits.new_zeros(noise.candidates.classes)
    if len(shift) > MAX_CLASSES or len(logits) < MIN_ROWS:
        return shift
    rows = slice(None, None, 1 + len(logits) // min(SAMPLE, CELLS // len(shift) ** 2))
    logits, y, verified = logits[rows], noise.y[rows], noise.verified[rows]
    posterior = softmax(logits + noise.log_likelihood[rows])
    without_label, with_label = _mixture(logits, y, observed(y.where(verified, -1), noise.candidates))
    trust = (2 * without_label.amax(1, keepdim=True) - 1).clamp_min(0) * posterior.gather(1, y[:, None])
    sizes = posterior.lerp(with_label, trust).sum(0)
    for _ in range(SHIFT_STEPS):
        shift += frequency_shift(sizes, softmax(logits + shift).sum(0))
    return shift


def _mixture(logits: Tensor, y: Tensor, certain: Tensor) -> tuple[Tensor, Tensor]:
    """Fits a Gaussian for each class and a free T by EM. Returns the rows' probabilities without and with their labels.

    `certain` is the log-likelihood of the verified labels, and zero in other rows.
    """
    classes = logits.shape[1]
    x = (logits - logits.mean(1, keepdim=True))[:, :-1]
    x = (x - x.mean(0)) / (x.std() + 1e-6)
    posterior = F.one_hot(y, classes).float()
    matrix = (1 - FIRST_NOISE) * torch.eye(classes, device=x.device) + FIRST_NOISE / classes
    for _ in range(EM_STEPS):
        log_joint = _log_joint(x, posterior)
        posterior = softmax(log_joint + matrix.clamp_min(TINY).log().T[y] + certain).clamp_min_(TINY)
        matrix = noise_matrix(posterior, y)
    return softmax(log_joint), posterior


def _log_joint(x: Tensor, posterior: Tensor) -> Tensor:
    """`[rows, classes]`: quadratic discriminant analysis on soft targets, up to a constant."""
    sizes, pooled_rows = posterior.sum(0) + 1e-3, POOLED_ROWS * posterior.shape[1]
    deviations = x - (posterior.T @ x / sizes[:, None])[:, None]
    scatter = (deviations * posterior.T[..., None]).mT @ deviations
    covariance = (scatter + pooled_rows * scatter.sum(0) / len(x)) / (sizes + pooled_rows)[:, None, None]
    variances = covariance.diagonal(dim1=1, dim2=2)
    variances += 1e-4 * (1 + variances.amax(1, keepdim=True))  # Logits may be constant, or repeat one another.
    root = torch.linalg.cholesky(covariance)
    distances = (deviations @ root.inverse().mT).square().sum(2).T
    return sizes.log() - root.diagonal(dim1=1, dim2=2).log().sum(1) - distances / 2
