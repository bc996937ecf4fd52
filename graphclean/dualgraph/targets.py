"""What a network trains on: posteriors from its own logits and from those of a reasoning phase."""

from torch import Tensor

from graphclean.noise.calibration import balancing_shift, blend
from graphclean.noise.matrix import GivenLabels

ANCHORS = 0.4
"""The share of the rows on which T is counted from scratch. The surest few would hide people's errors on hard rows."""
NETWORK_SAY = 0.6
TRUSTED_EPOCHS = 2


def scratch_targets(reasoned: Tensor, logits: Tensor, given: GivenLabels) -> tuple[Tensor, Tensor]:
    """Posteriors, each scaled by how sure it is beside the others of its class, and the labels' evidence."""
    logits = reasoned + logits * blend([logits], given.from_anchors(logits, ANCHORS))[0]
    evidence = given.from_anchors(logits, ANCHORS)
    logits = logits * blend([logits], evidence)[0]
    posterior = (logits + balancing_shift(logits, given.y) + evidence).softmax(1)
    sure, best = posterior.max(1)
    usual = posterior.new_zeros(given.classes).scatter_reduce(0, best, sure, "mean", include_self=False)
    return posterior * (sure / usual[best])[:, None], evidence


def tuning_targets(reasoned: Tensor, logits: Tensor, evidence: Tensor, epochs: float) -> Tensor:
    """Posteriors after `epochs` epochs. The network's say fades, or a label that it memorised would count twice."""
    return (reasoned.lerp(logits, NETWORK_SAY / max(1, epochs / TRUSTED_EPOCHS)) + evidence).softmax(1)
