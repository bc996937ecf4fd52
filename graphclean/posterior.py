"""The posterior of every row's true class, in which every method ends."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
from torch import Tensor

from graphclean.candidates import Candidates
from graphclean.noise.calibration import temperature
from graphclean.noise.model import NoiseModel, noise_matrix, observed

PRIOR_ROWS = 50
"""What training showed of the noise counts for this many rows of a later batch."""
SURE_MARGIN = 10.0
UNINFORMATIVE = (
    "The features do not predict the labels better than chance, so no label is called wrong. The labels may still be "
    "wrong: try more rows, other features or another encoder."
)


class Edges(NamedTuple):
    """`[nodes, k]`: the supports of each node of the k-NN graph, and their learnt weights. A weight of 0 is no edge."""

    supports: Tensor
    weights: Tensor


@dataclass(frozen=True)
class Posterior:
    """A prediction from each row's features, times the likelihood of its label.

    Attributes:
        y: `[rows]`, the labels that are judged, and -1 where there is none.
        candidates: The classes of the columns.
        logits: `[rows, columns]`, from models that never saw the row's label.
        log_likelihood: `[rows, columns]`, of the row's label under each true class, and 0 without a label.
        notes: The reason to review a row whatever its prediction, by row.
        notices: What the user should know about the whole run.
        informative: Whether the features say anything about the labels.
        edges: The instance graph, if the method has one.
    """

    y: Tensor
    candidates: Candidates
    logits: Tensor
    log_likelihood: Tensor
    notes: dict[int, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    informative: bool = True
    edges: Edges | None = None

    @classmethod
    def uninformative(cls, y: Tensor, candidates: Candidates, logits: Tensor) -> Posterior:
        """Every label stands, because the features say nothing about the labels."""
        # Under a T near chance any temperature fits, and logits that came out very sharp would overrule the labels.
        predicted = candidates.label_free(logits)
        logits = logits / ((predicted.amax(1) - predicted.amin(1)).max() / SURE_MARGIN).clamp_min(1)
        return cls(y, candidates, logits, observed(y, candidates), notices=[UNINFORMATIVE], informative=False)

    @classmethod
    def of_new_rows(
        cls, y: Tensor, candidates: Candidates, logits: Tensor, matrix: Tensor, calibrated: bool = True
    ) -> Posterior:
        """For rows that no training saw. T starts at `matrix`, and moves towards what these rows show.

        Logits that were not `calibrated` on held-out rows are calibrated on these, if they are enough.
        """
        labelled, log_likelihood = y >= 0, torch.zeros_like(logits)
        if labelled.any():
            known, prior_counts = logits[labelled], matrix * PRIOR_ROWS / len(matrix)
            noise = NoiseModel(y[labelled], candidates[labelled], y[labelled] < 0, prior_counts=prior_counts)
            if calibrated or len(known) < max(PRIOR_ROWS, 5 * len(matrix)):
                noise = noise.fit_em(known, 15)
            else:
                noise = noise.fit_anchors(known)
                logits = logits / temperature(known, noise)
            log_likelihood[labelled] = noise.log_likelihood
        return cls(y, candidates, logits, log_likelihood)

    def cpu(self) -> Posterior:
        """This posterior in the host's memory."""
        y, logits, log_likelihood = self.y.cpu(), self.logits.cpu(), self.log_likelihood.cpu()
        edges = self.edges and Edges(self.edges.supports.cpu(), self.edges.weights.cpu())
        return replace(
            self, y=y, candidates=self.candidates.cpu(), logits=logits, log_likelihood=log_likelihood, edges=edges
        )

    def probabilities(self) -> Tensor:
        """`[rows, columns]`, in double precision."""
        return (self.logits + self.log_likelihood).softmax(1, torch.double)

    def predictions(self) -> tuple[Tensor, Candidates]:
        """The probabilities from the features alone, in the columns that no label chose."""
        index, label_free = self.candidates.index, self.candidates.label_free
        candidates = self.candidates if index is None else Candidates(self.candidates.classes, label_free(index))
        return label_free(self.logits).softmax(1, torch.double), candidates

    def errors(self) -> tuple[Tensor, Tensor]:
        """The probability that each label is wrong, NaN without one, and the likeliest other class."""
        others = self.probabilities().masked_fill_(self.candidates.marks(self.y), 0)
        # Summing the other classes keeps small probabilities apart, where one minus the label's would round to zero.
        return torch.where(self.y >= 0, others.sum(1).clamp(0, 1), torch.nan), self.candidates.argmax(others)

    def suggestions(self) -> Tensor:
        """Each row's label, or the likeliest other class if it is probably wrong. -1 where there is no label."""
        error, rival = self.errors()
        return rival.where(error > 0.5, self.y)

    def likeliest(self) -> Tensor:
        """Each row's likeliest class, which may be its label though that is probably wrong. -1 without a label."""
        return self.candidates.argmax(self.logits + self.log_likelihood).where(self.y >= 0, -1)

    def noise_matrix(self) -> Tensor:
        """T, as the labelled rows show it."""
        return noise_matrix(self.probabilities().mul_(self.y[:, None] >= 0), self.y.clamp_min(0), self.candidates)

    def with_probabilities(self, rows: Tensor, probabilities: Tensor) -> Posterior:
        """This posterior, with the likelihood of some `rows` set so that they get these `probabilities`."""
        log_likelihood = probabilities.double().log().clamp_min(-1e3) - self.logits[rows].log_softmax(1)
        return replace(self, log_likelihood=self.log_likelihood.index_put((rows,), log_likelihood.float()))

    def with_labels(self, rows: Tensor, y: Tensor) -> Posterior:
        """Gives the marked `rows` their labels of `y`, and judges them by T as the other rows show it."""
        y = y.where(rows, self.y)
        counted = self.probabilities().float() * (~rows & (y >= 0))[:, None]
        noise = NoiseModel(y.clamp_min(0), self.candidates, torch.zeros_like(rows)).fit(counted)
        judged = noise.log_likelihood * (y >= 0)[:, None]
        return replace(self, y=y, log_likelihood=judged.where(rows[:, None], self.log_likelihood))

    def with_evaluation_rows(self, y: Tensor) -> Posterior:
        """Judges the labels `y`, which are -1 for training rows, of rows that have been unlabelled so far.

        A class that training never saw cannot be judged, so its labels stand.
        """
        rows = y >= 0
        judged = rows & torch.isin(y, self.y) & self.informative
        log_likelihood = self.log_likelihood.index_put((rows,), observed(y[rows], self.candidates[rows]))
        new = self.of_new_rows(y[judged], self.candidates[judged], self.logits[judged], self.noise_matrix().float())
        log_likelihood[judged] = new.log_likelihood
        return replace(self, y=torch.where(rows, y, self.y), log_likelihood=log_likelihood)
