"""From held-out predictions of the nodes to a judgement of every row."""

import torch
import torch.nn.functional as F
from torch import Tensor

from graphclean.errors import some
from graphclean.graph.neighbours import Neighbours
from graphclean.noise import safeguards
from graphclean.noise.columns import Columns
from graphclean.noise.matrix import GivenLabels
from graphclean.training.problem import Judgement, Problem

CLEAR_MAJORITY = 2 / 3
OVERLAP = 0.15


def judge(
    problem: Problem,
    logits: Tensor,
    columns: Columns,
    node: Tensor,
    given: GivenLabels,
    evidence: Tensor,
    group: Tensor,
    near: Neighbours,
) -> Judgement:
    """Multiplies each prediction by the likelihood of the row's label, and holds back where that would be unfair.

    Args:
        problem: The rows.
        logits: `[rows, columns]`, held out.
        columns: Their classes. A row has the same as its node.
        node: `[rows]`, each labelled row's position in the remaining arguments, which describe the labelled nodes.
    """
    rows = (problem.y >= 0).nonzero()[:, 0]
    y, node, names = problem.y[rows], node[rows], problem.class_names
    node_logits, mine = evidence.index_put((node,), logits[rows]), columns[rows]
    belief = (node_logits + evidence).softmax(1)
    joint = _row_evidence(y, node, given, belief).add_(logits[rows]).log_softmax(1, torch.double)
    own, sizes = mine.marks(y), safeguards.class_sizes(given.y, group, problem.classes)
    doubted = mine.best(joint) != y
    joint += own * safeguards.benefit_of_doubt(belief, given.y, sizes, given.columns)[y, None]

    # Nothing else bears a lone example's label: inside another class it is a slip, and elsewhere it cannot be judged.
    alone = (sizes[y] == 1) & ~given.certain[node]
    rivals = joint[alone].masked_fill(own[alone], -torch.inf).logsumexp(1)
    odds = torch.where(safeguards.among_others(near)[node[alone]], -2.0, 0.5)
    joint[alone] = torch.where(own[alone], (rivals + odds)[:, None], joint[alone])
    spared = doubted & (mine.best(joint) == y)
    doubts = dict.fromkeys(rows[spared].tolist(), "too few rows have this label to judge it")

    posterior, notices = joint.softmax(1), []
    del joint
    if (columns.best(logits)[rows] != y).float().mean() > OVERLAP and doubted.float().mean() < 0.01:
        notices.append(
            "The classes overlap so much in these features that a wrong label cannot be told from a hard example. "
            "Few rows are called wrong for that reason: look at those marked for review."
        )
    for a, b in safeguards.twin_classes(node_logits, given.y, given.columns):
        for label, twin in ((a, b), (b, a)):
            members = y == label
            moved = posterior[members] * mine[members].marks(y.new_tensor([twin]))
            posterior[members] += own[members] * moved.sum(1, keepdim=True) - moved
            doubts |= dict.fromkeys(rows[y == label].tolist(), f"cannot be told apart from {names[twin]}")
        notices.append(
            f"The classes {some([names[a]])} and {some([names[b]])} cannot be told apart, so their rows are marked "
            "for review. They may be one class under two names."
        )
    if len(rows) < len(logits):
        posterior = logits.softmax(1, torch.double).index_put_((rows,), posterior)
    return Judgement(logits, posterior, doubts, notices, kept=columns.kept)


def _row_evidence(y: Tensor, node: Tensor, given: GivenLabels, belief: Tensor) -> Tensor:
    """Exact copies have one true class, so a clear majority of their labels speaks for all of them, once."""
    agrees = y == given.y[node]
    majority = node[agrees].bincount(minlength=len(belief)) / node.bincount(minlength=len(belief))
    apart = ~agrees & (majority[node] < CLEAR_MAJORITY) & ~given.certain[node]
    kept = None if given.kept is None else torch.cat([given.kept, given.kept[node[apart]]])
    certain = F.pad(given.certain, (0, int(apart.sum())))
    extended = GivenLabels(torch.cat([given.y, y[apart]]), given.classes, certain, kept=kept)
    evidence = extended.evidence(F.pad(belief, (0, 0, 0, int(apart.sum()))))
    return evidence[node].index_put_((apart,), evidence[len(belief) :])
