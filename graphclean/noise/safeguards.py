"""Tests for the cases in which a disagreement with the label is no sign of an error."""

import torch
import torch.nn.functional as F
from scipy.stats import chi2_contingency, mannwhitneyu
from scipy.stats.contingency import crosstab
from torch import Tensor

from graphclean.graph.neighbours import Neighbours
from graphclean.noise.matrix import confusion, label_log_likelihood

MIN_INFORMATION = 6.0
"""Nats by which predictions must beat the class frequencies. Chance does so about once in e^6 data sets."""
LEARNT_CLASS = 50
RARE_CLASS_POWER = 1.0
MIN_TWIN_ROWS = 15


def informative(logits: Tensor, evidence: Tensor, y: Tensor) -> bool:
    """Whether held-out predictions explain the labels better than the class frequencies do."""
    frequency = y.bincount()[y] / len(y)
    return float((label_log_likelihood(logits, evidence) - frequency.log()).sum()) > MIN_INFORMATION


def class_sizes(y: Tensor, group: Tensor, classes: int) -> Tensor:
    """The number of independent examples of each class: a group of rows counts once."""
    return ((group * classes + y).unique() % classes).bincount(minlength=classes)


def benefit_of_doubt(posterior: Tensor, y: Tensor, sizes: Tensor) -> Tensor:
    """`[classes]`: log-odds in favour of the label of a class that is too rare to be learnt as well as the others."""
    right = torch.minimum(confusion(posterior, y).diag(), sizes).clamp_min(1)
    usual = right[y].median().clamp_max(LEARNT_CLASS)
    return RARE_CLASS_POWER * (usual / right).log().clamp_min(0)


def among_others(near: Neighbours) -> Tensor:
    """`[rows]`: whether a row is about as close to its neighbours as rows usually are, rather than on its own."""
    distance = near.distance[:, :3].mean(1)
    middle = distance.median()
    return distance <= middle + 5 * (distance - middle).abs().median()


def twin_classes(logits: Tensor, y: Tensor) -> list[tuple[int, int]]:
    """The pairs of classes whose rows are predicted as one or the other, but no better than by a coin."""
    classes, predicted = logits.shape[1], logits.argmax(1)
    counts = confusion(F.one_hot(predicted, classes).float(), y)
    swaps = (counts + counts.T).triu(1)
    within = swaps + counts.diag() + counts.diag()[:, None]
    sizes = counts.sum(0)
    candidates = ((swaps > 0.1 * within) & (within > 0.5 * (sizes + sizes[:, None]))).nonzero().tolist()
    return [(a, b) for a, b in candidates if min(sizes[a], sizes[b]) >= MIN_TWIN_ROWS and _alike(logits, y, a, b)]


def _alike(logits: Tensor, y: Tensor, a: int, b: int) -> bool:
    """Whether neither the margin between two classes nor the predicted class tells their rows apart."""
    rows = (y == a) | (y == b)
    logits, is_a = logits[rows].cpu(), (y[rows] == a).cpu()
    margin = (logits[:, a] - logits[:, b]).numpy()
    ranking = mannwhitneyu(margin[is_a], margin[~is_a], alternative="greater")
    area = ranking.statistic / int(is_a.sum() * (~is_a).sum())
    table = crosstab(logits.argmax(1).numpy(), is_a.numpy()).count
    return area < 0.62 and min(ranking.pvalue, chi2_contingency(table).pvalue) > 2e-4
