"""The experiment scripts, on a small folder in the benchmark's layout."""

import importlib
import sys

import pandas as pd
import pytest

from tests.samples import sentences


@pytest.mark.parametrize(
    ("script", "options", "column", "least"),
    [
        ("detection", [], "AP", 90),
        ("classification", ["--methods", "dualgraph", "mixup"], "accuracy", 90),
        ("review", ["--cases", "*/sym10"], "F1 before", 90),
    ],
)
def test_a_script_measures_and_then_reuses_its_results(script, options, column, least, tmp_path, monkeypatch):
    if script == "detection":
        pytest.importorskip("cleanlab")
    pytest.importorskip("tabulate")
    texts, topics = sentences()
    noisy = [topics[row - 30] if row % 10 == 0 else topic for row, topic in enumerate(topics)]
    (tmp_path / "data/topics").mkdir(parents=True)
    for split in ("train", "test"):
        pd.DataFrame({"text": texts, "label": topics, "noisy_sym10": noisy}).to_csv(
            tmp_path / f"data/topics/{split}.csv", index=False
        )
    module = importlib.import_module(f"experiments.{script}")
    monkeypatch.setattr(module, "VERIFIED", 5, raising=False)
    monkeypatch.setattr(sys, "argv", [script, "--data", str(tmp_path / "data"), "--out", str(tmp_path), *options])
    module.main()
    first = (tmp_path / "results.csv").read_text()
    assert pd.read_csv(tmp_path / "results.csv")[column][0] > least
    assert "topics/sym10" in (tmp_path / "results.md").read_text()
    module.main()
    assert (tmp_path / "results.csv").read_text() == first
