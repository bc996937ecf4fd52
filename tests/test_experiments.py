"""The experiment scripts, on a small folder in the benchmark's layout."""

import importlib
import io
import json
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from experiments.cases import Case, choose_cases
from experiments.study import Study
from experiments.trials import Trial
from graphclean import InputError
from tests.samples import crowd, sentences, two_classes

pytest.importorskip("tabulate")
pytest.importorskip("matplotlib")

OWN_METHOD = """
import graphclean

class Own(graphclean.Method):
    def loss(self, batch):
        return {} * super().loss(batch)
"""


def write_colours(folder, colours, rows):
    """Images of one colour a class, with the colour as their embedding. Every fifth `human` label is wrong."""
    folder.mkdir()
    for seed, split in enumerate(("train", "test")):
        rng, y = np.random.default_rng(seed), np.arange(rows) % len(colours)
        pixels = (np.array(colours)[y, None, None] + rng.integers(0, 50, (rows, 16, 16, 3))).astype(np.uint8)
        images = []
        for picture in pixels:
            Image.fromarray(picture).save(file := io.BytesIO(), "PNG")
            images.append({"bytes": file.getvalue(), "path": None})
        noisy = np.where(np.arange(rows) % 5, y, (y + 1) % len(colours))
        table = pd.DataFrame({"image": images, "label": y, "label_coarse": y // 2, "noisy_human": noisy})
        table.to_parquet(folder / f"{split}.parquet")
        np.save(folder / f"{split}.dinov2-small.npy", pixels[:, :2, :2].reshape(rows, -1))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    write_colours(root / "colours", [(200, 0, 0), (0, 200, 0), (0, 0, 200), (200, 200, 0)], 120)
    write_colours(root / "greys", [(60, 60, 60), (160, 160, 160)], 60)
    texts, topics = sentences()
    noisy = [topics[row - 30] if row % 10 == 0 else topic for row, topic in enumerate(topics)]
    table = pd.DataFrame({"text": texts, "label": topics, "noisy_sym10": noisy})
    for name, dropped in (("topics", []), ("web", ["label"])):
        (root / name).mkdir()
        table.drop(columns=dropped).to_csv(root / name / "train.csv", index=False)
        table.to_csv(root / name / "test.csv", index=False)
    return root


@pytest.fixture
def run(data, tmp_path):
    def run_script(script, options):
        words = f"--seeds 0 {options}".split()
        importlib.import_module(f"experiments.{script}").SCRIPT.main(
            ["--data", str(data), "--out", str(tmp_path), *words]
        )
        return pd.read_csv(tmp_path / "results.csv")

    return run_script


def test_the_review_script_counts_the_wrong_labels_left_for_every_method(data, tmp_path, monkeypatch):
    pytest.importorskip("cleanlab")
    module = importlib.import_module("experiments.real_noise")
    monkeypatch.setattr(module, "BUDGETS", (0, 10))
    monkeypatch.setattr(module, "JUDGED", 10)
    monkeypatch.setattr(sys, "argv", ["real_noise", "--data", str(data), "--out", str(tmp_path), "--cases", "t*/sym10"])
    module.main()
    results = pd.read_csv(tmp_path / "results.csv").set_index("method")
    assert list(results.index) == [*module.VARIANTS, "cleanlab", "ActiveLab"]
    assert results["from"]["graphclean"] <= results["wrong"]["graphclean"] <= results["to"]["graphclean"]
    assert (tmp_path / "real-noise.png").exists()


@pytest.mark.parametrize(("script", "column"), [("detection", "AP"), ("review", "F1 before")])
def test_an_audit_script_measures_and_then_reuses_its_results(script, column, data, tmp_path, monkeypatch):
    if script == "detection":
        pytest.importorskip("cleanlab")
    module = importlib.import_module(f"experiments.{script}")
    monkeypatch.setattr(module, "VERIFIED", 5, raising=False)
    monkeypatch.setattr(sys, "argv", [script, "--data", str(data), "--out", str(tmp_path), "--cases", "[tw]*/sym10"])
    module.main()
    first = (tmp_path / "results.csv").read_text()
    results = pd.read_csv(tmp_path / "results.csv")
    assert results[column][0] > 90
    assert set(results["case"]) == {"topics/sym10"}
    module.main()
    assert (tmp_path / "results.csv").read_text() == first


def test_the_harm_script_compares_the_labels_left_with_those_given(data, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["harm", "--data", str(data), "--out", str(tmp_path), "--cases", "t*/sym10"])
    importlib.import_module("experiments.harm").main()
    result = pd.read_csv(tmp_path / "results.csv").iloc[0]
    assert result["stated"] == pytest.approx(result["wrong"], abs=2)
    assert result["left"] < result["wrong"] / 2


def test_the_votes_script_scores_every_method_and_ranks_the_annotators(tmp_path, monkeypatch):
    pytest.importorskip("crowdkit")
    write_colours(folder := tmp_path / "colours", [(200, 0, 0), (0, 200, 0), (0, 0, 200)], 120)
    votes = crowd(np.arange(120) % 3, {"a": 0.1, "b": 0.35, "c": 0.6}, gaps=0).rename_axis("row").reset_index()
    votes.melt("row", var_name="annotator", value_name="label").to_csv(folder / "votes.csv", index=False)
    monkeypatch.setattr(
        sys, "argv", ["votes", "--data", str(tmp_path), "--out", str(tmp_path), "--cases", "colours/own"]
    )
    importlib.import_module("experiments.votes").main()
    results = pd.read_csv(tmp_path / "results.csv").groupby("method").mean(numeric_only=True)
    assert results["wrong"]["graphclean"] < 2 < results["wrong"]["majority"]
    assert results["rank correlation"].dropna().to_dict() == {"CROWDLAB": 1, "graphclean": 1}


def test_noise_is_drawn_by_name_and_seed_unless_a_column_holds_it(data):
    stored, drawn, similar = choose_cases(data, ["topics/sym10", "colours/sym50", "colours/asym100", "web/sym50"])
    assert np.array_equal(stored.given(0), stored.given(1))
    assert np.array_equal(drawn.given(1), drawn.given(1))
    assert not np.array_equal(drawn.given(0), drawn.given(1))
    assert (drawn.given() != drawn.truth()).mean() == pytest.approx(0.5, abs=0.15)
    assert np.array_equal(similar.given(), similar.truth() ^ 1)
    with pytest.raises(InputError, match="topics/sym10"):
        choose_cases(data, ["topics/unknown"])


def test_a_set_without_true_training_labels_is_scored_on_its_test_rows(run):
    results = run("text", "--cases web/* --methods cross-entropy")
    assert results["accuracy"][0] > 90
    assert results["wrong"].isna().all()


def test_a_set_without_test_rows_is_scored_on_its_last_fifth_which_verified_rows_help(tmp_path):
    (tmp_path / "set").mkdir()
    y = np.arange(100) % 2
    pd.DataFrame({"a": y + np.arange(100) / 999, "label": y, "noisy_all": 1 - y}).to_csv(
        tmp_path / "set/train.csv", index=False
    )
    trials = [Trial(Case(tmp_path / "set", "all"), 0, "mixup", verified=count) for count in (0, 70)]
    train, _, test = trials[0].data()
    assert (len(train.given), len(test.truth)) == (80, 20)
    assert not set(train.x.items[:, 0]) & set(test.x.items[:, 0])
    assert [trial.run()["accuracy"] for trial in trials] == [0, 100]


def test_the_comparison_names_the_methods_that_fall_short_of_a_logistic_regression(run, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "uphill.py").write_text(OWN_METHOD.format(-1))
    results = run("classification", "--cases colours/sym20 --methods elr+ uphill:Own --verified 0 10")
    assert results["verified"].tolist() == [0, 0, 10, 10, 0]
    assert "Of 2 results, 1 are more than 3 points under logistic" in (tmp_path / "results.md").read_text()


def test_the_costlier_rivals_get_fewer_epochs_from_scratch(run, tmp_path):
    results = run("scratch", "--cases colours/human --lengths 4 --methods dualgraph elr+ cross-entropy")
    assert results["epochs"].tolist() == [4, 2, 4, 4]
    assert results["wrong"].tolist() == [20, 20, 20, 0]
    assert "DualGraph leads" in (tmp_path / "results.md").read_text()


def test_a_head_is_compared_with_a_trained_encoder(run):
    results = run("tuning", "--cases colours/own --encoder small-cnn --epochs 4 --methods mixup").set_index("method")
    assert results["accuracy"][["mixup, head", "mixup, fine-tuned"]].min() > 40


def test_a_cut_that_misses_most_classes_is_refused(tmp_path):
    for split in ("train", "test"):
        pd.DataFrame({"text": "word", "label": np.arange(100) // 20}).to_csv(tmp_path / f"{split}.csv", index=False)
    with pytest.raises(InputError, match="miss most classes"):
        Trial(Case(tmp_path, "sym50"), 0, "mixup", rows=20).run()


def test_results_are_reused_until_a_setting_or_an_outside_method_changes(run, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    options = "--cases colours/human --methods mixup own_method:Own"

    def run_with(factor, more=""):
        (tmp_path / "own_method.py").write_text(OWN_METHOD.format(factor))
        monkeypatch.delitem(sys.modules, "own_method", raising=False)
        return run("classification", f"{options} {more}")

    first = run_with(1)
    assert first["accuracy"].min() > 90
    assert run_with(1).equals(first)
    changed = run_with(-1)
    assert changed["seconds"][0] == first["seconds"][0]
    assert changed["accuracy"][1] < 50
    assert run_with(-1, "--epochs 3")["seconds"][0] != first["seconds"][0]


def test_several_processes_give_the_figures_of_one(run, data, tmp_path):
    results = run("images", "--cases colours/sym70 --methods cross-entropy --frozen --seeds 0 1 --jobs 2")
    alone = Trial(Case(data / "colours", "sym70"), 1, "cross-entropy").run()
    assert results["accuracy"][1] == pytest.approx(alone["accuracy"])
    assert (
        f"{results['accuracy'].mean():.1f} ± {results['accuracy'].std():.1f}" in (tmp_path / "results.md").read_text()
    )
    assert json.loads((tmp_path / "settings.json").read_text())["seeds"] == [0, 1]


def test_a_failed_run_is_reported_and_the_others_are_kept(run, tmp_path):
    with pytest.raises(SystemExit, match="1 of the runs failed"):
        run("text", "--cases topics/asym20 colours/human --methods cross-entropy")
    assert list(pd.read_csv(tmp_path / "results.csv")["case"]) == ["colours/human"]
    assert "needs similar classes" in (tmp_path / "results.md").read_text()


def test_the_papers_recipes_yield_to_the_command_line(data):
    script = importlib.import_module("experiments.images").SCRIPT
    arguments = script.parse(["--data", "", "--out", "", "--recipe", "papers", "--epochs", "7"])
    trial = Study(arguments, [], None).trial(Case(data / "colours", "human"), 0, "mentormix")
    assert (trial.encoder, trial.options["alpha"], trial.recipe.gamma, trial.recipe.epochs) == ("resnet32", 8, 0.9, 7)


def test_watching_the_test_rows_does_not_change_the_training(run, tmp_path):
    options = "--cases colours/human --methods cross-entropy --epochs 6 --augment none"
    watched = run("memorisation", options).iloc[0]
    assert watched["best accuracy"] >= watched["last accuracy"] == watched["accuracy"]
    assert 0 <= watched["fitted at last"] <= 100
    assert (tmp_path / "memorisation.png").exists()
    assert run("images", options)["accuracy"][0] == watched["accuracy"]


def test_a_clean_set_repairs_labels_that_are_all_wrong(run):
    results = run("trusted", "--cases colours/pair100 --methods cross-entropy --clean 60").set_index("setting")
    assert (results["rows"] == 60).all()
    assert results["accuracy"]["noisy only"] < 5
    assert results["accuracy"].drop("noisy only").min() > 15


@pytest.mark.parametrize(
    ("script", "options", "plot", "holds"),
    [
        (
            "trec",
            "--cases topics/uniform20 --epochs 3 --layers --batch-sizes 20",
            "t-sne",
            "`probe on true labels` > 90",
        ),
        ("ablations", "--cases colours/human --rounds 0 --lambdas", "rounds", "mistakes < 5"),
        ("nnaqc", "--cases colours/uniform20 --frozen --sizes 60 --methods", "matrices", "accuracy > 90"),
        ("curriculum", "--cases colours/human --frozen --shares --methods", "models", "`wrong in 3` > `wrong in 1`"),
        (
            "mentormix",
            "--cases colours/open25 colours/open50 --outsiders greys --epochs 1 --pretrained --methods mentormix",
            "accuracy",
            "wrong == 25",
        ),
    ],
)
def test_a_papers_script_writes_its_results_and_plots(script, options, plot, holds, run, tmp_path):
    assert len(run(script, options).query(holds))
    assert f"({plot}.png)" in (tmp_path / "results.md").read_text()
    assert Image.open(tmp_path / f"{plot}.png").width > 300


def test_the_prior_shift_is_scored_against_the_same_model_without_it(tmp_path):
    (tmp_path / "set").mkdir()
    x, y, truth = two_classes(0)
    pd.DataFrame({"label": truth, "noisy_rule": y}).to_csv(tmp_path / "set/train.csv", index=False)
    np.save(tmp_path / "set/train.dinov2-small.npy", x)
    words = ["--data", str(tmp_path), "--out", str(tmp_path), "--cases", "set/rule", "--seeds", "0"]
    importlib.import_module("experiments.prior_shift").SCRIPT.main(words)
    result = pd.read_csv(tmp_path / "results.csv").iloc[0]
    assert result["accuracy"] > result["without"] + 5
