"""Every other feature, through Python and through the command line."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import graphclean
from experiments.timings import seconds

COMMANDS = {
    "--help": "--help",
    "audit": "audit x.npy --labels y.npy --out audit",
    "clean": "clean x.npy --labels y.npy --out clean.npy --audit audit --unreviewed relabel",
    "train": "train x.npy --labels y.npy --out model",
    "predict": "predict model x.npy --out predicted.csv",
}


def features(x: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """Seconds for each. A command's include starting Python."""
    graphclean.audit(x[:40], np.arange(40) % 2)
    model = graphclean.RobustClassifier()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "x.npy", x)
        np.save(folder / "y.npy", y)
        run = partial(subprocess.run, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        steps: dict[str, Callable[[], object]] = {
            "fit": lambda: model.fit(x, y),
            "report_": lambda: model.report_,
            "predict one row": lambda: model.predict(x[:1]),
            "predict all rows": lambda: model.predict(x),
            "to_html": lambda: model.report_.to_html(folder / "page.html"),
            "save the report": lambda: model.report_.save(folder / "report"),
            "load the report": lambda: graphclean.Report.load(folder / "report"),
            "save the model": lambda: model.save(folder / "saved"),
            "load the model": lambda: graphclean.RobustClassifier.load(folder / "saved"),
        }
        for command, line in COMMANDS.items():
            steps[f"graphclean {command}"] = partial(run, [sys.executable, "-m", "graphclean", *line.split()])
        for method in graphclean.list_methods()[1:]:
            steps[f"fit {method}"] = partial(graphclean.RobustClassifier(method).fit, x, y)
        return {step: seconds(work) for step, work in steps.items()}
