"""The DualGraph module."""

from collections.abc import Callable
from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import GraphConv
from torch_geometric.utils import scatter, softmax

from graphclean.dualgraph.layers import BeliefVote, NodeUpdate, Readout, quiet_mlp
from graphclean.errors import InputError
from graphclean.graph.batch import stars
from graphclean.graph.neighbours import nearest
from graphclean.noise.matrix import TINY, label_log_likelihood, symmetric_evidence

LayerFactory = Callable[[int], nn.Module]
PAIR_FEATURES = 5
NODE_STEP = 0.3


class DualGraphOutput(NamedTuple):
    """What `DualGraph` returns. Queries come in the order of the batch's rows.

    Attributes:
        logits: `[rounds, queries, classes]`, from the instance graph. `logits[-1]` is the prediction. With no rounds
            it holds the prior alone.
        distribution_logits: The same, from the distribution graph.
        loss: The sum over the rounds of the λ-weighted losses, as a mean over the labelled queries.
        weights: `[queries]`, detached: the probability that each query's label is right, and 0 if it has none.
    """

    logits: Tensor
    distribution_logits: Tensor
    loss: Tensor
    weights: Tensor


class DualGraph(nn.Module):
    r"""Predicts each query's true class from its supports, over an instance graph and a distribution graph.

    After "DualGraph: A Graph-Based Method for Reasoning About Label Noise" (Zhang, Xing and Liu, CVPR 2021). Edges
    run from supports to queries, and a query's label reaches only the loss. Each round does

    .. math::
        d_i &= \text{softmax}(z^I_i) \\
        E^D_{ji} &\leftarrow E^D_{ji} \, \sigma(f_D(d_i, b_j)) \\
        v_i &\leftarrow v_i + \text{conv}(v, E^I E^D)_i \\
        E^I_{ji} &\leftarrow E^I_{ji} \, \sigma(f_I((v_i - v_j)^2))

    where v is an instance node, d a distribution node, b a support's belief about its class, and the logits z join
    the prior with the beliefs pooled along the edges. The loss is :math:`\sum_k \lambda_I L^I_k + \lambda_D L^D_k`,
    each term a cross-entropy through the noise matrix.

    Args:
        in_channels: The width of the embeddings.
        num_classes: The number of classes.
        num_iterations: K, the number of rounds.
        lambda_instance: The weight of the instance losses.
        lambda_distribution: The weight of the distribution losses.
        conv: Makes the PyG layer that updates the instance nodes, given their width. The default is `GraphConv`.
        instance_edge: Makes the network from a pair of instance nodes' squared differences, given their width, to
            one logit.
        distribution_edge: Makes the network from a pair of distribution nodes' features, given their number, to one
            logit.
        hidden_channels: Wider embeddings are projected to this width.
        num_neighbours: The number of supports that a query gets when no `edge_index` is passed. `None` connects it
            to all of them, as in the paper.
        noise_rate: The symmetric noise that is assumed when no `likelihood` is passed.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        num_iterations: int = 3,
        lambda_instance: float = 1.0,
        lambda_distribution: float = 0.1,
        conv: LayerFactory | None = None,
        *,
        instance_edge: LayerFactory | None = None,
        distribution_edge: LayerFactory | None = None,
        hidden_channels: int = 48,
        num_neighbours: int | None = 32,
        noise_rate: float = 0.1,
    ) -> None:
        super().__init__()
        if num_iterations < 0 or num_classes < 2:
            raise InputError(
                f"DualGraph needs 0 or more rounds and 2 or more classes: got {num_iterations} and {num_classes}."
            )
        self.num_classes, self.num_neighbours, self.noise_rate = num_classes, num_neighbours, noise_rate
        self.lambda_instance, self.lambda_distribution = lambda_instance, lambda_distribution
        self.head = nn.Linear(in_channels, num_classes)
        self.rounds = nn.ModuleList()
        if num_iterations:
            width = min(in_channels, hidden_channels)
            self.embed = nn.Linear(in_channels, width) if width < in_channels else nn.Identity()
            self.sharpness = nn.Parameter(torch.ones(()))
            self.vote, self.readout = BeliefVote(), Readout()
            layers = (conv or _graph_conv, instance_edge or quiet_mlp, distribution_edge or quiet_mlp)
            self.rounds.extend(Round(width, *layers) for _ in range(num_iterations))

    def forward(
        self,
        x: Tensor,
        y: Tensor,
        query_mask: Tensor,
        edge_index: Tensor | None = None,
        *,
        prior: Tensor | None = None,
        likelihood: Tensor | None = None,
        belief: Tensor | None = None,
        belief_classes: Tensor | None = None,
        distance: Tensor | None = None,
    ) -> DualGraphOutput:
        """Refines the two graphs of one batch.

        Args:
            x: `[rows, in_channels]`, the embeddings.
            y: `[rows]`, the given classes, negative where a row has none.
            query_mask: `[rows]`, true for the rows to predict.
            edge_index: `[2, edges]`, supports above queries. By default each query gets its nearest labelled rows
                that are not queries. Edges that do not end in a query are dropped, and so are edges that start in
                one, since they would carry a hidden label. To use a row as both, put it in the batch twice.
            prior: `[queries, classes]`, logits. The default is the module's linear head.
            likelihood: `[queries, classes]`, the probability of each query's label under each true class.
            belief: `[edges, classes]`, the support's class probabilities as that edge's query may see them. The
                default is the head's prediction times the likelihood of the support's label.
            belief_classes: `[edges, columns]`, the class of each column of a `belief` that keeps only a few.
            distance: `[edges]`, squared distances, when they come from a richer space than `x`.
        """
        if query_mask.dtype != torch.bool or not len(x) == len(y) == len(query_mask):
            raise InputError("x, y and a boolean query_mask must have one entry for each row of the batch.")
        if edge_index is None and not (belief is None and distance is None):
            raise InputError("A belief or a distance belongs to an edge, so it needs an edge_index.")
        queries = query_mask.nonzero()[:, 0]
        prior = (self.head(x[queries]) if prior is None else prior).float().log_softmax(1)
        instance, distribution = prior[None], prior[None]
        if self.rounds:
            if edge_index is None:
                edge_index = self._connect(x, queries, (~query_mask & (y >= 0)).nonzero()[:, 0])
            kept = query_mask[edge_index[1]] & ~query_mask[edge_index[0]]
            if not kept.all():
                edge_index = edge_index[:, kept]
                belief, belief_classes, distance = (
                    None if given is None else given[kept] for given in (belief, belief_classes, distance)
                )
            if belief is None:
                belief = (self.head(x).detach().float() + self._evidence(y)).softmax(1)[edge_index[0]]
            if distance is None:
                distance = (x[edge_index[0]] - x[edge_index[1]]).detach().float().square().sum(1)
            instance, distribution = self._refine(x, query_mask, edge_index, prior, belief, belief_classes, distance)

        given = y[queries]
        labelled = given >= 0
        evidence = self._evidence(given) if likelihood is None else likelihood.clamp_min(TINY).log()
        fit = self.lambda_instance * label_log_likelihood(instance, evidence)
        if self.rounds:
            fit = fit + self.lambda_distribution * label_log_likelihood(distribution, evidence)
        right = (instance[-1].detach() + evidence).softmax(1).gather(1, given.clamp_min(0)[:, None])[:, 0]
        loss = -(fit * labelled).sum() / labelled.sum().clamp_min(1)
        return DualGraphOutput(instance, distribution, loss, right * labelled)

    def _evidence(self, y: Tensor) -> Tensor:
        return symmetric_evidence(y.clamp_min(0), self.num_classes, self.noise_rate) * (y >= 0)[:, None]

    def _connect(self, x: Tensor, queries: Tensor, supports: Tensor) -> Tensor:
        if not len(supports):
            return queries.new_empty(2, 0)
        with torch.autocast(x.device.type, enabled=False):
            edges, _ = stars(nearest(x[queries].float(), x[supports].float(), self.num_neighbours or len(supports)))
        return torch.stack([supports[edges[0]], queries[edges[1]]])

    def _refine(
        self,
        x: Tensor,
        query_mask: Tensor,
        edge_index: Tensor,
        prior: Tensor,
        belief: Tensor,
        belief_classes: Tensor | None,
        distance: Tensor,
    ) -> tuple[Tensor, Tensor]:
        count = len(prior)
        source, target = edge_index[0], (query_mask.cumsum(0) - 1)[edge_index[1]]
        star_index = torch.stack([source, target])
        cells = None if belief_classes is None else (target[:, None] * self.num_classes + belief_classes).flatten()

        def per_query(values: Tensor) -> Tensor:
            return scatter(values, target, dim_size=count, reduce="mean").index_select(0, target)

        def normalised(log_edges: Tensor) -> Tensor:
            return softmax(log_edges, target, num_nodes=count)

        def predict(readout: nn.Module, log_edges: Tensor) -> Tensor:
            if cells is None:
                return readout(prior, self.vote(star_index, belief, normalised(log_edges), count))
            vote = scatter((normalised(log_edges)[:, None] * belief).flatten(), cells, dim_size=prior.numel())
            return readout(prior, vote.view_as(prior))

        # Scaling within each star keeps a query's result free of the rest of the batch.
        closeness = per_query(distance) - distance
        closeness = closeness * (per_query(closeness.square()) + 1e-12).rsqrt()
        nodes = self.embed(x).float()
        support_nodes = nodes.index_select(0, source)
        unit = (per_query((nodes.index_select(0, edge_index[1]) - support_nodes).detach().square().mean(1)) + 1e-8)[
            :, None
        ]
        sure_j = belief.square().sum(1)

        instance_edges, distribution_edges = self.sharpness * closeness, torch.zeros_like(closeness)
        logits = predict(self.readout, instance_edges)
        by_instance, by_distribution = [], []
        for layer in cast(list[Round], self.rounds):
            node = logits.softmax(1)
            facing = node.index_select(0, target) if cells is None else node.flatten().index_select(0, cells)
            overlap, sure_i = (facing.view_as(belief) * belief).sum(1), node.square().sum(1).index_select(0, target)
            pair = torch.stack([overlap, sure_i, sure_j, sure_i + sure_j - 2 * overlap, closeness], 1)
            distribution_edges = distribution_edges + F.logsigmoid(layer.distribution_edge(pair).view(-1).float())
            joint_edges = instance_edges + distribution_edges
            by_distribution.append(predict(layer.distribution_readout, joint_edges))

            update = layer.update(nodes, edge_index, normalised(joint_edges))
            nodes = nodes + NODE_STEP * update * query_mask[:, None]
            difference = (nodes.index_select(0, edge_index[1]) - support_nodes).square() / unit
            instance_edges = instance_edges + F.logsigmoid(layer.instance_edge(difference).view(-1).float())
            logits = predict(layer.instance_readout, instance_edges)
            by_instance.append(logits)
        return torch.stack(by_instance), torch.stack(by_distribution)


class Round(nn.Module):
    """The weights of one round."""

    def __init__(
        self, width: int, conv: LayerFactory, instance_edge: LayerFactory, distribution_edge: LayerFactory
    ) -> None:
        super().__init__()
        self.update = NodeUpdate(conv(width))
        self.instance_edge, self.distribution_edge = instance_edge(width), distribution_edge(PAIR_FEATURES)
        self.instance_readout, self.distribution_readout = Readout(), Readout()


def _graph_conv(channels: int) -> nn.Module:
    """Starts as a step towards the weighted mean of the supports."""
    conv = GraphConv(channels, channels, bias=False)
    with torch.no_grad():
        conv.lin_rel.weight.copy_(torch.eye(channels))
        conv.lin_root.weight.copy_(-torch.eye(channels))
    return conv
