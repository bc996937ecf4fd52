"""Overlap is not noise: without answers, suggestions never make the labels worse."""

import numpy as np
import pytest
import torch

from graphclean import audit
from graphclean.candidates import Candidates
from graphclean.noise.bounds import rate_bounds
from graphclean.noise.model import NoiseModel
from graphclean.noise.synthetic import corrupt
from graphclean.posterior import Posterior
from tests.samples import blobs, spoil


def customers(seed):
    """One-hot columns, and an outcome that they make likelier but never sure, as with customers who leave."""
    rng = np.random.default_rng(seed)
    plan, others = rng.integers(0, 3, 2500), rng.integers(0, 3, (2500, 14))
    months = rng.uniform(0, 1, 2500)
    risk = np.array([0.7, 0.15, 0.02])[plan] * (1 - 0.7 * months) * (1 + 0.35 * (others[:, 0] == 0))
    columns = [np.eye(3)[plan]] * 4 + [np.eye(3)[others].reshape(2500, -1), months[:, None]]
    return np.hstack(columns), (rng.random(2500) < risk).astype(int)


def stars(seed):
    """Ordered classes, mostly the highest, of which the features give only a rough idea."""
    rng = np.random.default_rng(seed)
    y, x = rng.choice(5, 2500, p=[0.06, 0.04, 0.05, 0.15, 0.7]), rng.normal(size=(2500, 48))
    x[:, :4] += 0.5 * (y + rng.normal(0, 1.5, 2500))[:, None]
    return x, y


@pytest.mark.parametrize("rate", [0, 0.1])
@pytest.mark.parametrize("make", [customers, stars])
@pytest.mark.parametrize("seed", range(2))
def test_taking_every_suggestion_does_no_harm_and_the_floor_is_a_floor(make, rate, seed):
    x, truth = make(seed)
    y = spoil(truth, rate, seed)
    report = audit(x, y)
    assert (report.table["suggested_label"] != truth).mean() < (y != truth).mean() + 0.01
    assert report.noise_rate < (y != truth).mean() + 0.02


@pytest.mark.parametrize("seed", [3, 4, 7, 14])
def test_two_classes_that_cannot_be_told_apart_take_no_rows_from_those_that_they_overlap(seed):
    x, y = stars(seed)
    assert (audit(x, y).table["suggested_label"] == y).all()


def test_wrong_labels_are_found_in_a_class_that_has_two_names_and_lies_apart():
    x, truth = blobs([200] * 3, distance=6)
    y = spoil(truth + ((truth == 2) & (np.arange(600) % 2 == 0)), 0.3)
    assert (audit(x, y).table["suggested_label"].clip(upper=2) != truth).mean() < 0.02


def test_noise_in_a_few_of_many_classes_is_believed_where_they_lie_apart():
    x, truth = blobs([60] * 20, distance=6)
    matrix = np.eye(20)
    matrix[[0, 5], [0, 5]], matrix[[0, 5], [1, 6]] = 0.65, 0.35
    y = corrupt(truth, matrix, 0)
    assert (audit(x, y).table["suggested_label"] != truth).sum() < 0.2 * (y != truth).sum()


def test_sharp_logits_that_say_nothing_overrule_no_label():
    y, logits = torch.tensor([0, 1, 1]), torch.tensor([[0.0, 900], [70, 0], [0, 5]])
    error, _ = Posterior.uninformative(y, Candidates(2), logits).errors()
    assert error.max() < 1e-9


def test_noise_is_mended_beside_a_class_of_one_row_in_a_hundred():
    x, truth = blobs([1980, 20])
    assert (audit(x, spoil(truth, 0.05)).table["suggested_label"] != truth).sum() < 10


@pytest.mark.parametrize("rate", [0, 0.2])
@pytest.mark.parametrize("seed", range(3))
def test_overlap_among_the_surest_rows_is_not_believed_as_a_rate_in_every_class(rate, seed):
    torch.manual_seed(seed)
    logits = 1.5 * torch.randn(4000, 5)
    y = torch.tensor(spoil(torch.distributions.Categorical(logits=logits).sample().numpy(), rate, seed))
    start = NoiseModel(y, Candidates(5), torch.zeros(4000, dtype=torch.bool)).fit(logits.softmax(1))
    _, loose = rate_bounds(logits, start.fit_em(logits, 50), 1 - logits.softmax(1).amax(1, keepdim=True))
    assert loose.min() > rate if rate else loose.max() < 0.001
