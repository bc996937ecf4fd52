"""Cross-fitting: one EM that fits the experts, their weights and the noise model together."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from graphclean.candidates import Candidates, likeliest
from graphclean.chunks import chunks, chunks_by
from graphclean.experts.base import Expert, Targets, Views
from graphclean.experts.mixture import GaussianMixture
from graphclean.experts.precomputed import Precomputed
from graphclean.experts.vote import NeighbourVote
from graphclean.hardware import mixed_precision
from graphclean.kernels import softmax
from graphclean.noise.calibration import balancing_shift, stacking_weights
from graphclean.noise.model import NoiseModel

CANDIDATES = 15
"""Among many classes, EM weighs so many for each row, and its label."""
WARM_UP = 4
"""With more iterations, weak features let EM drift towards its own mistakes."""
TEMPERED_POWER = 0.25
"""The likelihood's power is low enough for a mixture to follow the clusters."""


def em_columns(classes: int) -> int:
    """How many classes EM weighs for each row."""
    return classes if classes <= 2 * (CANDIDATES + 1) else CANDIDATES + 1


@dataclass
class Stack(Expert):
    """Fitted experts, and the weight of each one's logits."""

    experts: list[Expert]
    weights: list[float]

    def logits(self, views: Views, candidates: Candidates) -> Tensor:
        """The weighted sum."""
        parts = zip(self.weights, self.experts, strict=True)
        first, *others = (weight * expert.logits(views, candidates) for weight, expert in parts)
        return sum(others, first)

    def without_precomputed(self) -> Stack:
        """What may enter a target. Logits from elsewhere may have seen any fold's labels."""
        kept = [number for number, expert in enumerate(self.experts) if not isinstance(expert, Precomputed)]
        return Stack([self.experts[number] for number in kept], [self.weights[number] for number in kept])


