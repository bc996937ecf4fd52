"""DualGraph as a method: it drives the module over a whole data set."""

from dataclasses import dataclass

import torch

from graphclean.dualgraph.module import DualGraph, LayerFactory
from graphclean.dualgraph.reasoner import Schedule, reason
from graphclean.dualgraph.verdict import judge, undecided
from graphclean.graph.layout import Layout
from graphclean.noise.matrix import GivenLabels
from graphclean.training.problem import Judgement, Problem


@dataclass(frozen=True)
class DualGraphMethod:
    """Judges every label from predictions that never saw it.

    Args:
        num_iterations: K, the number of rounds. With 0, the cross-fitted heads decide alone.
        lambda_instance: The weight of the instance losses.
        lambda_distribution: The weight of the distribution losses.
        conv: Makes the PyG layer that updates the instance nodes, given their width.
        instance_edge: Makes the network that scores instance edges, given its input width.
        distribution_edge: Makes the network that scores distribution edges, given its input width.
        graph_steps: The training steps of each graph network.
        queries: The number of queries in a batch.
    """

    num_iterations: int = 3
    lambda_instance: float = 1.0
    lambda_distribution: float = 0.1
    conv: LayerFactory | None = None
    instance_edge: LayerFactory | None = None
    distribution_edge: LayerFactory | None = None
    graph_steps: int = 40
    queries: int = 256

    def make_net(self, in_channels: int, num_classes: int) -> DualGraph:
        """A new module with this method's settings."""
        return DualGraph(
            in_channels,
            num_classes,
            self.num_iterations,
            self.lambda_instance,
            self.lambda_distribution,
            self.conv,
            instance_edge=self.instance_edge,
            distribution_edge=self.distribution_edge,
        )

    def judge(self, problem: Problem, layout: Layout) -> Judgement:
        """Reasons over the labelled nodes, and predicts the others as new rows."""
        labelled = layout.y >= 0
        nodes = labelled.nonzero()[:, 0]
        group = layout.group[nodes]
        if len(group.unique()) < 2:
            frequency = problem.y[problem.y >= 0].bincount(minlength=problem.classes) + 0.5
            return undecided(problem, frequency.log().expand(len(problem.y), -1))

        certain = torch.zeros_like(labelled).index_fill(0, layout.node[problem.certain], True)
        given, near = GivenLabels(layout.y[nodes], problem.classes, certain[nodes]), layout.supports_among(nodes)
        logits = layout.z.new_zeros(len(labelled), problem.classes)
        outside = None
        if problem.outside is not None:
            outside = logits.index_reduce(0, layout.node, problem.outside, "mean", include_self=False)
        schedule = Schedule(self.make_net, self.graph_steps, self.queries)
        reasoner, logits[nodes], evidence = reason(
            layout.z[nodes], given, group, near, None if outside is None else outside[nodes], schedule
        )
        if not labelled.all():
            logits[~labelled] = reasoner.predict(layout.z[~labelled], None if outside is None else outside[~labelled])
        return judge(problem, logits[layout.node], (labelled.cumsum(0) - 1)[layout.node], given, evidence, group, near)
