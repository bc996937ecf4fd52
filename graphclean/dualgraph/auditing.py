"""DualGraph on fixed embeddings, over a whole data set."""

from functools import partial

import torch
from torch import Tensor

from graphclean.dualgraph.reasoner import Reasoner, Schedule, reason
from graphclean.dualgraph.verdict import judge
from graphclean.graph.layout import Layout
from graphclean.noise.matrix import GivenLabels
from graphclean.noise.sharpness import settle
from graphclean.training.problem import Judgement, Problem, undecided


def audit_layout(
    problem: Problem, layout: Layout, schedule: Schedule, tuned: Tensor | None = None
) -> tuple[Judgement, Reasoner | None]:
    """Reasons over the labelled nodes, and predicts the others as new rows.

    Args:
        tuned: `[rows, classes]`, held-out logits from trained encoders, which join the prior.

    Returns:
        The judgement, and the reasoner unless all labelled rows are one group, which leaves nothing to hold out.
    """
    labelled = layout.y >= 0
    nodes = labelled.nonzero()[:, 0]
    group = layout.group[nodes]
    if len(group.unique()) < 2:
        frequency = problem.y[problem.y >= 0].bincount(minlength=problem.classes) + 0.5
        return undecided(problem, frequency.log().expand(len(problem.y), -1)), None

    certain = torch.zeros_like(labelled).index_fill(0, layout.node[problem.certain], True)
    given, near = GivenLabels(layout.y[nodes], problem.classes, certain[nodes]), layout.supports_among(nodes)
    logits = layout.z.new_zeros(len(labelled), problem.classes)
    outside = [
        logits.index_add(0, layout.node, by_row) / layout.node.bincount()[:, None]
        for by_row in (problem.outside, tuned)
        if by_row is not None
    ]
    found = reason(
        layout.z[nodes],
        given,
        group,
        near,
        schedule,
        [part[nodes] for part in outside],
        partial(settle, assume_noise=problem.outside is not None),
    )
    logits[nodes] = found.logits
    if not labelled.all():
        logits[~labelled] = found.reasoner.predict(layout.z[~labelled], [part[~labelled] for part in outside])
    position = (labelled.cumsum(0) - 1)[layout.node]
    return judge(problem, logits[layout.node], position, given, found.evidence, group, near), found.reasoner
