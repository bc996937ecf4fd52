"""Telling noise from overlap. The labels alone fit a sure model with much noise as well as an unsure one with none."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from graphclean.candidates import Candidates
from graphclean.graph.neighbours import Neighbours
from graphclean.noise.bounds import MIN_GAIN, no_noise_bounds, rate_bounds, table_bounds
from graphclean.noise.calibration import confidence, frequency_shift, scale_for, temperature
from graphclean.noise.model import EARLY_ANCHORS, NoiseModel, marginal_log_likelihood
from graphclean.noise.safeguards import informative

SEPARATION = 0.4, 0.5
"""The shares of the model's doubt that clusters must deny to be believed at all, and in full.

Their agreement overestimates accuracy: on right labels they deny up to a third of it.
"""
COLLAPSED_SPREAD, WHOLE_SPREAD = 0.5, 0.8
"""The clusters' impurity over the labels': below the first they have collapsed, and above the second not at all."""
LEAST_OTHERS = 5
"""With fewer rows outside the largest cluster, there is nothing for it to lie apart from."""
CLEAR_AGREEMENT = 0.9
"""Where a table's clusters are this sure, even noise near chance needs no further evidence."""
APART = 0.97
"""Surer clusters are trusted as an embedding's are. Within them, noise and a lower temperature fit the labels alike."""
MAX_CLUSTER_WEIGHT = 0.65


@dataclass(frozen=True)
class Calibration:
    """The final logits: a weighted sum of the graph's and the clusters', and a `[classes]` shift."""

    graph: float = 1.0
    clusters: float = 0.0
    shift: Tensor | None = None

    def __call__(self, graph: Tensor, clusters: Tensor, candidates: Candidates) -> Tensor:
        logits = self.graph * graph + self.clusters * clusters
        return logits if self.shift is None else logits + candidates.select(self.shift)

    def scaled(self, factor: float) -> Calibration:
        """The same logits at another inverse temperature."""
        return Calibration(
            factor * self.graph, factor * self.clusters, None if self.shift is None else factor * self.shift
        )


@dataclass(frozen=True)
class Identification:
    """Calibrates held-out logits, and fits as much noise as the data bears out.

    Attributes:
        continuous: The features are an embedding or measurements. Categories form clusters whatever the classes are.
        assume_noise: The logits may have learnt the noise, as a caller's own probabilities do, and so explain it away.
        learnt: The features are being learnt from these labels, so their clusters hold the network's mistakes too.
        table_rows: If the features are a table's, how many distinct rows a sample of it has. In so few dimensions,
            clusters and neighbours agree with any smooth prediction, so they do not set its confidence.
    """

    continuous: bool = True
    assume_noise: bool = False
    learnt: bool = False
    table_rows: int = 0

    def __call__(
        self, graph: Tensor, clusters: Tensor, noise: NoiseModel, near: Neighbours
    ) -> tuple[Calibration, NoiseModel]:
        """From the labelled rows' logits, their noise model so far and their neighbours."""
        if self.learnt:
            noise = noise.fit_anchors(graph, EARLY_ANCHORS)
            return Calibration(1 / temperature(graph, noise)), noise
        calibration, noise = self._fit(graph, clusters, noise, near)
        if self.assume_noise or informative(calibration(graph, clusters, noise.candidates), noise):
            return calibration, noise
        # Predictions that say nothing fit the labels just as well if all rows are one class and the rest is noise.
        bounded = replace(noise, max_rates=no_noise_bounds(graph, noise)).noise_free()
        return _calibrate(Calibration(), graph, clusters, bounded, shifts=True)

    def _fit(
        self, graph: Tensor, clusters: Tensor, noise: NoiseModel, near: Neighbours
    ) -> tuple[Calibration, NoiseModel]:
        candidates = noise.candidates
        fitted, noise = _calibrate(Calibration(), graph, clusters, noise)
        logits = fitted(graph, clusters, candidates)
        agreement = _agreement(logits, clusters, candidates, near) * self.continuous
        # Clusters in which one class has absorbed the others agree with any prediction of that class.
        spread = _impurity(candidates.argmax(clusters)) / (_impurity(noise.y) + 1e-6)
        lie_apart = agreement.mean(0).min() > APART and spread > WHOLE_SPREAD
        if self.table_rows and not (self.assume_noise or lie_apart):
            agreement = agreement * (spread > WHOLE_SPREAD)
            strict, loose = rate_bounds(logits, noise, 1 - agreement[:, :2])
            is_clear = agreement.mean(0).min() > CLEAR_AGREEMENT and _gain_over_no_noise(logits, noise) > MIN_GAIN
            bounds = table_bounds(logits, clusters, noise, self.table_rows).maximum(loose if is_clear else strict)
            bounded = replace(noise, max_rates=bounds)
            return _calibrate(fitted, graph, clusters, bounded, shifts=True)

        # People err on hard examples, and a fit to their labels takes those errors for the model's own doubt. The sign
        # of that is clusters that are surer than the labels. They join the prediction by the share of the doubt that
        # they deny, and where that is large they also set its confidence.
        by_labels, by_clusters = confidence(logits), float(agreement.mean(0).min()) * (spread > COLLAPSED_SPREAD)
        denied = max(0.0, by_clusters - by_labels) / (1 - by_labels + 1e-6)
        weight = min(MAX_CLUSTER_WEIGHT, 2 * denied**1.5)
        mixed = replace(fitted.scaled(1 - weight), clusters=weight * scale_for(clusters, by_labels))
        if (share := denied * min(1.0, (denied - SEPARATION[0]) / (SEPARATION[1] - SEPARATION[0]))) > 0:
            target = by_labels + share * (1 - by_labels)
            target += share * (confidence(clusters) - target)
            mixed = mixed.scaled(scale_for(mixed(graph, clusters, candidates), target))
            return mixed, noise.fit_em(mixed(graph, clusters, candidates), 8)

        # Classes that lie apart show their noise. Any further noise must explain the labels better than overlap does.
        others = len(logits) - candidates.argmax(clusters).bincount().max()
        strict, loose = rate_bounds(logits, noise, 1 - agreement[:, :2] * (others >= LEAST_OTHERS))
        bounds = loose if self.assume_noise or _gain_over_no_noise(logits, noise) > MIN_GAIN else strict
        bounded = replace(noise, max_rates=bounds)
        # Where little noise is believed, clusters that are somewhat surer than the labels still rank the rows better.
        if denied > SEPARATION[0] / 2 and noise.matrix.rate < 1 - by_labels:
            return _calibrate(mixed, graph, clusters, bounded)
        return _calibrate(fitted, graph, clusters, bounded, shifts=True)


