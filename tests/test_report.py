"""The report: verified rows, outliers, and its other forms."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from graphclean import Report, audit
from graphclean.noise.verification import recalibrate
from tests.samples import blobs, sentences, spoil


@pytest.fixture(scope="module")
def report():
    x, truth = blobs([300] * 3, distance=3)
    return audit(x, spoil(truth, 0.2), verified={0: 0})


def test_the_queue_reaches_down_the_ranking_and_skips_verified_rows(report):
    ranks = report.table["error_probability"].rank(ascending=False).to_numpy()[report.queue(100)] / 900
    assert np.quantile(ranks, [0.25, 0.5, 0.75]) == pytest.approx([0.0625, 0.25, 0.5625], abs=0.04)
    assert sorted(report.queue(5000)) == list(range(1, 900))


def scores_that_flag_too_few(seed):
    generator = torch.Generator().manual_seed(seed)
    odds = 3 * torch.randn(5000, generator=generator, dtype=torch.double) - 5
    return (
        odds.sigmoid(),
        torch.rand(5000, generator=generator) < (0.7 * odds + 1.5).sigmoid(),
        odds.argsort(descending=True),
    )


def test_verified_rows_move_the_cut_off_and_the_interval_covers_the_rate():
    covered = 0
    for seed in range(20):
        error, is_wrong, ranking = scores_that_flag_too_few(seed)
        checked = torch.zeros_like(is_wrong).index_fill(
            0, ranking[(4999 * torch.linspace(0, 1, 200) ** 2).long()], True
        )
        refitted, (low, high) = recalibrate(error, checked.long() * 0, checked, is_wrong)
        assert ((refitted > 0.5) != is_wrong)[~checked].sum() < ((error > 0.5) != is_wrong)[~checked].sum()
        assert high - low < 0.15
        covered += low <= is_wrong.double().mean() <= high
    assert covered >= 18


def test_checking_only_the_top_does_not_narrow_the_interval_or_inflate_the_rate():
    error, is_wrong, ranking = scores_that_flag_too_few(0)
    checked = torch.zeros_like(is_wrong).index_fill(0, ranking[:200], True)
    refitted, (low, high) = recalibrate(error, checked.long() * 0, checked, is_wrong)
    assert is_wrong[checked].double().mean() > 0.8
    assert refitted.mean() < 0.3
    assert low < is_wrong.double().mean() < high
    assert high - low > 0.15


def test_an_audit_with_verified_rows_has_an_interval_around_the_true_rate():
    x, truth = blobs([300] * 3, distance=2.5)
    y = spoil(truth, 0.2)
    first = audit(x, y)
    second = audit(x, y, verified={row: truth[row] for row in first.queue(100)})
    assert first.noise_interval is None
    assert second.noise_interval[0] < (y != truth).mean() < second.noise_interval[1]
    assert not set(second.queue(100)) & set(first.queue(100))


def test_strays_get_the_highest_outlier_scores_even_in_a_clump():
    x, y = blobs([150] * 3 + [1] * 10 + [30], distance=7)
    assert roc_auc_score(y > 2, audit(x, np.where(y > 2, np.arange(490) % 3, y)).table["outlier_score"]) > 0.97


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(90),
        pd.date_range("2020-01-01", periods=90, name="day"),
        pd.MultiIndex.from_product([["a", "b"], range(45)]),
    ],
    ids=["range", "dates", "levels"],
)
def test_a_saved_report_loads_whole_and_writes_the_same_page(index, tmp_path):
    texts, topics = sentences()
    labels = [None, 2**60, *({"food": 1, "sport": 2**60, "weather": 3}[topic] for topic in topics[2:])]
    report = audit(pd.Series([*texts[:88], "", texts[0]], index), labels, verified={index[5]: 1})
    report.save(tmp_path / "saved")
    loaded = Report.load(tmp_path / "saved")
    for name in ("table", "probabilities", "noise_matrix"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(report, name), check_exact=True, check_freq=False)
    report.to_html(tmp_path / "a.html"), loaded.to_html(tmp_path / "b.html")
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()


def test_the_graph_links_rows_to_their_own_class(report):
    graph = report.to_networkx()
    assert graph.nodes[7]["status"] == report.table["status"][7]
    assert {degree for _, degree in graph.in_degree} == {5}
    assert np.mean([a // 300 == b // 300 for a, b in graph.edges]) > 0.7


def test_a_notebook_shows_the_suspects_as_text():
    texts, topics = sentences()
    texts[0], topics[0] = "<script>soup</script> " + texts[0], "sport"
    shown = audit(texts, topics)._repr_html_()
    assert "&lt;script&gt;soup" in shown
    assert "<script>" not in shown
