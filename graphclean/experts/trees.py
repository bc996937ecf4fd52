"""The boosted trees expert."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
lazy from sklearn.tree import DecisionTreeRegressor

from graphclean.candidates import Candidates
from graphclean.experts.base import Expert, Targets, Views
from graphclean.kernels import softmax

MAX_CLASSES = 200
"""Every leaf holds a value for every class, so a table of more classes gets no trees."""
RATE, MAX_DEPTH, LEAF_ROWS, PENALTY = 0.1, 6, 5, 2.0
BELIEVED_NOISE = 0.5
"""The share of T's noise that the trees allow for. The experts behind T take for noise what only trees can learn."""
MAX_ROUNDS, MAX_RATE, MAX_ROWS = 100, 0.2, 24_000
"""More rows bear more rounds. Past the most, they get longer steps instead, which take no time."""
SPLIT_ROWS, SPLIT_COLUMNS, SPLIT_OUTPUTS = 2048, 24, 4
"""The most that the search for a split looks at. Further classes are projected at random on so many outputs."""


class BoostedTrees(Expert):
    """Gradient boosting through the noise matrix, on the view `table`, with one tree a round for all classes.

    scikit-learn's own boosting takes neither a noise matrix nor a form that can be saved without pickle. So its
    regression trees find the splits, a Newton step sets the leaves, and the nodes of all trees are kept as tensors.
    """

    def fit(self, views: Views, targets: Targets) -> None:
        rows = targets.labelled.nonzero()[:MAX_ROWS, 0]
        x, candidates = views["table"][rows].cpu(), targets.candidates[rows].cpu()
        as_given = candidates.marks(targets.y[rows].cpu()).float()
        log_likelihood = as_given.lerp(targets.log_likelihood[rows].cpu().exp(), BELIEVED_NOISE).log()
        self.bias = (candidates.totals(targets.posterior[rows].cpu()) + 0.5).log()
        logits = candidates.without_labels(candidates.select(self.bias.expand(len(x), -1)))
        rounds, trees, values = round(1.7 * len(x) ** 0.5), [], []
        rate = min(MAX_RATE, RATE * max(1, rounds / MAX_ROUNDS))
        for _ in range(min(MAX_ROUNDS, rounds)):
            predicted = softmax(logits)
            residual = candidates.dense(softmax(logits + log_likelihood) - predicted)
            trees.append(tree := _grow(x, residual))
            leaf = torch.from_numpy(tree.apply(x.numpy()))
            slope, curvature = (
                torch.zeros(tree.node_count, candidates.classes).index_add_(0, leaf, terms)
                for terms in (residual, candidates.dense(predicted * (1 - predicted)))
            )
            values.append(rate * slope / (curvature + PENALTY))
            logits = logits + candidates.select(F.embedding(leaf, values[-1]))
        state = _nodes(trees) | {"values": torch.cat(values), "bias": self.bias}
        vars(self).update({name: tensor.to(rows.device) for name, tensor in state.items()})

    def logits(self, views: Views, candidates: Candidates) -> Tensor:
        x, state = views["table"], vars(self)
        node = state["roots"].expand(len(x), -1)
        for _ in range(MAX_DEPTH):
            goes_right = x.gather(1, state["column"].take(node)) > state["threshold"].take(node)
            node = state["children"].take(2 * node + goes_right)
        return candidates.select(F.embedding_bag(node, state["values"], mode="sum") + self.bias)


def _grow(x: Tensor, residual: Tensor) -> Any:
    """The structure of a regression tree on a sample of the rows, with a random third of the columns at each split."""
    rows = torch.randperm(len(x))[:SPLIT_ROWS]
    target = residual[rows]
    if target.shape[1] > SPLIT_OUTPUTS:
        target = target @ torch.randn(target.shape[1], SPLIT_OUTPUTS)
    tree = DecisionTreeRegressor(
        max_depth=min(MAX_DEPTH, 3 + math.ceil(math.log2(residual.shape[1]))),  # The classes share its leaves.
        min_samples_leaf=LEAF_ROWS,
        max_features=min(SPLIT_COLUMNS, x.shape[1] // 3 + 1),
        random_state=int(torch.randint(2**31, ())),
    )
    return tree.fit(x[rows].numpy(), target.double().numpy(), check_input=False).tree_


def _nodes(trees: list[Any]) -> dict[str, Tensor]:
    """The nodes of all `trees`, numbered in one series. A leaf is its own child, so every path has the same length."""
    sizes = torch.tensor([tree.node_count for tree in trees])
    roots = sizes.cumsum(0) - sizes
    column, threshold, left, right = (
        torch.cat([torch.tensor(getattr(tree, name)) for tree in trees])
        for name in ("feature", "threshold", "children_left", "children_right")
    )
    children = torch.stack([left, right], 1) + roots.repeat_interleave(sizes)[:, None]
    children = children.where(left[:, None] >= 0, torch.arange(len(left))[:, None])
    return {"roots": roots, "column": column.clamp_min(0), "threshold": threshold.float(), "children": children}
