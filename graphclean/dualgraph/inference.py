"""DualGraph's work on one data set: from the k-NN graph of its rows to their posterior."""

from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from graphclean.candidates import Candidates
from graphclean.correction.rounds import Settings
from graphclean.dualgraph.fitting import LIKELIEST, Nodes, Result, fit_dualgraph
from graphclean.graph.knn import PCA_ROWS, KNNGraph
from graphclean.noise import safeguards
from graphclean.noise.frequencies import prior_shift
from graphclean.noise.identification import Identification
from graphclean.noise.model import NoiseModel
from graphclean.posterior import Edges, Posterior
from graphclean.training.inference import Classifier, Inference, Projection
from graphclean.training.network import Network
from graphclean.training.problem import Problem
lazy from graphclean.dualgraph.method import DualGraphMethod
lazy from graphclean.training.method import Method
lazy from graphclean.training.trainer import Trained

DENSE_ROWS, DENSE_CELLS = 100_000, 25_000_000
"""Past so many rows, or rows times classes, a posterior among many classes keeps each row's likeliest."""
CLEAR_MAJORITY = 2 / 3


class DualGraphInference(Inference):
    """With an encoder to train, the loop gives the classifier, and held-out networks are one more expert."""

    method: DualGraphMethod
    takes_pred_probs = True
    trains_on_answers = False

    def correction_settings(self) -> Settings:
        return Settings(self.method.num_iterations, self.method.lambda_instance, self.method.lambda_distribution)

    @cached_property
    def trained(self) -> Trained:
        return self.task.train(self.method, grouped=True)

    def precomputed(self) -> dict[str, Tensor]:
        """The rows' held-out logits from elsewhere, by the name of their view."""
        return {"network": self.held_out_logits()}

    @cached_property
    def result(self) -> Result | None:
        """`None` if all labelled rows are one group, which leaves nothing to hold out."""
        problem, graph = self.task.problem, self.task.graph
        count = int((graph.y >= 0).sum())
        if len(graph.group[:count].unique()) < 2:
            return None
        by_row = self.precomputed() | ({} if problem.pred_probs is None else {"pred_probs": problem.pred_probs})
        precomputed = {name: graph.node_means(logits) for name, logits in by_row.items()}
        verified = graph.node_means(problem.verified[:, None].float())[:count, 0] > 0
        noise = NoiseModel(graph.y[:count], Candidates(problem.classes), verified)
        with self.task.seeded():
            labels = _labels(problem, graph)
            nodes = Nodes(graph.z, graph.supports(), graph.group[:count], noise, precomputed, labels, graph.table)
            identify = Identification(graph.continuous, problem.pred_probs is not None, table_rows=graph.table_rows())
            return fit_dualgraph(nodes, self.method.options(), identify)

    def posterior(self) -> Posterior:
        return self._posterior

    def release(self) -> None:
        vars(self).pop("result", None)

    @cached_property
    def _posterior(self) -> Posterior:
        problem, graph, result = self.task.problem, self.task.graph, self.result
        y, node = problem.y, graph.node
        if result is None:
            frequency = y[y >= 0].bincount(minlength=problem.classes) + 0.5
            return Posterior.uninformative(y, Candidates(problem.classes), frequency.log().expand(len(y), -1))
        candidates, logits, noise = result.candidates[node], result.logits[node], result.noise
        edges = Edges(result.near.rows, result.edge_weights) if self.method.num_iterations else None
        if not safeguards.informative(result.logits[: len(noise.y)], noise):
            return replace(Posterior.uninformative(y, candidates, logits), edges=edges)
        found = Posterior(y, candidates, logits, _log_likelihood(y, node, noise, candidates), edges=edges)
        return safeguards.apply(found, problem.verified, graph, problem.class_names)


class FrozenInference(DualGraphInference):
    """On frozen embeddings, one fit gives both the posterior and the classifier, with no training loop."""

    def precomputed(self) -> dict[str, Tensor]:
        return {}

    def trained_method(self) -> Method | None:
        return None

    def notices(self) -> list[str]:
        return self.posterior().notices

    def classifier(self) -> Classifier:
        if self.result is None:
            return super().classifier()
        ensemble, matrix = self.result.ensemble, self.posterior().noise_matrix().float()
        z = ensemble.z[:PCA_ROWS]
        projection = Projection(self.task.graph.pca, ensemble.nystroem)
        features = projection.of_components(z)
        with self.task.seeded():
            net = Network(None, features.shape[1], len(matrix)).to(z.device)
            net.standardise(features, spread=0)
        graph, noise = self.task.graph, self.result.noise
        if graph.continuous and not graph.table_rows():  # A table's logits cluster by its categories.
            net.head.bias.data = prior_shift(self.result.logits[: len(noise.y)], noise)
        return Classifier(projection, net, matrix, ensemble=ensemble)


def _labels(problem: Problem, graph: KNNGraph) -> Tensor | None:
    """`[nodes, 3]`: the labels that each node's columns must hold, if a value for every class takes too much memory."""
    nodes, classes = len(graph.z), problem.classes
    if classes <= 2 * (LIKELIEST + 3) or (nodes <= DENSE_ROWS and nodes * classes <= DENSE_CELLS):
        return None
    columns = [graph.y]
    for y in (problem.y, problem.y if problem.listed is None else problem.listed):
        differs = (y >= 0) & (y != graph.y[graph.node])
        columns.append(torch.full_like(graph.y, -1).index_put_((graph.node[differs],), y[differs]))
    return torch.stack(columns, 1)


def _log_likelihood(y: Tensor, node: Tensor, noise: NoiseModel, candidates: Candidates) -> Tensor:
    """Of each row's label. Exact copies have one true class, so a clear majority of them speaks for all, once."""
    rows = (y >= 0).nonzero()[:, 0]
    node, agrees = node[rows], y[rows] == noise.y[node[rows]]
    majority = node[agrees].bincount(minlength=len(noise.y)) / node.bincount(minlength=len(noise.y))
    apart = rows[~agrees & (majority[node] < CLEAR_MAJORITY) & ~noise.verified[node]]
    log_likelihood = noise.log_likelihood.new_zeros(len(y), noise.log_likelihood.shape[1])
    log_likelihood[rows] = noise.log_likelihood[node]
    log_likelihood[apart] = noise.matrix.log_likelihood(y[apart], candidates[apart])
    return log_likelihood
