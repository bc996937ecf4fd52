"""NNAQC's image experiments: its table, the learned noise matrices, and the size of the training set.

The matrices and the sizes are measured on the first case. `spread` noise moves each class to ten others.
"""

from collections.abc import Iterator

import pandas as pd

from experiments import plots, tables
from experiments.runner import Figures, Job, Part
from experiments.study import Script, Study, variant
from experiments.trials import Fitted

ROWS = {
    "base": variant("cross-entropy"),
    "genie-aided": variant("f-correction", genie=True),
    "genie-aided (QC)": variant("f-correction", genie=True, clustering=0.3),
    "trace": variant("trace"),
    "bootstrap": variant("bootstrap"),
    "dropout": variant("dropout-noise"),
    "f-correction": variant("f-correction"),
    "NNAQC": variant("nnaqc"),
    "regularised NNAQC": variant("nnaqc", keep=0.9),
}
CASES = ["cifar10/uniform50", *(f"cifar10/uniform{level}" for level in (0, 5, 10, 30, 70)), "cifar100/spread50"]


def learned_matrix(fitted: Fitted) -> Figures:
    """The method's noise matrix, if it has one, and the true one."""
    matrix = fitted.method.noise_matrix() if len(fitted.model.history_) else None
    if matrix is None or (fitted.train.truth < 0).any():
        return {}
    return {"learned": matrix.tolist(), "true": fitted.train.noise_matrix()}


def plan(study: Study) -> Iterator[Job]:
    first, pair = study.cases[:1], {name: ROWS[name] for name in ("base", "NNAQC")}
    yield from study.jobs(ROWS | study.methods, first, {"part": "first"}, probe=learned_matrix)
    yield from study.jobs(ROWS | study.methods, study.cases[1:], {"part": "others"})
    for rows in study.arguments.sizes:
        yield from study.jobs(pair, first, {"part": "sizes"}, rows=rows)


def report(results: pd.DataFrame) -> Iterator[Part]:
    results = results.assign(error=100 - results["accuracy"])
    table = results[results["part"] != "sizes"].sort_values(["series", "noise, %"], kind="stable")
    yield "## Test error, %\n\nThe genie-aided rows are handed the true noise matrix."
    yield tables.across(table, "error")
    yield from plots.by_noise("error", table, "error")
    if "learned" in results:
        learned = results[~results["method"].str.startswith("genie")].dropna(subset="learned")
        named = learned.groupby("method", sort=False)["learned"].first().to_dict()
        yield plots.matrices("matrices", {"true": results["true"].dropna().iloc[0]} | named)
    if (smaller := results["part"] == "sizes").any():
        sizes = results[(results["part"] != "others") & results["method"].isin(results["method"][smaller])]
        yield "## Test error by the number of training rows, %"
        yield tables.across(sizes.sort_values("rows", kind="stable"), "error", "method", "rows")
        yield plots.lines("sizes", sizes, "rows", "error")


SCRIPT = Script(
    __doc__,
    plan,
    report,
    CASES,
    {"usual_encoder": "small-cnn", "methods": ["dualgraph"]},
    {"sizes": [500]},
    {"--sizes": {"nargs": "*", "type": int, "default": [2500, 5000], "help": "smaller training sets"}},
)

if __name__ == "__main__":
    SCRIPT.main()
