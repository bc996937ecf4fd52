"""A classifier predicts each class as often as it occurs, even if errors that follow the content hide that."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from graphclean import RobustClassifier
from graphclean.candidates import Candidates
from graphclean.noise.frequencies import MIN_ROWS, prior_shift
from graphclean.noise.model import NoiseModel
from tests.samples import two_classes


@pytest.fixture(scope="module")
def misled():
    x, y, _ = two_classes(0)
    return RobustClassifier().fit(x, y)


def test_a_class_that_lost_half_of_its_labels_is_predicted_better_than_by_cross_entropy(misled):
    (x, y, _), (new, _, truth) = two_classes(0), two_classes(1)
    assert misled.score(new, truth) > RobustClassifier("cross-entropy").fit(x, y).score(new, truth) + 0.05


def test_the_shift_is_saved_and_judges_no_label(misled, tmp_path):
    misled.save(tmp_path / "model")
    loaded, (new, y, _) = RobustClassifier.load(tmp_path / "model"), two_classes(1)
    np.testing.assert_allclose(loaded.predict_proba(new), misled.predict_proba(new), atol=1e-6)
    loaded._predictor.classifier.net.head.bias.data.zero_()
    assert (loaded.predict(new) != misled.predict(new)).mean() > 0.05
    assert loaded.audit(new, y).table.equals(misled.audit(new, y).table)


@pytest.mark.parametrize("distance", [0, 1.5, 3])
@pytest.mark.parametrize("share", [0.1, 0.3])
def test_right_labels_keep_their_frequencies_however_uneven_and_overlapping(share, distance):
    (x, _, y), (new, _, truth) = two_classes(0, share, distance), two_classes(1, share, distance)
    assert RobustClassifier().fit(x, y).predict_proba(new)[:, 1].mean() == pytest.approx(truth.mean(), abs=0.03)


def test_a_small_set_of_right_labels_is_not_shifted():
    x, _, y = two_classes(0, distance=1.5, rows=100)
    assert not RobustClassifier().fit(x, y)._predictor.classifier.prior_shift().any()


@given(
    st.integers(2, 32),
    st.integers(2, 300).map(MIN_ROWS.__add__),
    st.integers(0, 3),
    st.sampled_from([1e-4, 1, 1e3]),
    st.integers(0, 99),
)
def test_the_shift_is_finite_for_logits_of_any_rank_and_with_empty_classes(classes, rows, rank, scale, seed):
    torch.manual_seed(seed)
    logits, y = scale * torch.randn(rows, rank) @ torch.randn(rank, classes), torch.randint(2, (rows,))
    noise = NoiseModel(y, Candidates(classes), torch.rand(rows) < 0.1).noise_free()
    assert prior_shift(logits, noise).isfinite().all()
