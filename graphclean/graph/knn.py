"""How the rows of one data set relate: their principal components, copies, groups, folds and neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from graphclean.chunks import in_chunks
from graphclean.graph.duplicates import components, continuous_columns, distinct_rows, near_duplicates
from graphclean.graph.neighbours import Neighbours
from graphclean.graph.pca import MAX_WIDTH, PCA
from graphclean.graph.search import search
from graphclean.kernels import take

FOLDS = 5
NEIGHBOURS = 24
PCA_ROWS = 100_000
HUGE = 500_000
"""More nodes than this keep half as many components and Nyström features, to save memory."""


@dataclass
class KNNGraph:
    """The rows as a graph. A node is a distinct row: exact copies share one. The labelled nodes come first.

    Attributes:
        pca: Maps features to `z`.
        z: `[nodes, width]`.
        node: `[rows]`, each row's node.
        y: `[nodes]`, the commonest label among a node's rows, or -1.
        duplicates: `[nodes]`, equal for nodes whose content shows them to be near-duplicates.
        group: `[nodes]`, equal for those, for nodes that are as close, and for the rows of one of the caller's groups.
        near: Each node's nearest other nodes.
        continuous: Whether most columns are continuous, as those of an embedding are.
        table: `[nodes, any]`, the encoded columns of a table.
    """

    pca: PCA
    z: Tensor
    node: Tensor
    y: Tensor
    duplicates: Tensor
    group: Tensor
    near: Neighbours
    continuous: bool
    table: Tensor | None = None

    @classmethod
    def of(
        cls,
        x: Tensor,
        y: Tensor,
        groups: Tensor,
        verified: Tensor,
        texts: Sequence[str] | None = None,
        thumbnails: np.ndarray | None = None,
        table_columns: int | None = None,
    ) -> KNNGraph:
        """The graph of features `x`. In `y` and `groups`, -1 means none. A `verified` label outvotes its copies'.

        `table_columns` is what the encoder of a table gives as such.
        """
        is_table = table_columns is not None
        first, node = distinct_rows(x, y, texts, is_table)
        width = MAX_WIDTH if len(first) <= HUGE else MAX_WIDTH // 2
        pca = PCA.fit(take(x, first[:: 1 + len(first) // PCA_ROWS]), width, scaled=is_table)
        nodes = torch.arange(len(first), device=x.device)
        order = torch.ones_like(nodes).index_fill(0, node[y >= 0], 0).argsort(stable=True)
        first, node = first[order], order.argsort()[node]
        (z,) = in_chunks(lambda rows: (pca(take(x, first[rows])),), len(first), x.shape[1], x.device)
        near = search(z, z, NEIGHBOURS, (nodes, nodes))
        pairs, confirmed = near_duplicates(near, x, first, texts, thumbnails)
        grouped = groups >= 0
        leader = nodes.new_zeros(int(groups.max()) + 1).scatter_reduce(
            0, groups[grouped], node[grouped], "amin", include_self=False
        )
        group = components(torch.cat([pairs, torch.stack([node[grouped], leader[groups[grouped]]])], 1), len(z))
        outvoted = torch.isin(node, node[verified]) & ~verified
        return cls(
            pca,
            z,
            node,
            commonest(node, y.masked_fill(outvoted, -1), len(z)),
            components(confirmed, len(z)),
            group,
            near,
            continuous_columns(x, first) > x.shape[1] / 2,
            x[first, :table_columns] if is_table else None,
        )

    def supports(self) -> Neighbours:
        """For each node, the nearest labelled nodes that are outside its group."""
        count = int((self.y >= 0).sum())
        k, group = min(NEIGHBOURS, count), self.group
        distance, rows = self.near.distance[:, :k], self.near.rows[:, :k]
        again = ((rows >= count) | (group[rows] == group[:, None])).any(1)
        if not again.any():
            return Neighbours(distance, rows)
        if again.float().mean() > 0.5:
            return search(self.z, self.z[:count], k, (group, group[:count]))
        found = search(self.z[again], self.z[:count], k, (group[again], group[:count]))
        return Neighbours(distance.index_put((again,), found.distance), rows.index_put((again,), found.rows))

    def table_rows(self) -> int:
        """How many distinct rows a sample of a table has. It is 0 for embeddings."""
        sample = self.z[:: 1 + len(self.z) // 5000].round(decimals=3)
        return 0 if self.pca.unit_length else len(sample.unique(dim=0))

    def node_means(self, values: Tensor) -> Tensor:
        """`[nodes, columns]`: the mean of each node's rows of `values`."""
        return (
            values.new_zeros(len(self.z), values.shape[1]).index_add_(0, self.node, values)
            / self.node.bincount()[:, None]
        )

    def duplicate_groups(self) -> Tensor:
        """`[rows]`: equal for rows that are copies or near-duplicates, and -1 for a row that has none."""
        component = self.duplicates[self.node]
        return torch.where(component.bincount()[component] > 1, component, -1)


def stratified_group_folds(group: Tensor, y: Tensor, parts: int) -> Tensor:
    """Assigns whole groups at random to at most `parts` folds, spreading each class over all of them."""
    _, member = group.unique(return_inverse=True)
    label = commonest(member, y, int(member.max()) + 1)
    order = torch.randperm(len(label)).to(y.device)
    order = order[label[order].argsort(stable=True)]
    return (order.argsort() % parts)[member]


def commonest(member: Tensor, y: Tensor, count: int) -> Tensor:
    """The commonest label in each of `count` sets of rows, and -1 in a set that has none."""
    width = max(1, int(y.max()) + 1)
    pairs, votes = (member * width + y)[y >= 0].unique(return_counts=True)
    best = y.new_full((count,), -1).scatter_reduce(0, pairs // width, votes * width + pairs % width, "amax")
    return torch.where(best < 0, -1, best % width)
