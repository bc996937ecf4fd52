"""The cases in which a disagreement with the label is no sign of an error."""

from dataclasses import replace

import torch
from torch import Tensor
lazy from scipy.stats import chi2_contingency, contingency, mannwhitneyu

from graphclean.candidates import Candidates
from graphclean.errors import some
from graphclean.graph.knn import KNNGraph
from graphclean.noise.model import IMPOSSIBLE, NoiseModel, marginal_log_likelihood
from graphclean.posterior import Posterior

MIN_INFORMATION = 6.0
"""Nats by which predictions must beat the class frequencies. Chance does so about once in e^6 data sets."""
LEARNT_CLASS = 50
MIN_TWIN_ROWS = 15
TWINS = "cannot be told apart, so their rows are marked for review. They may be one class under two names."
OVERLAP = (
    "The classes overlap so much in these features that a wrong label cannot be told from a hard example. "
    "Few rows are called wrong for that reason: look at those marked for review."
)


def informative(logits: Tensor, noise: NoiseModel) -> bool:
    """Whether held-out predictions explain the labels better than the labels' frequencies do."""
    fit = marginal_log_likelihood(noise.candidates.without_labels(logits), noise.log_likelihood)
    return float((fit - (noise.y.bincount()[noise.y] / len(noise.y)).log()).sum()) > MIN_INFORMATION


def apply(posterior: Posterior, verified: Tensor, graph: KNNGraph, names: list[object]) -> Posterior:
    """Holds back on rare classes and on classes that cannot be told apart, and says so."""
    labelled = posterior.y >= 0
    disagree = (posterior.candidates.argmax(posterior.logits) != posterior.y)[labelled].float().mean()
    if disagree > 0.15 and (posterior.errors()[0][labelled] > 0.5).float().mean() < 0.01:
        posterior = replace(posterior, notices=[OVERLAP])
    return _spare_twins(_spare_rare_classes(posterior, verified, graph), names)


def _spare_rare_classes(posterior: Posterior, verified: Tensor, graph: KNNGraph) -> Posterior:
    """A class with few rows is predicted less well than the others, so its labels get odds in their favour."""
    rows, classes = (posterior.y >= 0).nonzero()[:, 0], posterior.candidates.classes
    y, node, error = posterior.y[rows], graph.node[rows], posterior.errors()[0][rows].float()
    sizes = ((graph.group[node] * classes + y).unique() % classes).bincount(minlength=classes)  # A group counts once.
    right = torch.minimum(error.new_zeros(classes).index_add_(0, y, 1 - error), sizes).clamp_min(1)
    log_odds = (right[y].median().clamp_max(LEARNT_CLASS) / right).log().clamp_min(0)[y]

    # Nothing else bears a lone example's label: inside another class it is a slip, and elsewhere it cannot be judged.
    joint, own = (posterior.logits + posterior.log_likelihood)[rows], posterior.candidates[rows].marks(y)
    against = joint.masked_fill(own, -torch.inf).logsumexp(1) - joint.masked_fill(~own, -torch.inf).amax(1)
    alone = (sizes[y] == 1) & ~verified[rows] & (graph.y[node] == y)
    log_odds = torch.where(alone, against + torch.where(_among_others(graph)[node], -2.0, 0.5), log_odds)

    log_likelihood = posterior.log_likelihood.index_add(0, rows, torch.where(own, log_odds[:, None], 0))
    notes = dict.fromkeys(
        rows[(against > 0) & (against < log_odds)].tolist(), "too few rows have this label to judge it"
    )
    return replace(posterior, log_likelihood=log_likelihood, notes=notes)


def _among_others(graph: KNNGraph) -> Tensor:
    """`[nodes]`: whether a node is about as close to its neighbours as nodes usually are, rather than on its own."""
    distance = graph.near.distance[:, :3].mean(1)
    middle = distance.median()
    return distance <= middle + 5 * (distance - middle).abs().median()


def _spare_twins(posterior: Posterior, names: list[object]) -> Posterior:
    """Neither of two classes that cannot be told apart is ever suggested for the other."""
    y, candidates, labelled = posterior.y, posterior.candidates, posterior.y >= 0
    for a, b in twin_classes(posterior.logits[labelled], y[labelled], candidates[labelled]):
        twin = torch.where(y == a, b, torch.where(y == b, a, -1))
        rows = (twin >= 0).nonzero()[:, 0].tolist()
        notes = {
            row: f"cannot be told apart from {names[other]}"
            for row, other in zip(rows, twin[rows].tolist(), strict=True)
        }
        notice = f"The classes {some([names[a]])} and {some([names[b]])} {TWINS}"
        log_likelihood = posterior.log_likelihood + IMPOSSIBLE * candidates.marks(twin)
        posterior = replace(
            posterior,
            log_likelihood=log_likelihood,
            notes=posterior.notes | notes,
            notices=[*posterior.notices, notice],
        )
    return posterior


def twin_classes(logits: Tensor, y: Tensor, candidates: Candidates) -> list[tuple[int, int]]:
    """The pairs of classes whose rows are predicted as one or the other, but no better than by a coin."""
    counts = Candidates(candidates.classes, candidates.argmax(logits)[:, None]).confusion(logits.new_ones(len(y), 1), y)
    swaps = (counts + counts.T).triu(1)
    within = swaps + counts.diag() + counts.diag()[:, None]
    sizes = counts.sum(0)
    pairs = ((swaps > 0.1 * within) & (within > 0.5 * (sizes + sizes[:, None]))).nonzero()
    pairs = pairs[sizes[pairs].amin(1) >= MIN_TWIN_ROWS]
    return [(a, b) for a, b in pairs.tolist() if _alike(logits, y, candidates, a, b)]


def _alike(logits: Tensor, y: Tensor, candidates: Candidates, a: int, b: int) -> bool:
    """Whether neither the margin between two classes nor the predicted class tells their rows apart."""
    rows = (y == a) | (y == b)
    logits, candidates, is_a = logits[rows].cpu(), candidates[rows].cpu(), (y[rows] == a).cpu()
    margin = candidates.value(logits, torch.tensor([a])) - candidates.value(logits, torch.tensor([b]))
    others = margin[~is_a].sort().values
    below = sum(torch.searchsorted(others, margin[is_a], side=side) for side in ("left", "right")) / 2
    if torch.as_tensor(below).mean() / len(others) >= 0.62:  # The area under the ROC curve.
        return False

    ranking = mannwhitneyu(margin[is_a].numpy(), others.numpy(), alternative="greater")
    table = contingency.crosstab(candidates.argmax(logits).numpy(), is_a.numpy()).count
    return min(ranking.pvalue, chi2_contingency(table).pvalue) > 2e-4
