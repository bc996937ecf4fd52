"""Test accuracy and the share of wrong labels fitted, by epoch. No augmentation, which would slow memorisation."""

from collections.abc import Iterator

import pandas as pd

from experiments import plots, tables
from experiments.runner import Part
from experiments.study import Script


def report(results: pd.DataFrame) -> Iterator[Part]:
    yield "The best epoch is found on the test rows, so no run could have chosen it."
    yield tables.beside(results, ["best epoch", "best accuracy", "last accuracy", "fitted at best", "fitted at last"])
    epochs = results[["case", "method", "curves"]].explode("curves", ignore_index=True)
    curves = epochs.join(pd.DataFrame(list(epochs["curves"])))
    yield plots.lines("memorisation", curves, "epoch", "test accuracy", "wrong labels fitted")


SCRIPT = Script(
    __doc__,
    lambda study: study.jobs(study.methods, curves=True),
    report,
    ["cifar10/sym50", "cifar10/human_worst"],
    {"usual_encoder": "small-cnn", "augment": "none"},
)

if __name__ == "__main__":
    SCRIPT.main()
