"""Settles how sure the predictions are, which the labels alone cannot tell apart from how noisy they are."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from graphclean.graph.neighbours import Neighbours
from graphclean.noise.calibration import blend, confidence, scale_for
from graphclean.noise.matrix import EARLY_ANCHORS, GivenLabels, confusion, label_log_likelihood

MIN_NOISE_EVIDENCE = 6.0
"""Nats by which noise must explain the labels, or the clusters, better than overlapping classes do."""
SLACK = 0.15
"""Geometry flatters a prediction a little, so it may deny this share of the doubt without effect."""


class Sharpness(NamedTuple):
    """The weights of the graph's and the mixture's logits in the final prediction."""

    graph: float
    mixture: float

    def __call__(self, graph: Tensor, mixture: Tensor) -> Tensor:
        return self.graph * graph + self.mixture * mixture


def settle(
    graph: Tensor, mixture: Tensor, given: GivenLabels, evidence: Tensor, near: Neighbours, assume_noise: bool = False
) -> tuple[Sharpness, Tensor]:
    """Calibrates held-out logits, and fits the noise matrix to the result.

    First the temperature and T are fitted to the labels, which is right when errors depend only on the class. Noise
    that explains no more than overlap does is dropped.

    People err on hard examples, and a fit to their labels takes those errors for the model's own doubt. The sign of
    that is geometry that is surer than the labels. By the share of the doubt that geometry denies, the prediction
    moves towards the mixture, which follows the clusters rather than the labels, and takes on its confidence.

    Args:
        assume_noise: Never drop the noise. A caller's own probabilities may have learnt it, and so explain it away.

    Returns:
        The weights of the two sets of logits, and the evidence of the labels.
    """
    for _ in range(4):
        scale = float(blend([graph], evidence)[0])
        evidence = given.refit(scale * graph, evidence, 2)
    by_labels, by_mixture = confidence(scale * graph), confidence(mixture)
    predicted = graph.argmax(1)
    agreement = float((predicted == mixture.argmax(1)).float().mean())
    by_geometry = min(by_mixture, agreement, _neighbour_agreement(predicted, near, given.classes))
    denied = max(0.0, by_geometry - by_labels) / (1 - by_labels + 1e-6)
    share = denied * min(1.0, max(0.0, denied / SLACK - 1))

    if not assume_noise:
        noise_free = given.evidence(F.one_hot(given.y, given.classes).float())
        (plain_scale,), plain_loss = blend([graph], noise_free)
        gain = (plain_loss + label_log_likelihood(scale * graph, evidence).mean()) * len(graph)
        if gain < MIN_NOISE_EVIDENCE and _gain_from_clusters(mixture, given) < MIN_NOISE_EVIDENCE:
            return Sharpness(float(plain_scale), 0.0), noise_free
    if not share:
        return Sharpness(scale, 0.0), evidence

    by_geometry = by_labels + share * (1 - by_labels)
    # Even a modest sign of such errors means that the graph has learnt some, so the mixture gains weight quickly.
    weight = max(share, min(2 * share, 0.65))
    joined = Sharpness((1 - weight) * scale, weight * scale_for(mixture, by_labels))
    factor = scale_for(joined(graph, mixture), by_geometry + share * (by_mixture - by_geometry))
    sharpness = Sharpness(factor * joined.graph, factor * joined.mixture)
    return sharpness, given.refit(sharpness(graph, mixture), evidence, 8)


def settle_on_anchors(
    graph: Tensor, mixture: Tensor, given: GivenLabels, evidence: Tensor, near: Neighbours
) -> tuple[Sharpness, Tensor]:
    """`settle` for features that are being learnt from these labels, and so cluster the network's mistakes too.

    Their geometry is no witness, so T comes from the few surest rows, and the temperature from the labels.
    """
    evidence = given.from_anchors(graph, EARLY_ANCHORS)
    return Sharpness(float(blend([graph], evidence)[0]), 0.0), evidence


def _gain_from_clusters(logits: Tensor, given: GivenLabels) -> float:
    """Nats that a Gaussian mixture over the logits gains when its components may differ from the labels.

    Between classes that lie apart, an unsure prediction explains wrong labels as well as noise does. The gap between
    the classes is what tells the two apart.
    """
    z = (logits - logits.mean(1, keepdim=True))[:, :-1].double()
    z = (z - z.mean(0)) / (z.std() + 1e-12)

    def step(belief: Tensor) -> Tensor:
        mass = belief.sum(0) + 1e-9
        means = belief.T @ z / mass[:, None]
        covariance = (z.T @ z - (means.T * mass) @ means) / len(z) + 1e-4 * torch.eye(z.shape[1], device=z.device)
        precision = covariance.inverse()
        distance = (
            (z @ precision * z).sum(1, keepdim=True) - 2 * z @ precision @ means.T + (means @ precision * means).sum(1)
        )
        return (confusion(belief, given.y).T[given.y] / len(z)).log() - (distance + covariance.logdet()) / 2

    labels = F.one_hot(given.y, given.classes).double()
    joint = step(0.1 * labels + 0.9 * F.one_hot(logits.argmax(1), given.classes))
    for _ in range(15):
        joint = step(joint.softmax(1))
    return float(joint.logsumexp(1).sum() - step(labels).logsumexp(1).sum())


def _neighbour_agreement(predicted: Tensor, near: Neighbours, classes: int) -> float:
    """How often a row's predicted class is its nearest row's, and the commonest among its ten nearest."""
    theirs = predicted[near.rows[:, :10]]
    votes = theirs.new_zeros(len(theirs), classes).scatter_add_(1, theirs, theirs.new_ones(theirs.shape))
    commonest = votes.gather(1, predicted[:, None])[:, 0] == votes.amax(1)
    return float((theirs[:, 0] == predicted).float().mean() + commonest.float().mean()) / 2
