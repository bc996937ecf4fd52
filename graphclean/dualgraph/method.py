"""DualGraph as a method."""

import torch
import torch.nn.functional as F
from torch import Tensor

from graphclean.dualgraph import rounds
from graphclean.dualgraph.module import DualGraph, LayerFactory
from graphclean.dualgraph.reasoner import Schedule, reason
from graphclean.errors import InputError
from graphclean.graph.layout import FOLDS, NEIGHBOURS
from graphclean.graph.neighbours import Neighbours, nearest
from graphclean.graph.space import Space
from graphclean.noise.matrix import GivenLabels
from graphclean.noise.sharpness import settle, settle_on_anchors
from graphclean.training.method import Batch, Method, buffer
from graphclean.training.network import mix, mixing_shares

QUERY_SHARE = 4
"""One row in this many of a training batch is a query."""


class DualGraphMethod(Method):
    """Judges every label from predictions that never saw it, and trains on the result.

    On frozen embeddings it reasons once. With an encoder to train, it alternates reasoning over the current
    embeddings with training through the DualGraph loss and on the posteriors.

    Args:
        num_iterations: K, the number of rounds. With 0, the cross-fitted heads decide alone.
        lambda_instance: The weight of the instance losses.
        lambda_distribution: The weight of the distribution losses.
        conv: Makes the PyG layer that updates the instance nodes, given their width.
        instance_edge: Makes the network that scores instance edges, given its input width.
        distribution_edge: Makes the network that scores distribution edges, given its input width.
        supports: `neighbours`, or `random` for the paper's fully connected random batches.
        random_batch: The size of those batches.
        graph_steps: The training steps of each graph network when reasoning.
        reasonings: How many reasoning phases a trained encoder gets, at most one an epoch.
        warm_up: The share of the training on cross-entropy before the first. By default 0, or 0.15 from scratch.
        graph_weight: The weight of the DualGraph loss beside the cross-entropy on the posteriors.
        mixup: α for mixing the rows that are not queries, with 0 for none. It slows learning, so it suits long runs.
    """

    name = "dualgraph"
    own_rate = 0.1
    num_iterations: int = 3
    lambda_instance: float = 1.0
    lambda_distribution: float = 0.1
    conv: LayerFactory | None = None
    instance_edge: LayerFactory | None = None
    distribution_edge: LayerFactory | None = None
    supports: str = "neighbours"
    random_batch: int = 64
    graph_steps: int = 40
    reasonings: int = 8
    warm_up: float | None = None
    graph_weight: float = 0.3
    mixup: float = 0.0

    def make_net(self, in_channels: int, num_classes: int) -> DualGraph:
        """A new module with this method's settings."""
        lambdas = self.lambda_instance, self.lambda_distribution
        return DualGraph(
            in_channels,
            num_classes,
            self.num_iterations,
            *lambdas,
            self.conv,
            instance_edge=self.instance_edge,
            distribution_edge=self.distribution_edge,
        )

    def schedule(self) -> Schedule:
        """How a reasoning phase makes and trains its graph networks."""
        if self.supports not in ("neighbours", "random"):
            raise InputError(f"supports is {self.supports!r}, and must be neighbours or random.")
        return Schedule(self.make_net, self.graph_steps, self.random_batch if self.supports == "random" else None)

    def setup(self) -> None:
        rows, width, scratch = len(self.y), self.net.head.in_features, self.run.regime == "scratch"
        self.first = 0.15 * scratch if self.warm_up is None else self.warm_up
        self.folds = min(FOLDS, len(self.run.problem.groups.unique()))
        self.graph = self.make_net(width, self.classes)
        supports = min(rows, self.schedule().random_batch or NEIGHBOURS)
        # What the last reasoning phase found. The bank of nodes is refreshed as rows pass through the encoder.
        self.centre, self.nodes = buffer(torch.zeros(width)), buffer(torch.zeros(rows, width))
        self.distance, self.near = buffer(torch.zeros(rows, supports)), buffer(torch.zeros(rows, supports).long())
        self.beliefs, self.fold = buffer(torch.zeros(rows, self.folds, self.classes)), buffer(self.y * 0)
        self.likelihood, self.targets = buffer(self.one_hot(self.y)), buffer(self.one_hot(self.y))

    def start_epoch(self) -> None:
        due = (self.first + (1 - self.first) * phase / self.reasonings for phase in range(self.reasonings))
        if self.folds > 1 and any(map(self.run.reaches, due)):
            self._reason()

    def _reason(self) -> None:
        features, problem = self.outputs().features, self.run.problem
        z = Space.fit(features)(features)
        near = nearest(z, z, NEIGHBOURS, (problem.groups, problem.groups))
        schedule = self.schedule()._replace(steps=self.graph_steps // 4)
        found = reason(
            z,
            GivenLabels(self.y, self.classes, problem.certain),
            problem.groups,
            near,
            schedule,
            calibrate=settle_on_anchors if self.run.regime == "scratch" else settle,
        )
        self.centre = features.mean(0)
        self.nodes = F.normalize(features - self.centre)
        (self.distance, self.near), self.fold, self.beliefs = (
            found.queries.near,
            found.queries.fold,
            found.reasoner.beliefs,
        )
        self.likelihood, self.targets = found.evidence.exp(), (found.logits + found.evidence).softmax(1)

    def loss(self, batch: Batch) -> Tensor:
        if self.run.progress < self.first or self.folds < 2:
            return super().loss(batch)
        count, partner, own = -(-len(batch.y) // QUERY_SHARE), None, None
        if self.mixup:
            partner, own = torch.randperm(len(batch.y), device=batch.y.device), mixing_shares(self.mixup, batch.y)
            own[:count] = 1
        features, logits = self.net(batch.x, partner, own)
        rows = batch.rows[:count]
        nodes = F.normalize(features[:count] - self.centre)
        queries = rounds.Queries(nodes, logits[:count], Neighbours(self.distance, self.near).of(rows), self.fold[rows])
        graph_loss = rounds.run(self.graph, rounds.Bank(self.nodes, self.beliefs), queries, self.likelihood[rows]).loss
        self.nodes[rows] = nodes.detach()
        graph_loss = graph_loss / max(1, self.num_iterations)
        return F.cross_entropy(logits, mix(self.targets[batch.rows], partner, own)) + self.graph_weight * graph_loss
