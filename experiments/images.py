"""Accuracy on images under symmetric, asymmetric and human noise. Blood cells are the medical, imbalanced case."""

from functools import partial

from experiments import tables
from experiments.study import Script

NOISES = ("sym20", "sym50", "sym80", "asym10", "asym20", "asym30", "asym40", "human*")
CASES = [f"{dataset}/{noise}" for dataset in ("cifar10", "cifar100") for noise in NOISES]
CASES += ["bloodcells/own", "bloodcells/sym20", "bloodcells/sym40"]

SCRIPT = Script(
    __doc__,
    lambda study: study.jobs(study.methods),
    partial(tables.comparison, "images"),
    CASES,
    {"usual_encoder": "small-cnn"},
)

if __name__ == "__main__":
    SCRIPT.main()
