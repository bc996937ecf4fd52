"""A method's work on one data set: the classifier that it trains, and the posterior that it ends in."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol

import torch
from torch import Tensor

from graphclean.chunks import chunks
from graphclean.correction.rounds import Settings
from graphclean.graph.knn import KNNGraph
from graphclean.graph.nystroem import Nystroem
from graphclean.graph.pca import PCA
from graphclean.noise.calibration import temperature
from graphclean.noise.model import anchor_points, noise_matrix
from graphclean.noise.safeguards import informative
from graphclean.posterior import Posterior
from graphclean.training.network import Network
from graphclean.training.problem import Problem
from graphclean.training.recipe import Regime
lazy from graphclean.dualgraph.ensemble import Ensemble
lazy from graphclean.training.loop import History
lazy from graphclean.training.method import Method
lazy from graphclean.training.trainer import Trained, Trainer


class Projection(NamedTuple):
    """From frozen embeddings to the features of a head: principal components, Nyström features and a constant."""

    pca: PCA
    nystroem: Nystroem

    def __call__(self, embeddings: Tensor) -> Tensor:
        return self.of_components(self.pca(embeddings))

    def of_components(self, z: Tensor) -> Tensor:
        """The features of rows whose principal components are known."""
        return torch.cat([z, self.nystroem(z), z.new_ones(len(z), 1)], 1)


@dataclass
class Classifier:
    """From embeddings to logits, whichever method made it.

    Attributes:
        projection: Present when the encoder is frozen.
        net: Its head gives the logits.
        noise_matrix: What training showed of the noise.
        scale: The inverse temperature that calibrates the logits for judging labels.
        ensemble: DualGraph on frozen embeddings. Its logits are added to the head's, which starts as a prior shift.
        history: One record an epoch.
    """

    projection: Projection | None
    net: Network
    noise_matrix: Tensor
    scale: float = 1.0
    ensemble: Ensemble | None = None
    history: History = field(default_factory=list)

    def logits(self, embeddings: Tensor) -> Tensor:
        """`[rows, classes]`."""
        logits = self.ensemble_logits(embeddings)
        if self._has_trained_head():
            for rows in chunks(len(embeddings), max(512, logits.shape[1]), logits.device):
                some = embeddings[rows]
                logits[rows] += self.net.classify(self.projection(some) if self.projection else some).logits
        return logits

    def prior_shift(self) -> Tensor | float:
        """What a prediction adds to the logits. It is too unsure to judge a label by, until `refine` has trained it."""
        return 0.0 if self._has_trained_head() else self.net.head.bias.detach()

    def _has_trained_head(self) -> bool:
        return self.ensemble is None or bool(self.net.head.weight.any())

    def ensemble_logits(self, embeddings: Tensor) -> Tensor:
        """The ensemble's share of the logits."""
        if self.ensemble and self.projection:
            return self.ensemble.predict(self.projection.pca(embeddings), embeddings)
        return embeddings.new_zeros(len(embeddings), len(self.noise_matrix))


class Task(Protocol):
    """One data set, as a method sees it. Each part is made when it is first asked for.

    Attributes:
        regime: `frozen`, `fine-tune` or `scratch`.
    """

    regime: Regime

    @property
    def problem(self) -> Problem:
        """The labels and the groups."""

    @property
    def graph(self) -> KNNGraph:
        """The k-NN graph of the embeddings."""

    @property
    def projection(self) -> Projection | None:
        """The features of a head, if the encoder is frozen."""

    def trainer(self, grouped: bool) -> Trainer:
        """Trains networks. Only if `grouped` does it know the groups, which take a search for neighbours."""

    def seeded(self) -> AbstractContextManager[None]:
        """Gives a step the same random numbers, whichever steps came before it."""

    def train(self, method: Method, grouped: bool = False) -> Trained:
        """Trains a copy of `method` on all labelled rows."""


class Inference:
    """Trains a network by `method`, and only the further ones that the caller turns out to need."""

    takes_pred_probs: ClassVar[bool] = False
    trains_on_answers: ClassVar[bool] = True
    """Whether the posterior's fit is given the verified labels. If not, one fit serves a whole review."""

    def __init__(self, method: Method, task: Task) -> None:
        self.method, self.task = method, task

    @cached_property
    def trained(self) -> Trained:
        """The run on all labelled rows."""
        return self.task.train(self.method)

    def trained_method(self) -> Method | None:
        """The method as the loop left it, if it needs the loop."""
        return self.trained.method

    def correction_settings(self) -> Settings:
        """K, λ_I and λ_D of the correction by verified rows."""
        return Settings()

    def release(self) -> None:
        """Frees what only the classifier needs, once the posterior is made."""

    def notices(self) -> list[str]:
        """What the method has to say about its training."""
        return list(self.trained.method.run.notices.values())

    def classifier(self) -> Classifier:
        """The trained network, with T as its anchor points show it."""
        method, _, history = self.trained
        logits = method.outputs().logits
        noise = method.run.problem.noise_model().fit_anchors(logits)
        matrix, scale = noise_matrix(anchor_points(logits), method.y), 1 / temperature(logits, noise)
        return Classifier(self.task.projection, method.net, matrix, scale, history=history)

    def held_out_logits(self) -> Tensor:
        """Each row's log-probabilities from a network that never saw its group."""
        with self.task.seeded():
            return self.task.trainer(grouped=True).held_out_logits(self.method)

    def posterior(self) -> Posterior:
        """Joins held-out logits with each label through T, and lets the method's own signal overrule that."""
        problem, logits = self.task.problem, self.held_out_logits()
        (method, rows, _), labelled = self.trained, problem.y >= 0
        known = logits[labelled]
        noise = problem.subset(labelled).noise_model().fit_anchors(known)
        logits = logits / temperature(known, noise)
        if not informative(logits[labelled], noise):
            found = Posterior.uninformative(problem.y, noise.candidates, logits)
            return replace(found, notices=self.notices() + found.notices)
        likelihood = noise.log_likelihood.exp()
        if (matrix := method.noise_matrix()) is not None:
            # A learnt T that stayed near the identity would clear every label, so it counts for half.
            likelihood = (likelihood + matrix.T[noise.y]) / 2
        log_likelihood = torch.zeros_like(logits).index_put_((labelled,), likelihood.log())
        found = Posterior(problem.y, noise.candidates, logits, log_likelihood, notices=self.notices())
        return found.with_probabilities(rows, method.posterior(found.probabilities()[rows]))
