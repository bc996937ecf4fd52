"""One method on one data set: the classifier that it trains, and the report that it gives."""

import copy
import hashlib
import weakref
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from graphclean.baselines.noise_estimate import estimate_noise
from graphclean.correction.learner import Learner
from graphclean.data.annotations import Annotated
from graphclean.encoders.base import Encoder, Reading, embed
from graphclean.encoders.factory import create_encoder
from graphclean.encoders.scratch import scratch_encoder
from graphclean.errors import InputError
from graphclean.graph.knn import NEIGHBOURS, KNNGraph
from graphclean.graph.neighbours import nearest, typical_distance
from graphclean.graph.nystroem import Nystroem
from graphclean.graph.pca import PCA
from graphclean.hardware import core_device, draw_seed, seeded
from graphclean.model.coverage import Coverage, content_keys
from graphclean.model.predictor import Predictor
from graphclean.model.settings import Settings
from graphclean.noise.annotators import VoteTensors
from graphclean.noise.consensus import Consensus, by_votes_alone
from graphclean.report.report import Report
from graphclean.report.unjudged import leave_new_classes
from graphclean.review.findings import Findings
from graphclean.training.examples import Examples
from graphclean.training.inference import Projection
from graphclean.training.loop import History
from graphclean.training.method import Method
from graphclean.training.network import Network
from graphclean.training.penalty import MIN_ROWS, choose_weight_decay
from graphclean.training.problem import Problem
from graphclean.training.recipe import Recipe, Regime, training_kind
from graphclean.training.trainer import Trained, Trainer


class Embedded(NamedTuple):
    """The seed, the encoder with its notices, and the positions and embeddings of the rows that it could read."""

    seed: int
    encoder: Encoder
    notices: list[str]
    reading: Reading
    readable: np.ndarray
    embeddings: Tensor


def _embed(data: Annotated, settings: Settings) -> Embedded:
    seed = draw_seed(settings.seed)
    with seeded(seed, settings.device):
        encoder, notices = create_encoder(settings.encoder, data.inputs, settings.device)
        if settings.fine_tune and not encoder.trainable():
            raise InputError(
                "There is nothing to fine-tune: pass raw texts or images, or an encoder with weights to train."
            )
        if (settings.fine_tune or encoder.scratch) and core_device(settings.device) != settings.device:
            notices.append(f"The encoder was trained on the processor, since {settings.device.type} only embeds.")
        embeddings, reading = embed(encoder, data.inputs.items, settings.device)
    readable = reading.readable(len(embeddings))
    return Embedded(
        seed, encoder, notices, reading, readable, embeddings[readable] if reading.unreadable else embeddings
    )


def _new_network(encoder: Encoder, regime: Regime, features: Tensor, classes: int) -> Network:
    """A network before training. `features` are what the untrained `encoder` gives for the rows."""
    width, device = features.shape[1], features.device
    if encoder.scratch:
        return Network(scratch_encoder(str(encoder.source), encoder.scratch), width, classes).to(device)
    net = Network(copy.deepcopy(encoder.for_training()) if regime == "fine-tune" else None, width, classes).to(device)
    net.standardise(features)
    return net


