"""MentorMix's study: open-set against synthetic noise, fine-tuning against scratch, and weak against strong models.

`open` noise replaces images by those of another set and keeps their labels, as a web search does.
"""

from collections.abc import Iterator
from typing import Any

import pandas as pd

import graphclean
from experiments import plots, tables
from experiments.runner import Job, Part
from experiments.study import Script, Study

PRETRAINED = ["timm/resnet18.a1_in1k", "microsoft/resnet-50", "facebook/dinov2-small"]
CASES = [f"cifar10/{kind}{level}" for level in (40, 0, 20, 60, 80) for kind in ("sym", "open")]


def plan(study: Study) -> Iterator[Job]:
    chosen = study.arguments
    shared: dict[str, Any] = {"curves": True, "outsiders": chosen.outsiders}
    yield from study.jobs(study.methods, labels={"network": "scratch"}, **shared)
    # A recipe for training from scratch would wreck pretrained weights.
    tuning: dict[str, Any] = {"recipe": graphclean.Recipe(chosen.tuning_epochs, augment="crop-flip"), "fine_tune": True}
    for encoder in chosen.pretrained:
        yield from study.jobs(study.methods, labels={"network": encoder}, encoder=encoder, **shared | tuning)


def report(results: pd.DataFrame) -> Iterator[Part]:
    results = results.sort_values(["series", "noise, %"], kind="stable")
    results["model"] = results["network"].str.rpartition("/")[2] + ", " + results["method"]
    results["drop"] = results["best accuracy"] - results["last accuracy"]
    yield "## Test accuracy after the last epoch, %"
    yield tables.across(results, "accuracy", "model")
    yield "## Points lost since the best epoch, which is found on the test rows"
    yield tables.across(results, "drop", "model")
    yield from plots.by_noise("accuracy", results, by="model")


SCRIPT = Script(
    __doc__,
    plan,
    report,
    CASES,
    {"usual_encoder": "small-cnn", "methods": ["cross-entropy", "mentormix", "dualgraph"]},
    {
        "rows": 100,
        "test_rows": 50,
        "tuning_epochs": 1,
        "pretrained": PRETRAINED[:1],
        "methods": ["cross-entropy", "mentormix"],
    },
    {
        "--pretrained": {"nargs": "*", "default": PRETRAINED, "help": "the models to fine-tune"},
        "--tuning-epochs": {"type": int, "help": "their epochs"},
        "--outsiders": {"default": "cifar100", "help": "the set that open-set noise takes its images from"},
    },
)

if __name__ == "__main__":
    SCRIPT.main()
