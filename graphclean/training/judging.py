"""A judgement from any method that trains a network, and from a fitted model about new rows."""

from dataclasses import replace

import torch
from torch import Tensor

from graphclean.noise.calibration import blend
from graphclean.noise.columns import Columns
from graphclean.noise.matrix import GivenLabels, anchor_belief, noise_matrix
from graphclean.noise.safeguards import informative
from graphclean.training.problem import Judgement, Problem, undecided
from graphclean.training.trainer import Trained

PRIOR_ROWS = 50
"""What training showed of the noise counts for this many rows of a later batch."""


def judge_by_method(problem: Problem, logits: Tensor, trained: Trained) -> Judgement:
    """Joins held-out `logits` with each label through T, and lets the method's own signal overrule that."""
    labelled = problem.y >= 0
    given = GivenLabels(problem.y[labelled], problem.classes, problem.certain[labelled])
    evidence = given.from_anchors(logits[labelled])
    if not informative(logits[labelled] * blend([logits[labelled]], evidence)[0], evidence, given.y):
        return undecided(problem, logits)
    if (matrix := trained.method.noise_matrix()) is not None:
        # A learnt T that stayed near the identity would clear every label, so the anchors keep half of the say.
        evidence = ((matrix.T[given.y] + evidence.exp()) / 2).log()
    logits = logits * blend([logits[labelled]], evidence)[0]
    posterior = logits.index_put((labelled,), evidence, accumulate=True).double().softmax(1)
    posterior[trained.rows] = trained.method.posterior(posterior[trained.rows])
    return Judgement(logits, posterior)


def apparent_noise(logits: Tensor, y: Tensor) -> tuple[Tensor, float]:
    """T on the anchors of `logits`, and the factor under which `logits` best explain `y` through it."""
    evidence = GivenLabels(y, logits.shape[1], y < 0).from_anchors(logits)
    return noise_matrix(anchor_belief(logits), y), float(blend([logits], evidence)[0])


def judge_new_rows(
    logits: Tensor, y: Tensor, matrix: Tensor, calibrated: bool, kept: Tensor | None = None
) -> Judgement:
    """Judges rows that no training saw. T starts at `matrix`, and moves towards what these rows show.

    Logits that were not `calibrated` on held-out rows are calibrated on these, if they are enough.
    """
    labelled, evidence = y >= 0, torch.zeros_like(logits)
    earlier, columns = matrix * PRIOR_ROWS / len(matrix), Columns(len(matrix), kept)
    given = GivenLabels(y[labelled], len(matrix), y[labelled] < 0, earlier, columns[labelled].kept)
    if not calibrated and len(given.y) >= max(PRIOR_ROWS, 5 * len(matrix)):
        evidence[labelled] = given.from_anchors(logits[labelled])
        logits = logits * blend([logits[labelled]], evidence[labelled])[0]
    elif len(given.y):
        evidence[labelled] = given.refit(logits[labelled], given.evidence(evidence[labelled]), 15)
    return Judgement(logits, (logits + evidence).double().softmax(1), kept=kept)


def judge_evaluation_rows(judgement: Judgement, trained_on: Tensor, held: Tensor, classes: int) -> Judgement:
    """Adds the labels `held`, which are -1 for training rows, to a judgement that treated their rows as unlabelled.

    A class that training never saw cannot be judged, so its labels stand.
    """
    columns, rows, training = Columns(classes, judgement.kept), held >= 0, trained_on >= 0
    matrix = noise_matrix(judgement.posterior[training], trained_on[training], columns[training]).float()
    judged = rows & torch.isin(held, trained_on) & judgement.informative
    posterior = judgement.posterior.index_put((rows,), columns[rows].marks(held[rows]).double())
    posterior[judged] = judge_new_rows(
        judgement.logits[judged], held[judged], matrix, True, columns[judged].kept
    ).posterior
    return replace(judgement, posterior=posterior)
