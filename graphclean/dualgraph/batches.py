"""Running and training a DualGraph module on batches of queries, against all the training rows as supports."""

from dataclasses import dataclass

import torch
from torch import Tensor

from graphclean.candidates import Candidates
from graphclean.dualgraph.layers import Readout
from graphclean.dualgraph.module import DualGraph, DualGraphOutput
from graphclean.graph.batch import stars
from graphclean.graph.neighbours import Neighbours
from graphclean.noise.calibration import stacking_weights
from graphclean.training.recipe import Recipe

BATCH = 160
WIDE_LAYERS, GATES = {"peak": 3e-3}, {"peak": 0.15, "eps": 0.3}
"""Adam's settings. An ε above the noise of a batch's gradient lets the gates move far, but only for a clear gain."""
FEW_QUERIES = 500
"""With fewer, the learning rate shrinks in proportion, so that they cannot be memorised."""


@dataclass
class Supports:
    """The rows that support queries.

    Attributes:
        nodes: `[rows, width]`, their instance nodes.
        posteriors: `[rows, folds, columns]`, as each fold's experts see them.
        classes: The class of each of those, if they keep only the likeliest few. Its folds may be one for all.
    """

    nodes: Tensor
    posteriors: Tensor
    classes: Tensor | None = None


@dataclass
class Queries:
    """Rows to predict. Each sees its supports through the experts of its `fold`, which never saw its label."""

    nodes: Tensor
    prior: Tensor
    near: Neighbours
    fold: Tensor

    def __getitem__(self, rows: Tensor | slice) -> Queries:
        return Queries(self.nodes[rows], self.prior[rows], self.near.of(rows), self.fold[rows])

    @classmethod
    def join(cls, parts: list[Queries]) -> Queries:
        """The rows of all the `parts`."""
        columns = zip(*((part.nodes, part.prior, *part.near, part.fold) for part in parts), strict=True)
        nodes, prior, distance, rows, fold = map(torch.cat, columns)
        return cls(nodes, prior, Neighbours(distance, rows), fold)


def run(net: DualGraph, supports: Supports, queries: Queries, likelihood: Tensor | None = None) -> DualGraphOutput:
    """Runs `net` on one batch. A query that also supports another enters twice, so its label stays hidden from it."""
    (senders, target), distance = stars(queries.near)
    count, (distinct, source) = len(queries.nodes), senders.unique(return_inverse=True)
    x = torch.cat([queries.nodes, supports.nodes[distinct]])
    rows = torch.arange(len(x), device=x.device)

    def by_edge(values: Tensor) -> Tensor:
        folds = values.shape[1]
        return values.flatten(0, 1).index_select(0, senders * folds + queries.fold[target] % folds)

    # The labels enter through `belief` and `likelihood` alone.
    return net(
        x,
        torch.full_like(rows, -1 if likelihood is None else 0),
        rows < count,
        torch.stack([source + count, target]),
        prior=queries.prior,
        likelihood=likelihood,
        belief=by_edge(supports.posteriors),
        belief_classes=None if supports.classes is None else by_edge(supports.classes),
        distance=distance,
    )


def fit_gates(net: DualGraph, supports: Supports, queries: Queries, likelihood: Tensor) -> None:
    """Scales the weights of the prior and of the vote, in every readout of a new `net`, to explain the labels best."""
    by_prior = net.readout.log_gates[0].exp() * queries.prior.log_softmax(1)
    by_vote = run(net, supports, queries).logits[-1] - by_prior
    scales = stacking_weights([by_prior, by_vote], likelihood.log(), Candidates(net.num_classes))
    for layer in net.modules():
        if isinstance(layer, Readout):
            layer.log_gates.data[:2] += scales.log()


def train(net: DualGraph, supports: Supports, queries: Queries, likelihood: Tensor, steps: int) -> None:
    """Trains `net` on random batches of `queries`."""
    wide = {name for name, _ in net.named_parameters() if ".update." in name or ".instance_edge." in name}
    groups = [
        {"params": [value for name, value in net.named_parameters() if (name in wide) == is_wide]} | settings
        for is_wide, settings in ((True, WIDE_LAYERS), (False, GATES))
    ]
    optimizer = torch.optim.AdamW(groups, weight_decay=0, fused=True)
    net.train()
    for step in range(steps):
        factor = min(1.0, len(likelihood) / FEW_QUERIES) * Recipe().rate_factor((step + 0.5) / steps)
        for group in optimizer.param_groups:
            group["lr"] = group["peak"] * factor
        rows = torch.randint(len(likelihood), (min(BATCH, len(likelihood)),), device=likelihood.device)
        optimizer.zero_grad()
        with torch.enable_grad():
            run(net, supports, queries[rows], likelihood[rows]).loss.backward()
        optimizer.step()
    net.eval()