class CrossFit:
    """EM over the rows' true classes, run once for each fold with that fold's labels hidden.

    The runs share only the noise model and the experts' weights, which are fitted to the held-out predictions. So a
    row's label reaches its own prediction through nothing else.

    Args:
        views: Labelled rows.
        noise: Their labels.
        fold: `[rows]`, numbered from 0.

    Attributes:
        noise: The noise model as fitted so far.
        logits: `[folds, rows, columns]`, each fold's prediction so far.
    """

    def __init__(self, views: Views, noise: NoiseModel, fold: Tensor) -> None:
        self.views, self.noise, self.fold = views, noise, fold
        self.labelled = [fold != part for part in range(int(fold.max()) + 1)]
        self._row_size = max(1024, noise.candidates.classes)
        if em_columns(noise.candidates.classes) < noise.candidates.classes:
            self.noise = replace(noise, candidates=self._shortlist())
        self.logits = torch.empty(len(self.labelled), len(fold), self.noise.candidates.columns, device=fold.device)

    def fit(self, precomputed: Sequence[Expert], experts: Sequence[Expert]) -> list[Stack]:
        """Returns each fold's stack of a Gaussian mixture, the `precomputed` experts and the other `experts`.

        Discriminative experts cannot start EM, since they explain noise by being unsure. So T starts from anchor points
        of a neighbour vote, and the `experts` join in the last iteration.
        """
        self._start(precomputed)
        for _ in range(WARM_UP):
            self._iterate([GaussianMixture(), NeighbourVote(), *precomputed], noise_steps=3, balance=True)
        self._iterate([GaussianMixture(), *precomputed], noise_steps=0)  # The vote gives way to the graph rounds.
        return self._iterate([GaussianMixture(), *precomputed], experts, noise_steps=2)

    def fit_clusters(self, steps: int) -> list[Expert]:
        """Each fold's Gaussian mixture that starts from the `logits`, and moves them towards the clusters."""
        for step in range(steps):
            (mixtures,) = self._fit([GaussianMixture()], self._expect(TEMPERED_POWER))
            if step < steps - 1:
                self._predict(mixtures)
        return mixtures

    def posteriors(self) -> Tensor:
        """`[rows, folds, columns]`: each fold's prediction of every row, times the likelihood of the row's label."""
        posteriors = torch.empty_like(self.logits.transpose(0, 1), memory_format=torch.contiguous_format)
        for part, logits in enumerate(self.logits):
            posteriors[:, part] = softmax(logits + self.noise.log_likelihood)
        return posteriors

    def _start(self, precomputed: Sequence[Expert]) -> None:
        fitted = self._fit([NeighbourVote(), *precomputed], self._as_given(self.noise.candidates))
        vote, *others = self._held_out(fitted)
        self.noise = self.noise.fit_anchors(sum(others, 2 * vote))
        self._predict([Stack([vote], [2]) for vote in fitted[0]])

    def _iterate(
        self, experts: Sequence[Expert], newcomers: Sequence[Expert] = (), *, noise_steps: int, balance: bool = False
    ) -> list[Stack]:
        """One iteration: fits the experts, their weights and T, and sets the prediction. Returns each fold's stack."""
        fitted = self._fit([*experts, *newcomers], self._expect())
        held_out = self._held_out(fitted)
        weights = stacking_weights(list(held_out), self.noise.log_likelihood, self.noise.candidates, len(newcomers))
        stacks = [Stack(list(copies), weights.tolist()) for copies in zip(*fitted, strict=True)]
        stacked = torch.tensordot(weights, held_out, 1)
        del held_out
        shift = balancing_shift(stacked, self.noise) if balance else 0
        self.noise = self.noise.fit_em(stacked.add_(shift), noise_steps)
        self._predict([stack.without_precomputed() for stack in stacks])
        self.logits += shift
        self.views.release()
        return stacks

    def _expect(self, power: float = 1.0) -> Iterator[Targets]:
        """The E-step of each fold in turn, with the labels' likelihood raised to `power`."""
        candidates, shown = self.noise.candidates, power * self.noise.log_likelihood
        hidden = candidates.without_labels(torch.zeros_like(shown[:1]))
        for own, labelled in zip(self.logits, self.labelled, strict=True):
            log_likelihood = torch.where(labelled[:, None], shown, hidden)
            y = self.noise.y.where(labelled, -1)
            yield Targets(candidates, softmax(own + log_likelihood), own, log_likelihood, labelled, y)

    def _as_given(self, candidates: Candidates) -> Iterator[Targets]:
        """Each fold's targets if every label is right."""
        given = candidates.marks(self.noise.y).float()
        flat = torch.zeros_like(given)
        for labelled in self.labelled:
            yield Targets(candidates, given * labelled[:, None], flat, flat, labelled, self.noise.y.where(labelled, -1))

    def _fit(self, experts: Sequence[Expert], by_fold: Iterator[Targets]) -> list[list[Expert]]:
        """The M-step: for each of the `experts`, a fitted copy for each fold."""
        fitted = [[copy.deepcopy(expert) for _ in self.labelled] for expert in experts]
        for part, targets in enumerate(by_fold):
            for copies in fitted:
                copies[part].fit(self.views, targets)
        return fitted

    def _predict(self, by_fold: Sequence[Expert]) -> None:
        """Sets `logits` to every row as each fold's expert sees it."""
        for rows in chunks(len(self.fold), self._row_size, self.fold.device):
            views, candidates = self.views.rows(rows), self.noise.candidates[rows]
            for part, expert in enumerate(by_fold):
                self.logits[part, rows] = expert.logits(views, candidates)

    def _held_out(self, fitted: Sequence[Sequence[Expert]]) -> Tensor:
        """`[experts, rows, columns]`: every row as the copies of its own fold see it."""
        logits = self.logits.new_empty(len(fitted), *self.logits.shape[1:])
        for part, rows in chunks_by(self.fold, self._row_size):
            views, candidates = self.views.rows(rows), self.noise.candidates[rows]
            logits[:, rows] = torch.stack([copies[part].logits(views, candidates).float() for copies in fitted])
        return logits

    def _shortlist(self) -> Candidates:
        """Each row's likeliest classes, by a mixture and a vote of the other folds' labels, and its own label."""
        y, everything = self.noise.y, self.noise.candidates
        given, index = self._as_given(Candidates(everything.classes, y[:, None])), y.new_empty(len(y), CANDIDATES + 1)
        mixtures, votes = self._fit([GaussianMixture(), NeighbourVote()], given)
        for part, rows in chunks_by(self.fold, self._row_size):
            views = self.views.rows(rows)
            with mixed_precision(y.device):
                logits = mixtures[part].logits(views, everything)
            logits = logits / (logits.std(1, keepdim=True) + 1e-9) + votes[part].logits(views, everything) / 2
            index[rows] = likeliest(logits, CANDIDATES, y[rows, None])
        return Candidates(everything.classes, index, CANDIDATES)
