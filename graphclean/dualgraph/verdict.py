"""From held-out predictions of the nodes to a judgement of every row."""

import torch
import torch.nn.functional as F
from torch import Tensor

from graphclean.errors import some
from graphclean.graph.neighbours import Neighbours
from graphclean.noise import safeguards
from graphclean.noise.matrix import GivenLabels
from graphclean.training.problem import Judgement, Problem, undecided

CLEAR_MAJORITY = 2 / 3
OVERLAP = 0.15


def judge(
    problem: Problem,
    logits: Tensor,
    node: Tensor,
    given: GivenLabels,
    evidence: Tensor,
    group: Tensor,
    near: Neighbours,
) -> Judgement:
    """Multiplies each prediction by the likelihood of the row's label, and holds back where that would be unfair.

    Args:
        problem: The rows.
        logits: `[rows, classes]`, held out.
        node: `[rows]`, each labelled row's position in the remaining arguments, which describe the labelled nodes.
    """
    rows = (problem.y >= 0).nonzero()[:, 0]
    y, node, names = problem.y[rows], node[rows], problem.class_names
    node_logits = evidence.index_put((node,), logits[rows])
    if not safeguards.informative(node_logits, evidence, given.y):
        return undecided(problem, logits)

    belief = (node_logits + evidence).softmax(1)
    joint = (logits[rows] + _row_evidence(y, node, given, belief)).double().log_softmax(1)
    own = F.one_hot(y, problem.classes).bool()
    sizes = safeguards.class_sizes(given.y, group, problem.classes)
    doubted = joint.argmax(1) != y
    joint += own * safeguards.benefit_of_doubt(belief, given.y, sizes)

    # Nothing else bears a lone example's label: inside another class it is a slip, and elsewhere it cannot be judged.
    alone, inside = (sizes[y] == 1) & ~given.certain[node], safeguards.among_others(near)[node]
    rivals = joint.masked_fill(own, -torch.inf).logsumexp(1)
    joint[own] = torch.where(alone, rivals + torch.where(inside, -2.0, 0.5), joint[own])
    spared = doubted & (joint.argmax(1) == y)
    doubts = dict.fromkeys(rows[spared].tolist(), "too few rows have this label to judge it")

    posterior, notices = joint.softmax(1), []
    if (logits[rows].argmax(1) != y).float().mean() > OVERLAP and doubted.float().mean() < 0.01:
        notices.append(
            "The classes overlap so much in these features that a wrong label cannot be told from a hard example. "
            "Few rows are called wrong for that reason: look at those marked for review."
        )
    for a, b in safeguards.twin_classes(node_logits, given.y):
        for label, twin in ((a, b), (b, a)):
            posterior[y == label, label] += posterior[y == label, twin]
            posterior[y == label, twin] = 0
            doubts |= dict.fromkeys(rows[y == label].tolist(), f"cannot be told apart from {names[twin]}")
        notices.append(
            f"The classes {some([names[a]])} and {some([names[b]])} cannot be told apart, so their rows are marked "
            "for review. They may be one class under two names."
        )
    return Judgement(logits, logits.double().softmax(1).index_put((rows,), posterior), doubts, notices)


def _row_evidence(y: Tensor, node: Tensor, given: GivenLabels, belief: Tensor) -> Tensor:
    """Exact copies have one true class, so a clear majority of their labels speaks for all of them, once."""
    agrees = y == given.y[node]
    majority = node[agrees].bincount(minlength=len(belief)) / node.bincount(minlength=len(belief))
    apart = ~agrees & (majority[node] < CLEAR_MAJORITY) & ~given.certain[node]
    extended = GivenLabels(torch.cat([given.y, y[apart]]), given.classes, F.pad(given.certain, (0, int(apart.sum()))))
    evidence = extended.evidence(F.pad(belief, (0, 0, 0, int(apart.sum()))))
    return evidence[node].index_put((apart,), evidence[len(belief) :])
