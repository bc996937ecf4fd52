"""The estimate of the noise that some baselines need, from held-out predictions."""

from collections.abc import Iterable

import torch
from torch import Tensor

from graphclean.dualgraph.fitting import Nodes, Options, fit_dualgraph
from graphclean.dualgraph.module import DualGraph
from graphclean.dualgraph.targets import ANCHORS
from graphclean.graph.knn import NEIGHBOURS
from graphclean.graph.pca import PCA
from graphclean.graph.search import search
from graphclean.noise.bounds import LEAST_RATE
from graphclean.noise.calibration import balancing_shift, temperature
from graphclean.noise.identification import Identification
from graphclean.noise.model import NoiseModel
from graphclean.training.method import Method, buffer
from graphclean.training.problem import Problem

SAMPLE, SAMPLE_A_CLASS, WIDTH = 4000, 40, 128
CLUSTER_STEPS = 6
"""More than an audit takes, so that the clusters of a small sample settle."""
EARLY_ROUNDS, ALL_ROUNDS = 2, 8
SETTLED = 2 / 3
"""EM keeps more than this of an early round's noise rate if the errors are random, and less if people made them."""
WITHHELD = 5
"""One row in this many waits for the estimate, when the features are learnt from the labels."""


class NeedsNoiseRates(Method):
    """A method that estimates the noise rate of each label once, on rows whose labels its features never saw.

    Pretrained embeddings give them at the start. From scratch, some rows sit out the training until `rates_due`.
    """

    def setup(self) -> None:
        super().setup()
        self.rates, self.withheld = buffer(torch.zeros(self.classes)), buffer(torch.zeros_like(self.y).bool())
        if self.rates_due() is None:
            return
        if self.run.estimate_noise:
            self._take(self.run.estimate_noise())
        else:
            count = min(len(self.y) // WITHHELD, _sample_size(self.classes))
            groups = self.run.problem.groups
            withheld = torch.isin(groups, groups[torch.randperm(len(groups))[:count]])
            self.withheld = withheld & ~withheld.all()

    def rates_due(self) -> float | None:
        """The share of the training from which the method needs the rates, or `None` if it does without."""
        raise NotImplementedError

    @property
    def rate(self) -> float:
        """The share of all labels that are wrong."""
        return float(self.rates[self.y].mean())

    def start_epoch(self) -> None:
        if self.withheld.any() and self.run.progress > 0 and self.run.progress >= (self.rates_due() or 0):
            rows = self.withheld.nonzero()[:, 0]
            logits = self.net.logits(self.run.examples.subset(rows))
            self._take(noise_from_logits(logits, self.run.problem.subset(rows)))
            self.withheld.zero_()
        super().start_epoch()

    def batches(self) -> Iterable[Tensor]:
        rows = (~self.withheld).nonzero()[:, 0]
        return [rows[batch] for batch in self.run.examples.subset(rows).shuffled(self.run.batch_size)]

    def _take(self, counts: Tensor) -> None:
        self.rates = (1 - counts.diag() / counts.sum(0)).clamp(0, 1)
        advice = " Its option noise_rate overrides that." if "noise_rate" in self.get_params() else ""
        self.run.notices["rate"] = f"{self.name} estimated the noise rate at {self.rate:.1%}.{advice}"


def estimate_noise(features: Tensor, problem: Problem) -> Tensor:
    """Counts of true (down) against given (across) classes in a sample, by DualGraph's cross-fitted experts.

    Unlike an audit, it does not first ask for proof of noise. Overlap still counts as none.

    Args:
        features: They must not have been trained on these rows' labels.
        problem: The labels.
    """
    rows = (problem.y >= 0).nonzero()[:, 0]
    rows = rows[torch.randperm(len(rows))[: _sample_size(problem.classes)]]
    sample = problem.subset(rows)
    if len(sample.groups.unique()) < 2:
        return torch.eye(problem.classes, device=rows.device)
    z = PCA.fit(features[rows], WIDTH)(features[rows])
    near = search(z, z, NEIGHBOURS, (sample.groups, sample.groups))
    nodes = Nodes(z, near, sample.groups, sample.noise_model())
    experts_alone = Options((), lambda width, classes: DualGraph(width, classes, 0), 0, None, CLUSTER_STEPS)
    found = fit_dualgraph(nodes, experts_alone, Identification(assume_noise=True))
    return _counts(found.logits, found.noise)


def noise_from_logits(logits: Tensor, problem: Problem) -> Tensor:
    """The same counts from the held-out `logits` of a half-trained network, whose clusters hold its own mistakes.

    Anchor points count those mistakes as noise, and EM with a fitted temperature takes them out. It also takes out
    people's errors on hard rows, so where the rate keeps falling and yet some noise is left, an early round counts.
    """
    noise = problem.noise_model().fit_anchors(logits, ANCHORS)
    for done in range(1, ALL_ROUNDS + 1):
        logits = logits / temperature(logits, noise)
        logits = logits + balancing_shift(logits, noise)
        noise = noise.fit_em(logits, 2)
        if done == EARLY_ROUNDS:
            early, early_rate = _counts(logits, noise), noise.matrix.rate
    return early if LEAST_RATE < noise.matrix.rate < SETTLED * early_rate else _counts(logits, noise)


def _counts(logits: Tensor, noise: NoiseModel) -> Tensor:
    sizes = (logits + noise.log_likelihood).softmax(1).sum(0) + 1
    labels = torch.arange(len(sizes), device=sizes.device)
    return sizes[:, None] * noise.matrix.log_likelihood(labels, noise.candidates).exp().T


def _sample_size(classes: int) -> int:
    return max(SAMPLE, SAMPLE_A_CLASS * classes)
