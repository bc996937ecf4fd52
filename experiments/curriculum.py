"""CurriculumNet's experiments: models A to D, density against k-means, and how much highly noisy data to use."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from experiments import plots, tables
from experiments.runner import Figures, Job, Part
from experiments.study import Script, Study, variant
from experiments.trials import Fitted, percent

NEVER = 2.0
# As in the paper, the network that finds the subsets is not the one that is tested.
staged = partial(variant, "curriculum", restart=True)
SPLITS = {"D: three subsets": staged(), "D with k-means": staged(clustering="k-means")}
MODELS = {
    "A: the clean subset": staged(stages=(NEVER, NEVER)),
    "B: all rows at once": variant("cross-entropy"),
    "C: two subsets": staged(stages=(0.35, NEVER)),
}
SUBSETS = [f"{figure} {subset}" for figure in ("rows in", "wrong in") for subset in (1, 2, 3)]


def subsets(fitted: Fitted) -> Figures:
    """The share of the rows in each subset, and the share of its labels that are wrong."""
    subset, train = fitted.method.subset.cpu().numpy(), fitted.train
    if len(subset) != len(train.given):  # The recipe held rows back.
        return {}
    sizes = [percent(subset == number) for number in range(3)]
    wrong = [percent(train.wrong()[(subset == number) & (train.truth != -1)]) for number in range(3)]
    return dict(zip(SUBSETS, sizes + wrong, strict=True))


def plan(study: Study) -> Iterator[Job]:
    yield from study.jobs(MODELS)
    yield from study.jobs(SPLITS, probe=subsets)
    for share in study.arguments.shares:
        yield from study.jobs({f"D with {share}% of subset 3": staged(hardest_share=share / 100)})
    yield from study.jobs(study.methods)


def report(results: pd.DataFrame) -> Iterator[Part]:
    yield "## Test accuracy, %"
    yield tables.across(results, "accuracy")
    yield plots.bars("models", results, "accuracy")
    if SUBSETS[0] in results:
        yield "## The subsets, %"
        yield tables.beside(results.dropna(subset=SUBSETS[0]), SUBSETS)


SCRIPT = Script(
    __doc__,
    plan,
    report,
    ["cifar10/human_worst", "cifar10/sym50"],
    {"usual_encoder": "small-cnn", "methods": ["dualgraph"]},
    {"epochs": 4, "shares": [50]},
    {"--shares": {"nargs": "*", "type": int, "default": [25, 50, 75], "help": "percentages of the third subset"}},
)

if __name__ == "__main__":
    SCRIPT.main()
