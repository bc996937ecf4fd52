"""Exact nearest neighbours, by a chunked matrix product."""

from typing import NamedTuple

import torch
from torch import Tensor

from graphclean.chunks import chunks
from graphclean.kernels import largest, linear


class Neighbours(NamedTuple):
    """Each query's nearest supports, nearest first. Both tensors have the shape `[queries, k]`.

    The distance is squared. It is infinite where a query has fewer than k allowed supports.
    """

    distance: Tensor
    rows: Tensor

    def of(self, queries: Tensor | slice) -> Neighbours:
        """The neighbours of some of the queries."""
        return Neighbours(self.distance[queries], self.rows[queries])


def typical_distance(distance: Tensor) -> Tensor:
    """The median of the finite squared distances to neighbours, and never zero."""
    return distance.nan_to_num(posinf=torch.nan).nanmedian().nan_to_num(1.0).clamp_min(1e-8)


@torch.no_grad()
def nearest(queries: Tensor, supports: Tensor, k: int, groups: tuple[Tensor, Tensor] | None = None) -> Neighbours:
    """Finds each query's `k` nearest supports.

    Args:
        queries: `[queries, width]`.
        supports: `[supports, width]`.
        k: Cut to the number of supports.
        groups: The queries' and the supports' group ids. A support is not allowed for a query of its own group.
    """
    k, offset = min(k, len(supports)), torch.linalg.vector_norm(supports, dim=1).square() / -2
    found = Neighbours(queries.new_empty(len(queries), k), queries.new_empty(len(queries), k, dtype=torch.long))
    for rows in chunks(len(queries), len(supports), queries.device):
        closeness = linear(queries[rows], supports, offset)
        if groups is not None:
            closeness.masked_fill_(groups[0][rows, None] == groups[1], -torch.inf)
        best, found.rows[rows] = largest(closeness, k)
        found.distance[rows] = (queries[rows].square().sum(1, keepdim=True) - 2 * best).clamp_min(0)
    return found


def cluster_means(z: Tensor, centres: Tensor, cluster: Tensor) -> Tensor:
    """A step of k-means. Each old centre counts as a row, so that an empty cluster stays where it is."""
    return centres.index_add(0, cluster, z) / (1 + cluster.bincount(minlength=len(centres)))[:, None]


def within_batches(z: Tensor, group: Tensor, size: int) -> Neighbours:
    """The paper's graphs: random batches of about `size` rows, in which every row supports every other.

    The rows past those that have a `group` support none, and get the first batch of rows.
    """
    count, size = len(group), min(size, len(group))
    found = Neighbours(z.new_full((len(z), size), torch.inf), group.new_zeros(len(z), size))
    for rows in torch.randperm(count).to(z.device).tensor_split(-(-count // size)):
        distance, others = nearest(z[rows], z[rows], size, (group[rows], group[rows]))
        found.distance[rows, : len(rows)], found.rows[rows, : len(rows)] = distance, rows[others]
    found.distance[count:], found.rows[count:] = nearest(z[count:], z[:size], size)
    return found
