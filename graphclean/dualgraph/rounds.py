"""Training and running cross-fitted DualGraph modules on a bank of supports."""

from dataclasses import dataclass

import torch
from torch import Tensor

from graphclean.chunks import chunks
from graphclean.dualgraph.module import DualGraph, DualGraphOutput
from graphclean.graph.batch import stars
from graphclean.graph.neighbours import Neighbours
from graphclean.training.recipe import Recipe

TRAINING_BATCH = 256
BELIEVED = 6
"""Among many classes, a support's belief keeps this many."""


@dataclass
class Bank:
    """The rows that support queries.

    Attributes:
        nodes: `[rows, width]`, their instance nodes.
        beliefs: `[rows, folds, classes]`, their posteriors as each fold's head sees them.
        classes: The class of each of the `beliefs`, if they keep only the likeliest few.
    """

    nodes: Tensor
    beliefs: Tensor
    classes: Tensor | None = None

    @classmethod
    def of(cls, nodes: Tensor, beliefs: Tensor) -> "Bank":
        """A bank that keeps as much of the `beliefs` as is worth sending."""
        if beliefs.shape[2] <= 3 * BELIEVED:
            return cls(nodes, beliefs)
        likeliest, classes = beliefs.topk(BELIEVED)
        return cls(nodes, likeliest, classes.short())


@dataclass
class Queries:
    """Rows to predict. Each sees its supports through the head of its `fold`, which never saw its label."""

    nodes: Tensor
    prior: Tensor
    near: Neighbours
    fold: Tensor

    def __getitem__(self, rows: Tensor | slice) -> "Queries":
        return Queries(self.nodes[rows], self.prior[rows], self.near.of(rows), self.fold[rows])


def run(net: DualGraph, bank: Bank, queries: Queries, likelihood: Tensor | None = None) -> DualGraphOutput:
    """Runs `net` on one batch. A query that also supports another enters twice, so its label stays hidden from it."""
    (supports, target), distance = stars(queries.near)
    count = len(queries.nodes)
    distinct, source = supports.unique(return_inverse=True)
    x = torch.cat([queries.nodes, bank.nodes[distinct]])
    rows = torch.arange(len(x), device=x.device)
    view = supports * bank.beliefs.shape[1] + queries.fold[target]
    # The labels enter through `belief` and `likelihood` alone.
    return net(
        x,
        torch.zeros_like(rows),
        rows < count,
        torch.stack([source + count, target]),
        prior=queries.prior,
        likelihood=likelihood,
        belief=bank.beliefs.flatten(0, 1).index_select(0, view),
        belief_classes=None if bank.classes is None else bank.classes.flatten(0, 1).index_select(0, view),
        distance=distance,
    )


def train(net: DualGraph, bank: Bank, queries: Queries, likelihood: Tensor, steps: int) -> None:
    """Trains `net` on random batches of `queries`. Few queries get smaller steps, so they cannot be memorised."""
    wide = {name for name, _ in net.named_parameters() if ".update." in name or ".instance_edge." in name}
    groups = [
        {"params": [value for name, value in net.named_parameters() if (name in wide) == is_wide]}
        for is_wide in (True, False)
    ]
    caution = min(1.0, len(likelihood) / 2000)
    optimizer = torch.optim.AdamW(groups, weight_decay=0, fused=True)
    net.train()
    for step in range(steps):
        for group, peak in zip(optimizer.param_groups, (3e-3, 2e-2), strict=True):
            group["lr"] = peak * caution * Recipe().rate_factor((step + 0.5) / steps)
        rows = torch.randint(len(likelihood), (min(TRAINING_BATCH, len(likelihood)),), device=likelihood.device)
        optimizer.zero_grad()
        with torch.enable_grad():
            run(net, bank, queries[rows], likelihood[rows]).loss.backward()
        optimizer.step()
    net.eval()


@torch.no_grad()
def score(net: DualGraph, bank: Bank, queries: Queries) -> Tensor:
    """The last round's logits of every query."""
    batches = chunks(len(queries.nodes), max(8192, 4 * queries.prior.shape[1]), bank.nodes.device)
    return torch.cat([run(net, bank, queries[rows]).logits[-1] for rows in batches])


def score_halves(nets: list[DualGraph], bank: Bank, queries: Queries, half: Tensor) -> Tensor:
    """Scores each query with the network that did not train on its half. The first trained on `half`."""
    logits = torch.empty_like(queries.prior)
    for net, rows in zip(nets, (~half, half), strict=True):
        if rows.any():
            logits[rows] = score(net, bank, queries[rows])
    return logits
