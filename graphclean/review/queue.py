"""Which rows to ask about: those whose answers are expected to mend the most labels, their own included."""

import numpy as np
import torch
from torch import Tensor

from graphclean.correction.learner import Corrected

POOL, PLANNED = 500, 100
"""The unsure rows that are compared, and how many of them are put in order."""
REACH = 0.15
"""The labels that an answer mends, for each unit of variance that it removes from rows on the boundary."""
FOCUS = 3
"""A row joins the pool by this power of how close its two likeliest classes are."""
LEAST_INCLUSION = 0.1


def queue(corrected: Corrected) -> Tensor:
    """All rows: the planned ones, and then the others from the least sure."""
    sureness = corrected.posterior.probabilities().amax(1)
    if len(corrected.unanswered):
        planned = _plan(corrected)
        sureness[planned] = torch.arange(-len(planned), 0).double()
    return sureness.argsort(stable=True)


def _plan(corrected: Corrected) -> Tensor:
    """The first rows to ask about. Each is chosen as if those before it had been answered, so they differ."""
    covariance, teaches = corrected.covariance, corrected.teaches
    _, first_copies, copies = np.unique(covariance.node[corrected.unanswered], return_index=True, return_counts=True)
    unanswered = corrected.unanswered[torch.from_numpy(first_copies)]
    first, second = covariance.probabilities[unanswered].topk(2).values.T
    # A weighted sample spreads the pool along the whole boundary, and each row stands for those that were not drawn.
    chance = (1 - first + second) ** FOCUS + 1e-30
    waits = torch.empty(len(teaches)).exponential_(generator=torch.Generator().manual_seed(len(unanswered)))
    drawn = (chance / waits[unanswered]).topk(min(POOL, len(unanswered))).indices
    inclusion = -(-chance[drawn] * POOL / chance.sum()).expm1()
    rows, first, second = unanswered[drawn], first[drawn].float(), second[drawn].float()

    directions, curvature = covariance.margins(rows)
    shared = covariance.between(rows, directions)
    variance = shared.diagonal().clone()
    stake = 4 * (first * second) ** 2 / inclusion.clamp_min(LEAST_INCLUSION).float() / (1 + torch.pi / 8 * variance)
    own_gain, noise = (1 - first) * torch.as_tensor(copies)[drawn], 1 / (curvature * teaches[rows] + 1e-12)
    chosen = []
    for _ in range(min(PLANNED, len(rows))):
        removed = stake @ shared.fill_diagonal_(0).square() / (variance + noise)
        best = int((own_gain + REACH * removed).argmax())
        chosen.append(best)
        update = shared[best] / (variance[best] + noise[best]).sqrt()
        shared.addr_(update, update, alpha=-1)
        variance = (variance - update.square()).clamp_min(0)
        own_gain[best] = -torch.inf
    return rows[chosen]
