"""Several annotators: a confusion matrix for each, pooled with the others'."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from graphclean.candidates import Candidates
from graphclean.chunks import chunks, in_chunks
from graphclean.data.annotations import Annotated
from graphclean.kernels import largest
from graphclean.noise.model import TINY, ConfusionMatrix

PRIOR_VOTES = 12
"""The votes on a class at which an annotator's own confusions count as much as everybody's."""
PRIOR_ERRORS = 4
"""The same for how often the annotator errs, in errors."""
RULE_NATS = 5.0
"""How unlikely by chance it must be that all of an annotator's votes are alike, to make it a rule."""


@dataclass(frozen=True)
class VoteTensors:
    """`[votes]` tensors of the row, the annotator and the class of each vote, and the sets that they are of."""

    row: Tensor
    annotator: Tensor
    label: Tensor
    rows: int
    names: pd.Index
    classes: int

    @classmethod
    def of(cls, data: Annotated, rows: np.ndarray) -> VoteTensors | None:
        """The votes on some `rows` of `data`, if it has any."""
        if data.votes is None:
            return None
        votes = data.votes.take(rows)
        row, annotator, label = (torch.as_tensor(codes).long() for codes in (votes.row, votes.annotator, votes.label))
        return cls(row, annotator, label, len(rows), votes.names, len(data.labels.classes))

    @property
    def annotators(self) -> int:
        return len(self.names)

    @cached_property
    def weight(self) -> Tensor:
        """An annotator who votes on a row several times shares one vote among them."""
        _, which, counts = (self.row * self.annotators + self.annotator).unique(return_inverse=True, return_counts=True)
        return 1 / counts[which]

    @cached_property
    def voters(self) -> Tensor:
        """`[rows]`: the number of annotators of each row."""
        return self.row.bincount(self.weight, self.rows).round()

    @cached_property
    def pairs(self) -> tuple[Tensor, Tensor, Tensor]:
        """Each vote's number among the distinct pairs of an annotator and a label, and those pairs' two parts."""
        keys, pair = (self.annotator * self.classes + self.label).unique(return_inverse=True)
        return pair, keys // self.classes, keys % self.classes

    @cached_property
    def by_rule(self) -> Tensor:
        """`[votes]`: whether the annotator only ever votes for one class, as a keyword rule does."""
        has_one_class = (self.pairs[1].bincount(minlength=self.annotators) == 1)[self.annotator]
        log_share = (self.label.bincount() / len(self.label)).log()[self.label]
        return has_one_class & (self.annotator.bincount()[self.annotator] * -log_share > RULE_NATS)

    @cached_property
    def agreeing(self) -> Tensor:
        """`[votes]`: how many of the row's annotators give this vote's label, its own included."""
        _, which = (self.row * self.classes + self.label).unique(return_inverse=True)
        return which.bincount(self.weight)[which]

    def disagreement(self, counted: Tensor) -> Tensor:
        """The share of the pairs of votes on one of the `counted` rows that differ. It is 0 if there are none."""
        voters, weight = self.voters[self.row], self.weight * counted[self.row]
        return weight @ (voters - self.agreeing) / (weight @ (voters - 1) + PRIOR_VOTES)

    def most_voted(self, count: int) -> Tensor:
        """`[rows, count]`: each row's classes with the most votes, filled up with classes that have none."""

        def work(rows: slice) -> tuple[Tensor]:
            inside = (self.row >= rows.start) & (self.row < rows.stop)
            counts = torch.zeros(len(self.voters[rows]), self.classes)
            counts.index_put_((self.row[inside] - rows.start, self.label[inside]), self.weight[inside], accumulate=True)
            return (largest(counts, count)[1],)

        return in_chunks(work, self.rows, self.classes, self.row.device)[0]

    def shares(self, candidates: Candidates) -> Tensor:
        """`[rows, columns]`: the share of each row's votes that each class has."""
        shares = torch.zeros(self.rows, candidates.columns)
        for some in chunks(len(self.row), 8 * candidates.columns, shares.device):
            row = self.row[some]
            shares.index_add_(0, row, candidates[row].marks(self.label[some]) * self.weight[some, None])
        return shares / self.voters.clamp_min(1)[:, None]


class AnnotatorMatrices:
    """Dawid and Skene's model under a hierarchical prior: everybody's T, scaled by how often one annotator errs.

    Args:
        votes: The votes.
        posterior: `[rows, columns]`, the classes that the matrices are counted on. A row of zeros is not counted.
        candidates: The classes of the columns.
        max_rates: `[classes]`, the most that the prior's noise rate of each class may be.
    """

    def __init__(self, votes: VoteTensors, posterior: Tensor, candidates: Candidates, max_rates: Tensor) -> None:
        self.votes, self.posterior, self.candidates = votes, posterior, candidates
        pair, annotator, label = votes.pairs
        classes, everything = candidates.classes, Candidates(candidates.classes)
        self._chunks = chunks(len(pair), 16 * candidates.columns, pair.device)
        self.counts = torch.zeros(len(label), classes)
        for some in self._chunks:
            candidates[votes.row[some]].add_by(self.counts, pair[some], self._own_counts(some))
        self.seen = everything.add_by(torch.zeros(votes.annotators, classes), annotator, self.counts)
        pooled = ConfusionMatrix(everything.confusion(self.counts, label), max_rates)
        self.pooled = pooled.log_likelihood(torch.arange(classes), everything).exp()
        self.rates = (1 - self.pooled.diag()).clamp_min(TINY)
        right = annotator.bincount(self.counts.gather(1, label[:, None])[:, 0], votes.annotators)
        self.errors, self.usual_errors = self.seen.sum(1) - right, self.seen @ self.rates
        self.sizes = candidates.totals(posterior) + 1

    def log_likelihood(self) -> Tensor:
        """`[rows, columns]`: of all a row's votes, up to a constant. Each vote is left out of its own matrix."""
        total = torch.zeros_like(self.posterior)
        for some in self._chunks:
            weighted = self._likelihood(some).clamp_min_(TINY).log_().mul_(self.votes.weight[some, None])
            total.index_add_(0, self.votes.row[some], weighted)
        return total - total.amax(1, keepdim=True)

    def _own_counts(self, some: slice) -> Tensor:
        return self.posterior[self.votes.row[some]] * self.votes.weight[some, None]

    def _likelihood(self, some: slice) -> Tensor:
        votes, mine = self.votes, self._own_counts(some)
        here, annotator, label = self.candidates[votes.row[some]], votes.annotator[some], votes.label[some]
        own, rates, sizes = here.marks(label), here.select(self.rates), here.select(self.sizes)
        errors = (self.errors[annotator] - (mine * ~own).sum(1)).clamp_min(0) + PRIOR_ERRORS
        factor = errors / ((self.usual_errors[annotator] - (mine * rates).sum(1)).clamp_min(0) + PRIOR_ERRORS)
        scaled = (factor[:, None] * rates).clamp_max(1 - 1 / here.classes)
        prior = torch.where(own, 1 - scaled, here.lookup(self.pooled, label) * scaled / rates)
        counts = (here.lookup(self.counts, votes.pairs[0][some]) - mine).clamp_min_(0)
        seen = (here.lookup(self.seen, annotator) - mine).clamp_min_(0)
        # A rule's label says nothing, since it has no other. What counts is how many of each class's rows it votes on.
        coverage = counts / sizes + PRIOR_VOTES * prior / (prior * sizes).sum(1, keepdim=True)
        return torch.where(votes.by_rule[some, None], coverage, (counts + PRIOR_VOTES * prior) / (seen + PRIOR_VOTES))
