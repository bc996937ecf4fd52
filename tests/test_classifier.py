"""RobustClassifier as an estimator, its loop, and its saved form."""

import gc
import json
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from torch import nn
from torch_geometric.nn import GCNConv

from graphclean import DualGraphMethod, InputError, Recipe, RobustClassifier, list_methods, load_recipe
from graphclean.training.augment import augment_images
from tests.samples import blobs, sentences, shapes, spoil, wrong

RECIPES = sorted((Path(__file__).parents[1] / "baselines").glob("*.toml"))
CANNOT_APPLY = {"check_methods_subset_invariance": "it asks for 1e-7, and float32 products round by the batch's shape"}


@parametrize_with_checks(
    [RobustClassifier(DualGraphMethod(graph_steps=2)), RobustClassifier("cross-entropy")],
    expected_failed_checks=lambda _: CANNOT_APPLY,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture
def noisy():
    x, truth = blobs([80] * 3, distance=4)
    return x, spoil(truth, 0.2), truth


def test_a_pipeline_and_a_grid_search_over_a_methods_options():
    texts, topics = sentences()
    pipeline = make_pipeline(TfidfVectorizer(), RobustClassifier(DualGraphMethod(graph_steps=2)))
    search = GridSearchCV(pipeline, {"robustclassifier__method__num_iterations": [0, 1]}, cv=2).fit(texts, topics)
    assert search.predict(["We ate spicy noodles.", "Tomorrow brings thick fog."]).tolist() == ["food", "weather"]
    assert pipeline[-1].method.num_iterations == 3


@pytest.mark.parametrize("method", ["dualgraph", "co-teaching"])
def test_a_second_fit_equals_a_fresh_one(method, noisy):
    x, y, _ = noisy
    model = RobustClassifier(method).fit(pd.DataFrame(x[:, :5], columns=list("abcde")), y % 2)
    fresh = clone(model).fit(x, y)
    np.testing.assert_array_equal(model.fit(x, y).predict_proba(x), fresh.predict_proba(x))
    pd.testing.assert_frame_equal(model.report_.table, fresh.report_.table)


def test_a_prediction_does_not_depend_on_the_rest_of_the_call(noisy):
    x, y, _ = noisy
    model = RobustClassifier().fit(x[::2], y[::2])
    np.testing.assert_allclose(model.predict_proba(x[1:2]), model.predict_proba(x[1::2])[:1], atol=1e-5)


@pytest.mark.parametrize("method", ["dualgraph", "cross-entropy"])
@pytest.mark.parametrize("training_noise", [0, 0.2])
def test_a_fitted_model_audits_a_later_batch(method, training_noise):
    x, truth = blobs([120] * 3)
    model = RobustClassifier(method).fit(x[::2], spoil(truth[::2], training_noise))
    later = spoil(truth[1::2], 0.15, seed=1)
    mistakes = set(wrong(model.audit(x[1::2], later))) ^ set(np.flatnonzero(later != truth[1::2]))
    assert len(mistakes) <= (0 if method == "dualgraph" else 5)
    with pytest.raises(InputError, match="7 are not among the classes"):
        model.refine(x[:1], [7])


@pytest.mark.parametrize(("method", "tuned"), [("dualgraph", False), ("cross-entropy", False), ("cross-entropy", True)])
def test_a_clean_set_mends_what_the_noisy_one_got_wrong(method, tuned):
    x, truth = blobs([150] * 3, distance=3)
    y = np.where((truth == 0) & (x[:, 0] > np.quantile(x[:150, 0], 0.4)), 1, truth)
    torch.manual_seed(0)
    model = RobustClassifier(method, nn.Linear(48, 32) if tuned else None, tuned).fit(x[::3], y[::3])
    before = model.score(x[2::3], truth[2::3])
    assert model.refine(x[1::3], truth[1::3]).score(x[2::3], truth[2::3]) > before + 0.03


def test_early_stopping_keeps_the_best_epoch_and_reports_the_rows_held_back(noisy):
    x, y, _ = noisy
    seen = []
    model = RobustClassifier("cross-entropy", recipe=Recipe(200, validation=0.25, patience=3))
    model.fit(x, y, watch=lambda net: seen.append(net.head.weight.clone()) or {})
    accuracy = model.history_["validation_accuracy"]
    assert len(accuracy) == accuracy[::-1].idxmax() + 4 < 200
    assert torch.equal(model._predictor.classifier.net.head.weight, seen[-4])
    assert model.report_.table["error_probability"].notna().sum() == 240


def test_what_watches_a_run_cannot_change_it(noisy):
    x, y, truth = noisy

    def fitted(test_labels):
        def watch(net):
            return {"test": float((torch.randint(3, (240,)).numpy() == test_labels).mean())}

        return RobustClassifier("mixup").fit(x, y, watch=None if test_labels is None else watch).predict_proba(x)

    np.testing.assert_array_equal(fitted(truth), fitted(truth[::-1]))
    np.testing.assert_array_equal(fitted(truth), fitted(None))


@pytest.mark.parametrize("method", list_methods())
def test_a_killed_run_resumes_to_the_same_model(method, noisy, tmp_path):
    x, y, _ = noisy
    torch.manual_seed(0)
    model = RobustClassifier(method, nn.Linear(48, 8), True, recipe=Recipe(5, 64))
    expected, epochs = model.fit(x, y).predict_proba(x), []

    def die_in_the_fourth_epoch(net):
        epochs.append(net)
        if len(epochs) == 4:
            raise KeyboardInterrupt
        return {}

    model.set_params(checkpoints=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        model.fit(x, y, watch=die_in_the_fourth_epoch)
    np.testing.assert_array_equal(model.fit(x, y, watch=die_in_the_fourth_epoch).predict_proba(x), expected)
    assert len(epochs) == 6
    assert model.history_["epoch"].tolist() == [1, 2, 3, 4, 5]
    model.fit(x, y[::-1], watch=die_in_the_fourth_epoch)
    assert len(epochs) == 11


def test_saved_models_predict_the_same_in_a_new_process(tmp_path):
    texts, topics = sentences()
    models = {
        "frozen": RobustClassifier(),
        "head": RobustClassifier("nnaqc"),
        "tuned": RobustClassifier(fine_tune=True, recipe=Recipe(1)),
        "scratch": RobustClassifier("mixup", "text-cnn", recipe=Recipe(2)),
    }
    for name, model in models.items():
        model.fit(texts, topics).save(tmp_path / name)
    code = (
        "import json, sys, graphclean\n"
        "models = map(graphclean.RobustClassifier.load, sys.argv[1:])\n"
        "print(json.dumps([model.predict_proba(['Soup in the rain.']).tolist() for model in models]))"
    )
    found = json.loads(subprocess.check_output([sys.executable, "-c", code, *models], cwd=tmp_path))
    np.testing.assert_allclose(
        found, [model.predict_proba(["Soup in the rain."]) for model in models.values()], atol=1e-6
    )
    assert (
        (tmp_path / "frozen/weights.safetensors").stat().st_size
        < 5e6
        < (tmp_path / "tuned/weights.safetensors").stat().st_size
    )


def test_a_sparse_model_and_its_classes_survive_saving(noisy, tmp_path):
    x, y, _ = noisy
    x = sparse.hstack([x, sparse.csr_matrix((240, 400))]).tocsr()
    model = RobustClassifier().fit(x, y == 1)
    model.save(tmp_path)
    model.save(tmp_path)
    loaded = RobustClassifier.load(tmp_path)
    np.testing.assert_array_equal(loaded.predict_proba(x), model.predict_proba(x))
    assert loaded.predict(x).dtype == bool


def test_own_layers_and_encoders_must_be_brought_to_load(tmp_path):
    images, names = shapes(10, 16)
    x, method = np.stack(images), DualGraphMethod(conv=lambda c: GCNConv(c, c))
    model = RobustClassifier(method, nn.Conv2d(3, 8, 3)).fit(x, names)
    model.save(tmp_path)
    with pytest.raises(InputError, match="encoder of your own"):
        RobustClassifier.load(tmp_path)
    with pytest.raises(InputError, match="the same conv="):
        RobustClassifier.load(tmp_path, encoder=nn.Conv2d(3, 8, 3))
    loaded = RobustClassifier.load(tmp_path, encoder=nn.Conv2d(3, 8, 3), conv=method.conv)
    np.testing.assert_array_equal(loaded.predict_proba(x), model.predict_proba(x))


@pytest.mark.parametrize(
    ("damage", "message"),
    [("newer", "newer graphclean"), ("cut", "missing or damaged"), ("other encoder", "not those")],
)
def test_a_model_that_cannot_be_trusted_is_refused(damage, message, tmp_path):
    RobustClassifier("cross-entropy").fit(*sentences()).save(tmp_path)
    details = json.loads((tmp_path / "model.json").read_text())
    details["format"] += damage == "newer"
    details["encoder"]["weights"] += "0" * (damage == "other encoder")
    (tmp_path / "model.json").write_text(json.dumps(details))
    if damage == "cut":
        (tmp_path / "weights.safetensors").write_bytes((tmp_path / "weights.safetensors").read_bytes()[:999])
    with pytest.raises(InputError, match=message):
        RobustClassifier.load(tmp_path)


def test_augmentation_shifts_by_an_eighth_and_mirrors_only_when_asked():
    torch.manual_seed(0)
    images = torch.arange(16, dtype=torch.uint8).expand(200, 3, 16, 16)
    cropped, flipped = augment_images(images, "crop").int(), augment_images(images, "crop-flip").int()
    assert set(cropped[:, 0, 0, 8].tolist()) == {6, 7, 8, 9, 10}
    assert (cropped[..., 9] > cropped[..., 8]).all()
    assert (flipped[..., 9] > flipped[..., 8]).float().mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: path.stem)
def test_a_papers_recipe_trains(path):
    arguments = load_recipe(path)
    x, y = sentences() if arguments["encoder"] == "text-cnn" else shapes(3, 16)
    arguments["recipe"] = Recipe(**vars(arguments["recipe"]) | {"epochs": 3})
    model = RobustClassifier(**arguments).fit(x, y)
    assert np.isfinite(model.history_["loss"]).sum() == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("method = ", "not TOML"),
        ("epochs = 3", "unknown settings 'epochs'"),
        ("[training]\nepochs = 0", "positive"),
        ("[options]\nk = 3", "no option 'k'"),
    ],
)
def test_a_bad_recipe_is_refused(content, message, tmp_path):
    (tmp_path / "a.toml").write_text(content)
    with pytest.raises(InputError, match=message):
        load_recipe(tmp_path / "a.toml")


def test_a_text_that_ends_like_a_file_name_is_still_a_text_to_a_text_model():
    model = RobustClassifier("cross-entropy", random_state=np.random.RandomState(0)).fit(*sentences())
    assert model.predict(["We ate a tomato soup, see dinner.jpg"]).tolist() == ["food"]


@pytest.mark.parametrize("method", ["dualgraph", "co-teaching"])
def test_a_model_that_is_dropped_frees_its_data_without_a_garbage_collection(method, noisy):
    x, y, _ = noisy
    RobustClassifier(method).fit(x, y)  # A first import may keep the frames that it was called from.
    gc.disable()
    try:
        embeddings = weakref.ref(RobustClassifier(method).fit(x, y)._report.embeddings)
        assert embeddings() is None
    finally:
        gc.enable()
