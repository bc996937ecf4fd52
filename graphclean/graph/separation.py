"""Whether features tell sets of rows apart."""

import numpy as np
import torch
from torch import Tensor

from graphclean.graph.neighbours import nearest
from graphclean.graph.pca import PCA

NEIGHBOURS = 5


def separation(x: Tensor, codes: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` sets of rows, a lower bound on Cohen's kappa between its rows and their nearest neighbours.

    It is near 1 for a large set that lies apart from the others, and below 0 for one that is spread among them.
    """
    first = np.unique(x.cpu().numpy(), axis=0, return_index=True)[1]  # A copy would agree with its original.
    x, codes = x[torch.from_numpy(first)], codes[first]
    z = PCA.fit(x)(x)
    rows = torch.arange(len(z), device=z.device)
    near = nearest(z, z, max(1, min(NEIGHBOURS, len(z) - 1)), (rows, rows)).rows.cpu().numpy()
    sizes = np.bincount(codes, minlength=count).clip(1)
    agreement = np.bincount(codes, (codes[near] == codes[:, None]).mean(1), count) / sizes
    chance = sizes / (len(codes) + 1)
    return (agreement - chance) / (1 - chance) - sizes**-0.5
