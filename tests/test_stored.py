"""What a released version stored must open in every later one. Never write these folders again."""

from pathlib import Path

import pytest

from graphclean import Report, RobustClassifier
from tests.samples import blobs

STORED = Path(__file__).parent / "stored"


def test_a_model_of_format_1_predicts_as_it_did():
    model = RobustClassifier.load(STORED / "model-1")
    assert model.classes_.tolist() == ["cat", "dog"]
    probabilities = model.predict_proba([[1.1, -1.3, 5.8], [1.0, -3.0, 4.9], [0.9, -4.7, 4.0]])[:, 0]
    assert probabilities == pytest.approx([0.9964, 0.5006, 0.0029], abs=1e-3)


def test_a_report_of_format_1_opens_whole(tmp_path):
    report = Report.load(STORED / "report-1")
    assert report.table.shape == (24, 9)
    assert report.table.loc[0, ["given_label", "suggested_label", "status"]].tolist() == ["dog", "cat", "wrong"]
    assert report.noise_rate == pytest.approx(0.0441, abs=1e-4)
    report.to_html(tmp_path / "page.html")
    assert report.exhibits.preview(0, True) in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_model_and_a_report_of_format_2_open_with_their_few_classes_a_row():
    x, y = blobs([6] * 34, width=8, distance=30)
    assert RobustClassifier.load(STORED / "model-2").score(x, y) > 0.98
    report = Report.load(STORED / "report-2")
    assert report.probabilities.sparse.density == pytest.approx(16 / 34, abs=0.1)
    assert (report.probability_matrix().argmax(1) == y).mean() > 0.98
