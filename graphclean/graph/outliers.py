"""Rows that belong to no class."""

import torch
from torch import Tensor

from graphclean.chunks import in_chunks


def outlier_scores(z: Tensor, predicted: Tensor, distance: Tensor) -> Tensor:
    """From 0 to 1, and 0.5 for a usual row: how far a row lies from its neighbours, and from the nearest class.

    Strays of one kind are each other's neighbours, which the distance to a class's centre sees through.

    Args:
        z: `[rows, width]`.
        predicted: Each row's predicted class.
        distance: `[rows, k]`, the squared distances to its neighbours.
    """
    _, member = predicted.unique(return_inverse=True)
    centres = z.new_zeros(int(member.max()) + 1, z.shape[1]).index_add_(0, member, z) / member.bincount()[:, None]
    to_neighbours = distance.nan_to_num(posinf=torch.nan).nanmean(1).nan_to_num()
    (to_centre,) = in_chunks(
        lambda rows: ((z[rows] - centres[member[rows]]).square().sum(1),), len(z), z.shape[1], z.device
    )
    far = torch.stack([values / (values.median() + 1e-12) for values in (to_neighbours, to_centre)]).mean(0)
    return far / (1 + far)
