"""What does the prior shift of DualGraph's classifier gain under real noise, and cost on a set's own labels?"""

from collections.abc import Iterator
from unittest.mock import patch

import pandas as pd

from experiments import tables
from experiments.runner import Figures, Job, Part
from experiments.study import Script, Study, variant
from experiments.trials import Fitted, scores
from graphclean.training.inference import Classifier


def unshifted(fitted: Fitted) -> Figures:
    """The same model's accuracy without the shift."""
    with patch.object(Classifier, "prior_shift", return_value=0.0):
        return {"without": scores(fitted.model, fitted.test)["accuracy"]}


def plan(study: Study) -> Iterator[Job]:
    return study.jobs({"dualgraph": variant("dualgraph")}, probe=unshifted)


def report(results: pd.DataFrame) -> Iterator[Part]:
    gains = results.assign(gain=results["accuracy"] - results["without"])
    yield tables.beside(gains, ["without", "accuracy", "gain"], ("case",))


SCRIPT = Script(__doc__, plan, report, ["*"])

if __name__ == "__main__":
    SCRIPT.main()