class Fit:
    """The `Task` that a method works on. It embeds the rows at once, and makes the rest when it is asked for.

    Args:
        data: The rows.
        settings: The caller's choices.
        embedded: The rows' embeddings, if another fit has made them.
        with_answers: Gives the verified labels even to a method whose posterior is corrected by them afterwards.
    """

    def __init__(
        self, data: Annotated, settings: Settings, embedded: Embedded | None = None, with_answers: bool = False
    ) -> None:
        self.data, self.settings, self.method = data, settings, settings.method
        self.device = core_device(settings.device)
        embedded = embedded or _embed(data, settings)
        self.seed, self.encoder, self.notices, self.reading, self.readable, self.embeddings = embedded
        self.regime: Regime = "scratch" if self.encoder.scratch else "fine-tune" if settings.fine_tune else "frozen"
        # Its parts refer to it weakly. A cycle would keep its tensors until one of Python's rare full collections.
        self._weak = weakref.proxy(self)
        self.inference = self.method.infer(self._weak)

        self._with_answers = with_answers or self.inference.trains_on_answers
        given = data.training_codes() if self._with_answers else np.where(data.evaluation, -1, data.labels.codes)
        y = self._tensor(given)
        verified = self._tensor(data.labels.verified >= 0) & (y >= 0) & self._with_answers
        if len(y[y >= 0].unique()) < 2:
            reason = next(
                iter(self.reading.unreadable.values()), "the others are verified as one, dropped or for evaluation"
            )
            raise InputError(f"The rows that can be read hold fewer than two classes: {reason}.")
        if self.votes:  # The method learns from a better label than the majority, and the votes return afterwards.
            y = y.where(verified, by_votes_alone(self.votes, y.cpu()).to(y.device))
        pred_probs = None if data.log_probs is None else self._tensor(data.log_probs)
        rows, listed = torch.arange(len(y), device=y.device), self._tensor(data.labels.codes)
        self._ungrouped = Problem(y, list(data.labels.classes), verified, rows, pred_probs, listed)
        if pred_probs is not None and not self.inference.takes_pred_probs:
            raise InputError("Only the method dualgraph takes pred_probs.")

    @cached_property
    def votes(self) -> VoteTensors | None:
        """The votes on the readable rows, if there are any."""
        return VoteTensors.of(self.data, self.readable)

    @cached_property
    def graph(self) -> KNNGraph:
        """It takes a search for neighbours, which a baseline needs only when rows are held out."""
        rows = self._ungrouped
        with self.seeded():
            return KNNGraph.of(
                self.embeddings,
                rows.y,
                self._tensor(self.data.groups),
                rows.verified,
                self.data.inputs.texts(self.readable),
                self.reading.thumbnails_of(self.readable),
                self.encoder.table_columns(),
            )

    @cached_property
    def problem(self) -> Problem:
        """The rows, with duplicates and the caller's groups joined."""
        return replace(self._ungrouped, groups=self.graph.group[self.graph.node])

    @cached_property
    def projection(self) -> Projection | None:
        """On frozen embeddings, every method gets the features that DualGraph's own experts get."""
        if self.regime != "frozen":
            return None
        with self.seeded():
            pca = PCA.fit(self.embeddings, scaled=self.encoder.table_columns() is not None)
            z = pca(self.embeddings)
            sample = nearest(z[:: 1 + len(z) // 500], z, NEIGHBOURS)
            return Projection(pca, Nystroem.fit(z, typical_distance(sample.distance)))

    def seeded(self) -> AbstractContextManager[None]:
        """Gives a step the same random numbers, whichever steps came before it."""
        return seeded(self.seed, self.device)

    def trainer(self, grouped: bool) -> Trainer:
        """Trains networks. Only if `grouped`, or to hold rows back, does it need the groups."""
        trainer = replace(self._trainer, recipe=self._recipe)
        return replace(trainer, problem=self.problem) if grouped or trainer.recipe.validation else trainer

    def train(self, method: Method, grouped: bool = False) -> Trained:
        """Trains a copy of `method` on all labelled rows."""
        with self.seeded():
            return self.trainer(grouped).train(method, watch=self.settings.watch)

    def predictor(self) -> tuple[Predictor, History]:
        """The classifier, and the history of its training."""
        classifier = self.inference.classifier()
        if self.data.inputs.kind == "matrix" and self.inference.trained_method():
            self.embeddings = (
                self.embeddings.clone()
            )  # They may be the caller's own matrix, and the report comes later.
        encoder = cast(Encoder, self.encoder if classifier.net.encoder is None else classifier.net.encoder)
        data, projection = self.data, classifier.projection
        with self.seeded():
            coverage = projection and Coverage.fit(self.embeddings, self._ungrouped.y, projection.pca)
        trained_on = content_keys(data.contents())[torch.as_tensor(data.training_codes() >= 0)].unique()
        predictor = Predictor(
            data.inputs.kind, data.labels.classes, encoder, classifier, coverage, trained_on, self.settings.device
        )
        return predictor, classifier.history

    def report(self) -> Report:
        """The report. Its probabilities are held out, which may take further networks."""
        return Findings(self, self.data).report()

    @cached_property
    def learner(self) -> Learner:
        """Holds the posterior of the given labels, and corrects it by any answers."""
        data, given = self.data, self._tensor(self.data.labels.codes)
        evaluation = self._tensor(data.evaluation)
        with self.seeded():
            posterior = self.inference.posterior()
            self.inference.release()
            if self._ungrouped.verified.any():
                posterior = posterior.with_labels(self._ungrouped.verified, given)
            if evaluation.any():
                posterior = posterior.with_evaluation_rows(given.where(evaluation, -1))
                posterior = leave_new_classes(posterior, self._ungrouped.y, data.labels.classes)
        consensus = Consensus(posterior, self.votes, given, ~evaluation) if self.votes else None
        posterior = consensus.posterior() if consensus else posterior
        texts = data.inputs.texts(self.readable)
        return Learner(posterior, self.graph, texts, ~evaluation, self.inference.correction_settings(), consensus)

    def relabelled(self, data: Annotated) -> Fit:
        """A fit on the same embeddings that trains on the labels and the answers of `data`."""
        return Fit(data, self.settings, self._embedded(), with_answers=True)

    def mended(self) -> Fit:
        """The fit that gives the classifier. It trains on the labels as the votes and the answers have mended them."""
        data = self.data
        has_new_answers = not self._with_answers and len(data.answered())
        if not (has_new_answers or self.votes):
            return self
        if self.regime == "scratch":  # Untrained features cannot say which rows an answer speaks for.
            return self.relabelled(data) if has_new_answers else self
        plain = replace(self.settings, fine_tune=False, recipe=Recipe(), checkpoints=None, watch=None)
        frozen = self if self.regime == "frozen" else Fit(data, plain, self._embedded())
        codes = data.labels.codes.copy()
        codes[self.readable] = Findings(frozen, data).corrected.posterior.suggestions().numpy()
        return self.relabelled(replace(data, labels=replace(data.labels, codes=codes), votes=None))

    def _embedded(self) -> Embedded:
        return Embedded(self.seed, self.encoder, self.notices, self.reading, self.readable, self.embeddings)

    @cached_property
    def _trainer(self) -> Trainer:
        checkpoints = None
        if folder := self.settings.checkpoints:
            checkpoints = folder, hashlib.sha256(self.embeddings.cpu().numpy().tobytes()).hexdigest()
        if self.regime == "frozen":
            examples = Examples.of(self._features)
        else:
            examples = (
                self.encoder.for_training()
                .examples(self.data.inputs.items, self.device)
                .subset(torch.as_tensor(self.readable, device=self.device))
            )
        kind, recipe = training_kind(self.data.inputs.kind, self.encoder.is_transformer()), self.settings.recipe
        noise = None if self.regime == "scratch" else partial(getattr, self._weak, "_noise_counts")
        network = partial(_new_network, self.encoder, self.regime, self._features, self._ungrouped.classes)
        return Trainer(examples, self._ungrouped, self.regime, kind, recipe, network, checkpoints, noise)

    @cached_property
    def _recipe(self) -> Recipe:
        """The caller's, with the weight decay that suits the method's head."""
        recipe = self.settings.recipe
        if self.regime != "frozen" or recipe.weight_decay is not None or (self._ungrouped.y >= 0).sum() < MIN_ROWS:
            return recipe
        with self.seeded():
            decay = choose_weight_decay(replace(self._trainer, problem=self.problem), self.method)
        return replace(recipe, weight_decay=decay)

    @cached_property
    def _noise_counts(self) -> Tensor:
        with self.seeded():
            return estimate_noise(self.embeddings, self.problem)

    @cached_property
    def _features(self) -> Tensor:
        if self.projection:
            return self.projection(self.embeddings)
        if (trained := self.encoder.for_training()) is self.encoder:
            return self.embeddings
        return embed(trained, self.data.inputs.items, self.settings.device)[0][self.readable]

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values[self.readable], device=self.device)
