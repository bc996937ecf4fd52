"""How much noise each class's surest rows bear out."""

import torch
from torch import Tensor

from graphclean.noise.likelihood_ratio import LikelihoodRatio
from graphclean.noise.model import NoiseModel, beta_prior, top_share
from graphclean.noise.safeguards import twin_classes

OVERLAP_FACTOR = 3
"""Right labels disagree with the prediction up to about twice as often as the clusters are in doubt."""
ALIKE = 0.05
"""Classes whose rates differ by less than this share count as alike."""
RESIDUAL_OVERLAP = 0.005
"""What overlap leaves even among the surest rows."""
LEAST_RATE = 0.05
"""Among classes that overlap, a lower rate is within what right labels show."""
MIN_GAIN = 10.0
"""Nats by which noise must explain the labels better than overlap alone does."""
MIN_SYMMETRIC_GAIN = 2.9
"""The same for one rate in all classes, which overlap rarely mimics."""
LEAST_KAPPA, CLEAR_KAPPA = 0.15, 0.6
"""Cohen's kappa between labels and predictions. Below the first, the predictions are too weak to overrule any label.

Above the second, classes that lie apart need no test.
"""
COARSE_ROWS = 8
"""With fewer distinct rows for each class, noise and overlap fit a table alike, and only chance favours either."""


def no_noise_bounds(logits: Tensor, noise: NoiseModel) -> Tensor:
    """`[classes]` bounds on the noise rates, which allow half a wrong label among all the rows."""
    return logits.new_full((noise.candidates.classes,), 0.5 / len(logits))


def rate_bounds(logits: Tensor, noise: NoiseModel, doubts: Tensor) -> tuple[Tensor, Tensor]:
    """Two `[classes]` bounds on the noise rates: one that frees only the classes that lie apart, and a looser one.

    Under noise, disagreement with the labels levels off among a class's surest rows. Under overlap it keeps falling.
    `doubts` are `[rows, any]` measures of how unsure each prediction looks without the labels.
    """
    classes, predicted, top = noise.candidates.classes, noise.candidates.argmax(logits), logits.topk(2).values
    # For each class, how many of the rows that are predicted as it disagree with their label, and how many agree.
    cell, quarter = 2 * predicted + (predicted == noise.y), top_share(top[:, 0] - top[:, 1], predicted, 0.25)
    surest, everyone = (
        cells.bincount(minlength=2 * classes).view(classes, 2).float() for cells in (cell[quarter], cell)
    )
    own, error = _share(surest)
    # A class that the model has not learnt says nothing about its noise: it is predicted far less often than it is
    # given, or its own label is clearly not the commonest among its surest rows.
    learnt = (2 * everyone.sum(1) > noise.y.bincount(minlength=classes)) & (own - error < 0.5)

    # A small class is outnumbered among its neighbours, so its doubt counts as twice the usual at most.
    doubt = doubts.new_zeros(classes, doubts.shape[1]).index_add_(0, predicted, doubts).amax(1)
    doubt = torch.minimum(doubt, 2 * doubts.mean(0).max() * everyone.sum(1))
    apart = learnt & (everyone[:, 0] > OVERLAP_FACTOR * doubt) & (own + 2 * error > _share(everyone)[0] / 2)
    # Between two names of one class either label is as likely as the other, so they are judged as one.
    for twins in twin_classes(logits, noise.y, noise.candidates):
        apart[list(twins)] |= _lie_apart_together(logits, noise, noise.y.new_tensor(twins))
    strict = torch.where(apart, 1.0, no_noise_bounds(logits, noise))

    # Every class may have the least rate that any shows, less how much the classes differ, which overlap causes.
    # Among many classes the very least is low by chance, so the lowest tenth counts.
    strength, mean = beta_prior(surest)
    rates = (surest[:, 0] + strength * mean) / (surest.sum(1) + strength)
    least = rates.quantile(0.1, interpolation="lower")
    usual = torch.where(everyone.any(1), rates, 1)[noise.y].mean()  # A class that is never predicted is at its worst.
    common = least - ((1 - ALIKE) * usual - least).clamp_min(0) / (1 - ALIKE) - RESIDUAL_OVERLAP
    # Overlap that reaches the surest rows raises that rate, so the one fitted to all the rows must be as clear.
    return strict, strict.maximum(common * (common.minimum(noise.matrix.rate) > LEAST_RATE))


def _lie_apart_together(logits: Tensor, noise: NoiseModel, names: Tensor) -> Tensor:
    """Whether the rows that are predicted as one of `names` have other labels far more often than overlap explains."""
    rows = torch.isin(noise.candidates.argmax(logits), names)
    is_other = noise.candidates.select(~torch.isin(torch.arange(noise.candidates.classes, device=names.device), names))
    doubt = (logits.softmax(1) * is_other)[rows].sum()
    return torch.isin(noise.y[rows], names, invert=True).sum() > OVERLAP_FACTOR * doubt


def table_bounds(logits: Tensor, clusters: Tensor, noise: NoiseModel, distinct_rows: int) -> Tensor:
    """`[classes]` bounds on the noise rates of a table: those that pass a likelihood-ratio test against overlap.

    A gain counts for less as the rate nears chance, where it overrules more labels on weaker predictions.
    """
    classes, predicted = noise.candidates.classes, noise.candidates.argmax(logits)
    bounds = no_noise_bounds(logits, noise)
    by_chance = predicted.bincount(minlength=classes)[noise.y].float().mean() / len(logits)
    kappa = ((predicted == noise.y).float().mean() - by_chance) / (1 - by_chance + 1e-6)
    if distinct_rows < COARSE_ROWS * classes or kappa < LEAST_KAPPA:
        return bounds
    doubt, test = 1 - logits.softmax(1).amax(1), LikelihoodRatio(logits, clusters, noise)
    strict, loose = rate_bounds(logits, noise, torch.stack([doubt, doubt.mean().expand_as(doubt)], 1))
    if test.gain(noise) * (1 - noise.matrix.rate / test.chance) > MIN_GAIN:
        bounds = loose
    elif kappa > CLEAR_KAPPA:
        bounds = strict
    gain, rate = test.symmetric_gain()
    is_shown = rate > LEAST_RATE and gain * (1 - rate / test.chance) ** 2 > MIN_SYMMETRIC_GAIN
    return bounds.clamp_min(rate * is_shown)


def _share(outcomes: Tensor) -> tuple[Tensor, Tensor]:
    """The share of the first of two counts, and its standard error."""
    share = (outcomes[..., 0] + 0.5) / (outcomes.sum(-1) + 1)
    return share, (share * (1 - share) / (outcomes.sum(-1) + 1)).sqrt()
