"""Which method trains the best classifier on wrong labels? All get the same encoder, recipe and seed."""

from collections.abc import Iterator

import pandas as pd

import graphclean
from experiments import plots, tables
from experiments.cases import OWN
from experiments.runner import Part
from experiments.study import Script


def report(results: pd.DataFrame) -> Iterator[Part]:
    """Test accuracy by method and case, with the best mean over the noisy cases first."""
    means = results[~results["case"].str.endswith(f"/{OWN}")].groupby("method")["accuracy"].mean()
    table = tables.across(results, "accuracy")
    table.insert(0, "mean", means.round(1))
    yield table.sort_values("mean", ascending=False).astype(str)
    yield plots.bars("accuracy", results, "accuracy")


SCRIPT = Script(
    __doc__,
    lambda study: study.jobs(study.methods),
    report,
    ["*/*[0-9]", "*/human*"],
    {"methods": graphclean.list_methods(), "seeds": [0]},
)

if __name__ == "__main__":
    SCRIPT.main()
