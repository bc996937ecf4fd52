"""Each row's prior, and the noise matrix that it is trained through."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from graphclean.dualgraph.heads import Heads
from graphclean.graph.neighbours import Neighbours
from graphclean.noise.calibration import balancing_shift, blend
from graphclean.noise.matrix import GivenLabels

PENALTIES = (2.0, 0.5, 0.1)
PATIENCE = 0.001
MIN_GAIN = 3.0
"""Nats by which freer heads must win. With less, one wrong label could choose the heads that happen to explain it."""
PASSES = 4
VOTERS = 16
LOOSE = 0.25
"""The power of the labels' likelihood in the last mixtures, low enough that they follow the clusters."""
LOOSE_PASSES = 6


class Prior(NamedTuple):
    """Cross-fitted heads and what they make of the labels.

    Attributes:
        weights: `[features, folds, classes]`.
        outside_weights: The weight of each set of held-out logits from elsewhere, beside the heads'.
        evidence: `[rows, classes]`, the log-likelihood of each row's label.
    """

    weights: Tensor
    outside_weights: Tensor
    evidence: Tensor


def fit_prior(heads: Heads, given: GivenLabels, near: Neighbours, outside: list[Tensor]) -> Prior:
    """Joins logistic heads, trained through the noise matrix, with Gaussian mixtures fitted to their beliefs."""
    mixture, evidence = _first_mixture(heads, given, near, outside)
    logistic = _fit_logistic(heads, evidence, mixture)
    mixture = heads.mixture(heads.beliefs(heads.logits(logistic), evidence))
    experts = [heads.held_out(heads.logits(part)) for part in (logistic, mixture)] + outside
    shares, _ = blend(experts, evidence)
    evidence = given.refit(torch.tensordot(shares, torch.stack(experts), 1), evidence, 2)
    return Prior(shares[0] * logistic + shares[1] * mixture, shares[2:], evidence)


def loose_mixture(heads: Heads, by_fold: Tensor, evidence: Tensor) -> Tensor:
    """Mixtures that start from the logits `by_fold`, and then follow the clusters more than the labels."""
    mixture = heads.mixture(heads.beliefs(by_fold, LOOSE * evidence))
    for _ in range(LOOSE_PASSES - 1):
        mixture = heads.mixture(heads.beliefs(heads.logits(mixture), LOOSE * evidence))
    return mixture


def _first_mixture(heads: Heads, given: GivenLabels, near: Neighbours, outside: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Alternates between the noise matrix and a mixture joined with a neighbour vote. Returns heads and evidence.

    Logistic heads cannot start this: they explain noise by being unsure, and let a class swallow the one whose label
    it often gets.
    """
    distance, voters = near.distance[:, :VOTERS], near.rows[:, :VOTERS]
    edges = (-5 * distance / near.typical_distance()).softmax(1).nan_to_num()

    def log_vote(beliefs: Tensor) -> Tensor:
        return (
            F.embedding_bag(voters, beliefs.flatten(1), per_sample_weights=edges, mode="sum").view_as(beliefs) + 0.01
        ).log()

    def balanced(by_fold: Tensor) -> Tensor:
        return by_fold + balancing_shift(heads.held_out(by_fold), given.y)

    logits = balanced(2 * log_vote(F.one_hot(given.y, given.classes)[:, None] * heads.trains))
    evidence = given.from_anchors(sum(outside, heads.held_out(logits)))
    for _ in range(PASSES):
        beliefs = heads.beliefs(logits, evidence)
        experts = [heads.logits(heads.mixture(beliefs)), log_vote(beliefs)]
        shares, _ = blend([heads.held_out(expert) for expert in experts], evidence)
        logits = balanced(shares[0] * experts[0] + shares[1] * experts[1])
        if not outside:  # The caller's logits may know what the features do not, so their anchors stand.
            evidence = given.refit(heads.held_out(logits), evidence, 3)
    mixture = heads.mixture(heads.beliefs(logits, evidence))
    return mixture * blend([heads.held_out(heads.logits(mixture))], evidence)[0], evidence


def _fit_logistic(heads: Heads, evidence: Tensor, mixture: Tensor) -> Tensor:
    """Frees the heads from the mixture step by step, and keeps those under which the held-out labels are likeliest."""
    weights, best, lowest = mixture, mixture, math.inf
    for penalty in PENALTIES:
        weights = heads.logistic(evidence, penalty, start=weights, centre=mixture / 2)
        (scale,), loss = blend([heads.held_out(heads.logits(weights))], evidence)
        if loss > lowest + PATIENCE:
            break
        if loss < lowest - MIN_GAIN / len(evidence):
            best, lowest = scale * weights, loss
    return best
