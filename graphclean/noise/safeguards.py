"""Tests for the cases in which a disagreement with the label is no sign of an error."""

import torch
from torch import Tensor

from graphclean.graph.neighbours import Neighbours
from graphclean.noise.columns import Columns
from graphclean.noise.matrix import label_log_likelihood

MIN_INFORMATION = 6.0
"""Nats by which predictions must beat the class frequencies. Chance does so about once in e^6 data sets."""
LEARNT_CLASS = 50
RARE_CLASS_POWER = 1.0
MIN_TWIN_ROWS = 15


def informative(logits: Tensor, evidence: Tensor, y: Tensor, frequency: Tensor | None = None) -> bool:
    """Whether held-out predictions explain the labels better than the `frequency` of each label does."""
    frequency = y.bincount()[y] / len(y) if frequency is None else frequency
    return float((label_log_likelihood(logits, evidence) - frequency.log()).sum()) > MIN_INFORMATION


def class_sizes(y: Tensor, group: Tensor, classes: int) -> Tensor:
    """The number of independent examples of each class: a group of rows counts once."""
    return ((group * classes + y).unique() % classes).bincount(minlength=classes)


def benefit_of_doubt(posterior: Tensor, y: Tensor, sizes: Tensor, columns: Columns) -> Tensor:
    """`[classes]`: log-odds in favour of the label of a class that is too rare to be learnt as well as the others."""
    right = torch.minimum(
        posterior.new_zeros(len(sizes)).index_add_(0, y, columns.value(posterior, y)), sizes
    ).clamp_min(1)
    usual = right[y].median().clamp_max(LEARNT_CLASS)
    return RARE_CLASS_POWER * (usual / right).log().clamp_min(0)


def among_others(near: Neighbours) -> Tensor:
    """`[rows]`: whether a row is about as close to its neighbours as rows usually are, rather than on its own."""
    distance = near.distance[:, :3].mean(1)
    middle = distance.median()
    return distance <= middle + 5 * (distance - middle).abs().median()


def twin_classes(logits: Tensor, y: Tensor, columns: Columns) -> list[tuple[int, int]]:
    """The pairs of classes whose rows are predicted as one or the other, but no better than by a coin."""
    counts = Columns(columns.classes, columns.best(logits)[:, None]).confusion(logits.new_ones(len(y), 1), y)
    swaps = (counts + counts.T).triu(1)
    within = swaps + counts.diag() + counts.diag()[:, None]
    sizes = counts.sum(0)
    candidates = ((swaps > 0.1 * within) & (within > 0.5 * (sizes + sizes[:, None]))).nonzero()
    candidates = candidates[sizes[candidates].amin(1) >= MIN_TWIN_ROWS]
    return [(a, b) for a, b in candidates.tolist() if _alike(logits, y, columns, a, b)]


def _alike(logits: Tensor, y: Tensor, columns: Columns, a: int, b: int) -> bool:
    """Whether neither the margin between two classes nor the predicted class tells their rows apart."""
    rows = (y == a) | (y == b)
    logits, columns, is_a = logits[rows].cpu(), columns[rows].cpu(), (y[rows] == a).cpu()
    margin = columns.value(logits, torch.tensor([a])) - columns.value(logits, torch.tensor([b]))
    others = margin[~is_a].sort().values
    below = sum(torch.searchsorted(others, margin[is_a], side=side) for side in ("left", "right")) / 2
    if torch.as_tensor(below).mean() / len(others) >= 0.62:  # The area under the ROC curve.
        return False

    from scipy.stats import chi2_contingency, contingency, mannwhitneyu

    ranking = mannwhitneyu(margin[is_a].numpy(), others.numpy(), alternative="greater")
    table = contingency.crosstab(columns.best(logits).numpy(), is_a.numpy()).count
    return min(ranking.pvalue, chi2_contingency(table).pvalue) > 2e-4
