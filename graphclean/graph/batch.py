"""Each batch's graph: a directed star of supports around every query."""

import torch
from torch import Tensor

from graphclean.graph.neighbours import Neighbours


def stars(near: Neighbours) -> tuple[Tensor, Tensor]:
    """The edges from each query's neighbours to the query.

    Returns:
        `edge_index`, with the support's row above the query's position in `near`, and each edge's squared distance.
    """
    query, rank = near.distance.isfinite().nonzero(as_tuple=True)
    return torch.stack([near.rows[query, rank], query]), near.distance[query, rank]
