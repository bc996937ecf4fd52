"""What each kind of label column must get."""

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from graphclean import InputError, audit
from graphclean.data.labels import as_values, read_labels
from tests.samples import blobs, spoil, wrong


@pytest.mark.parametrize(
    ("names", "wrap"),
    [
        (["cat", "dog"], list),
        ([False, True], np.array),
        (["b", "a"], pd.Categorical),
        ([1_000_000, 10], torch.tensor),
        ([-1, 2**60 + 1], pd.Series),
        (["None", "NA"], np.array),
    ],
)
def test_labels_are_answered_in_the_same_values(names, wrap):
    x, y = blobs([30, 30])
    y[0] = 1
    report = audit(x, wrap([names[code] for code in y]))
    assert wrong(report) == [0]
    for column, expected in (("given_label", names[1]), ("suggested_label", names[0])):
        value = report.table[column].tolist()[0]
        assert (value, type(value)) == (expected, type(expected))
    assert report.probabilities.columns.tolist() == report.noise_matrix.index.tolist() == sorted(names)


def test_missing_labels_get_a_suggestion_and_are_no_errors():
    x, y = blobs([30, 30])
    labels = [[10, 20][code] for code in y]
    labels[:2], labels[-3:] = [None, np.nan], [pd.NA, "", " "]
    report = audit(x, labels)
    missing = report.table.iloc[[0, 1, -3, -2, -1]]
    assert (missing["status"] == "unlabelled").all()
    assert missing["suggested_label"].tolist() == [10, 10, 20, 20, 20]
    assert missing["error_probability"].isna().all()
    assert wrong(report) == []
    assert report.noise_rate < 0.01


def test_minus_one_in_a_class_label_column_is_unlabelled():
    x, y = blobs([30, 30])
    y[-1] = -1
    data = datasets.Dataset.from_dict({"x": x.tolist(), "y": y}).cast_column("y", datasets.ClassLabel(names=["a", "b"]))
    report = audit(data["x"], data["y"])
    assert report.table.iloc[-1][["status", "suggested_label"]].tolist() == ["unlabelled", 1]
    assert report.probabilities.columns.tolist() == [0, 1]


def test_spellings_of_one_class_are_merged_with_a_notice():
    x, _ = blobs([30, 30])
    report = audit(x, ["Cat", "cat "] + ["cat"] * 28 + ["dog"] * 30)
    assert report.probabilities.columns.tolist() == ["cat", "dog"]
    assert report.table.loc[0, ["given_label", "suggested_label", "status"]].tolist() == ["Cat", "cat", "ok"]
    assert report.notices == ["'Cat', 'cat ' counted as 'cat', the commonest spelling of that class."]


def test_single_characters_keep_their_case_and_words_do_not():
    labels = read_labels(as_values(["A", "a", "a ", "dog", "dog", "Dog.", "\uff44og"], "labels"))
    assert (labels.classes.tolist(), labels.codes.tolist()) == (["A", "a", "dog"], [0, 1, 1, 2, 2, 2, 2])


@pytest.mark.parametrize("seed", range(3))
def test_a_typing_slip_is_flagged_and_a_real_small_class_is_not(seed):
    x, _ = blobs([51, 50, 4], seed=seed)
    report = audit(x, ["caat"] + ["cat"] * 50 + ["dog"] * 50 + ["emu"] * 4)
    assert wrong(report) == [0]
    assert report.table.loc[0, "suggested_label"] == "cat"
    assert report.notices == ["Small classes, of under 10 rows, are hard to judge: caat (1), emu (4)."]


def test_classes_of_one_and_two_rows_keep_their_columns_and_their_labels():
    report = audit(*blobs([40, 40, 1, 2], distance=9))
    assert report.probabilities.shape == (83, 4)
    np.testing.assert_allclose(report.probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(report.noise_matrix.sum(axis=1), 1)
    assert report.table["error_probability"].between(0, 1).all()
    assert wrong(report) == []


def test_no_row_of_a_clean_minority_is_flagged():
    assert wrong(audit(*blobs([2000, 20]))) == []


@pytest.mark.parametrize("distance", [4, 6])
@pytest.mark.parametrize("rate", [0, 0.1])
def test_a_long_tail_is_treated_fairly(rate, distance):
    x, truth = blobs([200] * 5 + [4, 5, 6, 7, 8] * 8, distance=distance)
    y = spoil(truth, rate)
    flagged = (audit(x, y).table["status"] == "wrong").to_numpy()
    assert flagged[(truth >= 5) & (y == truth)].mean() < 0.03
    assert not rate or flagged[y != truth].mean() > 0.4


@pytest.mark.parametrize("seed", range(3))
def test_one_class_under_two_names_goes_to_review(seed):
    x, y = blobs([150] * 3, seed=seed)
    y[(y == 2) & (np.random.default_rng(seed).random(450) < 0.5)] = 3
    y[0] = 3
    report = audit(x, y)
    assert len([notice for notice in report.notices if "2 and 3 cannot be told apart" in notice]) == 1
    assert (report.table["status"][300:] == "review").all()
    assert wrong(report) == [0]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([[0, 1]] * 40, "hold a list.*one class for each row"),
        (np.eye(40), r"shape \(40, 40\).*one class for each row"),
        (np.linspace(0, 1, 40), "continuous values.*one class for each row"),
        ([f"{value % 30}.5" for value in range(40)], "continuous values"),
        (["['cat']", "['cat', 'dog']"] * 20, "hold lists"),
        (["cat"] * 40, "one class, 'cat'. At least two"),
        ([None] * 40, "no class"),
        ([0, 1] * 19, "X has 40 rows and y has 38"),
        (range(40), "row ids"),
        ("label", "not str"),
    ],
)
def test_other_labels_are_refused_before_any_model_is_loaded(y, message):
    with pytest.raises(InputError, match=message):
        audit(["text"] * 40, y, encoder="never/loaded")


@pytest.mark.parametrize("sizes", [[4, 4], [1, 1], [2, 1]])
def test_a_handful_of_rows_works(sizes):
    report = audit(*blobs(sizes))
    assert report.probabilities.notna().all(axis=None)
    assert wrong(report) == []


def test_a_pandas_index_is_kept_and_a_shuffled_one_is_refused():
    x, y = blobs([20, 20])
    frame = pd.DataFrame(x, index=[f"r{row}" for row in range(40)])
    labels = pd.Series(y, frame.index)
    report = audit(frame, labels)
    assert report.table.index.equals(frame.index)
    assert report.probabilities.index.equals(frame.index)
    with pytest.raises(InputError, match="different orders"):
        audit(frame, labels[::-1])


@given(st.lists(st.one_of(st.none(), st.integers(), st.text("abc", min_size=1, max_size=2)), max_size=15))
def test_codes_lead_back_to_the_given_labels(values):
    values = [*values, "x", "y"]
    labels = read_labels(as_values(values, "labels"))
    assert [None if code < 0 else labels.classes[code] for code in labels.codes] == values