def _calibrate(
    calibration: Calibration, graph: Tensor, clusters: Tensor, noise: NoiseModel, shifts: bool = False
) -> tuple[Calibration, NoiseModel]:
    """Fits the temperature and T to the labels in turn, and with `shifts` the classes' frequencies too."""
    candidates = noise.candidates
    for _ in range(3):
        calibration = calibration.scaled(1 / temperature(calibration(graph, clusters, candidates), noise))
        logits = calibration(graph, clusters, candidates)
        noise = noise.fit_em(logits, 2)
        if shifts:  # Under a looser T, EM may have let a large class absorb a small one that overlaps it.
            found, expected = (
                candidates.totals(values.softmax(1)) for values in (logits + noise.log_likelihood, logits)
            )
            shift = frequency_shift(found, expected)
            calibration = replace(calibration, shift=shift if calibration.shift is None else calibration.shift + shift)
    return calibration, noise


def _gain_over_no_noise(logits: Tensor, noise: NoiseModel) -> float:
    """The nats by which `logits` explain the labels better through T than without it, at their best temperature."""
    none = noise.noise_free()
    plain = marginal_log_likelihood(logits / temperature(logits, none), none.log_likelihood)
    return float((marginal_log_likelihood(logits, noise.log_likelihood) - plain).sum())


def _impurity(classes: Tensor) -> float:
    """Gini's: the probability that two rows, drawn at random, differ in their class."""
    return 1 - float((classes.bincount() / len(classes)).square().sum())


def _agreement(logits: Tensor, clusters: Tensor, candidates: Candidates, near: Neighbours) -> Tensor:
    """`[rows, 3]`: how sure each prediction looks without the labels. Each measure overestimates, so the least counts.

    They are the clusters' own confidence, and whether the neighbours and the clusters predict the same class.
    """
    predicted = candidates.argmax(logits)
    theirs = predicted[near.rows[:, :10]]
    commonest = (theirs == predicted[:, None]).sum(1) == (theirs == theirs.mode(1).values[:, None]).sum(1)
    with_neighbours = ((theirs[:, 0] == predicted).float() + commonest) / 2
    return torch.stack([clusters.softmax(1).amax(1), with_neighbours, predicted == candidates.argmax(clusters)], 1)
