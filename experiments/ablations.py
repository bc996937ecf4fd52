"""What each part of DualGraph adds: the rounds, the distribution loss, neighbour batches and the layer."""

from collections.abc import Iterator

import pandas as pd
from torch import nn
from torch_geometric.nn import GATConv

from experiments import plots, tables
from experiments.runner import Figures, Job, Part
from experiments.study import Script, Study, variant
from experiments.trials import Fitted, percent

FIGURES = {"accuracy": "Test accuracy", "mistakes": "False flags and missed errors among the training rows"}


def attention(channels: int) -> nn.Module:
    """A custom layer."""
    return GATConv(channels, channels, edge_dim=1)


def mistakes(fitted: Fitted) -> Figures:
    """The share of the training rows that the report misjudges."""
    flagged = (fitted.model.report_.table["status"] == "wrong").to_numpy()
    return {"mistakes": percent((flagged != fitted.train.wrong())[fitted.train.truth != -1])}


def plan(study: Study) -> Iterator[Job]:
    for rounds in study.arguments.rounds:
        variants = {f"K = {rounds}": variant("dualgraph", num_iterations=rounds)}
        yield from study.jobs(variants, labels={"K": rounds}, probe=mistakes)
    variants = {
        f"λ_D = {weight:g}": variant("dualgraph", lambda_distribution=weight) for weight in study.arguments.lambdas
    }
    variants["random batches"] = variant("dualgraph", supports="random")
    variants["GATConv"] = variant("dualgraph", conv=attention)
    yield from study.jobs(variants | study.methods, probe=mistakes)


def report(results: pd.DataFrame) -> Iterator[Part]:
    yield "Each row changes one default. Those are K = 3, λ_D = 0.1 and neighbour batches."
    for figure, title in FIGURES.items():
        yield f"## {title}, %"
        yield tables.across(results, figure)
    yield plots.lines("rounds", results.dropna(subset="K").assign(method="dualgraph"), "K", *FIGURES)


SCRIPT = Script(
    __doc__,
    plan,
    report,
    ["cifar10/human_worst", "trec6/sym60", "cifar100/asym40"],
    {"methods": []},
    {"rounds": [0, 3, 6], "lambdas": [0.0]},
    {
        "--rounds": {"nargs": "+", "type": int, "default": list(range(7)), "help": "the values of K"},
        "--lambdas": {"nargs": "*", "type": float, "default": [0.0, 1.0], "help": "the values of λ_D"},
    },
)

if __name__ == "__main__":
    SCRIPT.main()
