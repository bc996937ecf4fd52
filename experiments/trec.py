"""The NNAQC chapter's text experiments with Kim's CNN: the noise layer's variants, batch size, and the features.

The batch sizes and the features are measured on the first case.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.manifold import TSNE
from sklearn.svm import LinearSVC

from experiments import plots, tables
from experiments.runner import Figures, Job, Part
from experiments.study import RECIPES, Script, Study, variant
from experiments.trials import Fitted

PAIR = {"no layer": variant("cross-entropy"), "penalty 0.1": variant("noise-layer", penalty=0.1)}
LAYERS = {
    "penalty 0.01": variant("noise-layer", penalty=0.01),
    "no penalty": variant("noise-layer", penalty=0.0),
    "true start": variant("noise-layer", genie=True, start_at="matrix", penalty=0.1),
    "random start": variant("noise-layer", start_at="random", penalty=0.1),
}
CASES = [f"trec6/{kind}{level}" for level in (40, 0, 10, 20, 30, 50, 60, 70) for kind in ("uniform", "random")]
PROBES = ["accuracy", "probe on given labels", "probe on true labels"]
PLOTTED_ROWS = 1000


def examine(fitted: Fitted) -> Figures:
    """The test accuracy of linear SVMs on the network's features, and the features' t-SNE."""
    net, train, test = fitted.method.net, fitted.train, fitted.test
    x, test_x = (net.outputs(rows.examples(net)).features.cpu().numpy() for rows in (train, test))
    figures: dict[str, Any] = {
        name: 100 * LinearSVC(C=0.1, dual=False).fit(x, y).score(test_x, test.truth)
        for name, y in zip(PROBES[1:], (train.given, train.truth), strict=True)
    }
    shown = slice(PLOTTED_ROWS)
    points = TSNE(perplexity=min(30, len(x) - 1), max_iter=500, random_state=0).fit_transform(x[shown])
    return figures | {"t-SNE": np.column_stack([points, train.truth[shown], train.given[shown]]).round(2).tolist()}


def plan(study: Study) -> Iterator[Job]:
    others, first = {name: LAYERS[name] for name in study.arguments.layers} | study.methods, study.cases[:1]
    yield from study.jobs(PAIR, first, {"part": "features"}, curves=True, probe=examine)
    yield from study.jobs(others, first, {"part": "table"}, curves=True)
    yield from study.jobs(PAIR | others, study.cases[1:], {"part": "table"}, curves=True)
    for size in study.arguments.batch_sizes:
        labels = {"part": "batches", "batch size": size}
        yield from study.jobs(PAIR, first, labels, curves=True, training={"batch_size": size})


def report(results: pd.DataFrame) -> Iterator[Part]:
    table = results[results["part"] != "batches"].sort_values(["series", "noise, %"], kind="stable")
    for figure, title in (("accuracy", "the epoch that is kept"), ("last accuracy", "the last epoch")):
        yield f"## Test accuracy at {title}, %"
        yield tables.across(table, figure, "case", "method")
        yield from plots.by_noise(figure.replace(" ", "-"), table, figure)
    if len(batches := results[results["part"] == "batches"]):
        yield "## Batch size"
        yield tables.beside(
            batches.astype({"batch size": int}), ["accuracy", "last accuracy"], ["method", "batch size"]
        )
        yield plots.lines("batch-size", batches, "batch size", "accuracy", "last accuracy")
    if len(features := results[results["part"] == "features"]):
        yield "## Linear probes of the features"
        yield tables.beside(features, PROBES)
        maps = features.groupby("method", sort=False)["t-SNE"].first().map(np.array)
        colourings = {
            f"{name}: {labels}": (points[:, :2], points[:, column])
            for name, points in maps.items()
            for column, labels in ((2, "true class"), (3, "given label"))
        }
        yield plots.scatters("t-sne", colourings)


SCRIPT = Script(
    __doc__,
    plan,
    report,
    CASES,
    {"recipe": str(RECIPES / "noise-layer.toml"), "methods": []},
    {"batch_sizes": [50]},
    {
        "--layers": {"nargs": "*", "choices": list(LAYERS), "default": list(LAYERS), "help": "further variants"},
        "--batch-sizes": {"nargs": "*", "type": int, "default": [25, 50, 100], "help": "beside the recipe's"},
    },
)

if __name__ == "__main__":
    SCRIPT.main()
