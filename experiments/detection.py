"""Who finds the wrong labels better: graphclean or cleanlab, on the same embeddings?"""

import inspect
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits
lazy from cleanlab.filter import find_label_issues
lazy from cleanlab.rank import get_label_quality_scores

import graphclean
from experiments.cases import OWN
from experiments.large import large_settings
from experiments.runner import Job, Runner, options

Detector = Callable[[Any, np.ndarray, int], tuple[np.ndarray, np.ndarray]]
"""From embeddings, labels and a seed to each row's flag and its score, which is high for a likely error."""


def ours(rounds: int, x: np.ndarray, y: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """graphclean's defaults, with K = `rounds`."""
    return _verdicts(
        graphclean.audit(x, y, method=graphclean.DualGraphMethod(num_iterations=rounds), random_state=seed)
    )


def as_if_large(x: np.ndarray, y: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """graphclean with every setting that a set of a million rows gets."""
    with large_settings():
        return ours(3, x, y, seed)


def fine_tuned(x: Any, y: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """graphclean's defaults on the raw data, with `fine_tune=True`."""
    return _verdicts(graphclean.audit(x, y, fine_tune=True, random_state=seed))


def _verdicts(report: graphclean.Report) -> tuple[np.ndarray, np.ndarray]:
    return (report.table["status"] == "wrong").to_numpy(), report.table["error_probability"].to_numpy()


def cleanlab(strength: float | None, x: np.ndarray, y: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """cleanlab on a five-fold logistic regression with C = `strength`, or else on Datalab's 10-neighbour vote."""
    x, y = normalize(x), np.unique(y, return_inverse=True)[1]
    if strength is None:
        probabilities = KNeighborsClassifier(10).fit(x, y).predict_proba(None)
    else:
        folds = StratifiedKFold(5, shuffle=True, random_state=seed)
        with threadpool_limits(1, "blas"):  # Contending thread pools slow the regression several times over.
            probabilities = cross_val_predict(
                LogisticRegression(alpha=1 / strength, max_iter=1000), x, y, cv=folds, method="predict_proba"
            )
    return find_label_issues(y, probabilities, n_jobs=1), -get_label_quality_scores(y, probabilities)


DETECTORS: dict[str, Detector] = {
    "graphclean": partial(ours, 3),
    "K=0": partial(ours, 0),
    "large": as_if_large,
    "cleanlab vote": partial(cleanlab, None),
    "cleanlab C=1": partial(cleanlab, 1),
    "cleanlab C=10": partial(cleanlab, 10),
}


def score(detector: Detector, x: Any, given: np.ndarray, truth: np.ndarray, seed: int) -> dict[str, float]:
    """Mistakes are false flags plus missed errors. They and the average precision are percentages."""
    start = time.perf_counter()
    flagged, suspicion = detector(x, given, seed)
    seconds, wrong, band = time.perf_counter() - start, given != truth, (suspicion >= 0.7) & (suspicion <= 0.9)
    return {
        "wrong": 100 * wrong.mean(),
        "mistakes": 100 * (flagged != wrong).mean(),
        "AP": 100 * average_precision_score(wrong, suspicion) if wrong.any() else np.nan,
        "seconds": seconds,
        "in_band": int(band.sum()),
        "wrong_in_band": int((band & wrong).sum()),
    }


def conclude(results: pd.DataFrame) -> list[pd.DataFrame | str]:
    """The tables and the overall figures. cleanlab gets its best form on each case and figure."""
    means = results.groupby(["case", "detector"], sort=False)[["wrong", "mistakes", "AP"]].mean().unstack()
    peers = [name for name in DETECTORS if name.startswith("cleanlab")]
    mistakes, precision = means["mistakes"], means["AP"]
    table = pd.DataFrame(
        {
            "Wrong, %": means["wrong"]["graphclean"],
            "Mistakes: cleanlab": mistakes[peers].min(axis=1),
            "graphclean": mistakes["graphclean"],
            "K = 0": mistakes["K=0"],
            "As if large": mistakes["large"],
            "AP: cleanlab": precision[peers].max(axis=1),
            "AP: graphclean": precision["graphclean"],
        }
    )
    own = table.index.str.endswith(f"/{OWN}")
    parts: list[pd.DataFrame | str] = []
    if len(noisy := table[~own]):
        ratio, plain = (gmean(noisy["Mistakes: cleanlab"] / noisy[name]) for name in ("graphclean", "K = 0"))
        large = noisy["As if large"] / noisy["graphclean"]
        behind = list(noisy.index[noisy["AP: graphclean"] < noisy["AP: cleanlab"]])
        synthetic = results[(results["detector"] == "graphclean") & ~results["case"].str.contains(f"/(?:human|{OWN})")]
        parts += [
            noisy,
            f"cleanlab makes {ratio:.2f} times our mistakes (geometric mean), and {plain:.2f} times those of K = 0.",
            f"The settings of large sets give {gmean(large):.2f} times the mistakes, and at worst {large.max():.2f}.",
            f"Cases with a lower average precision than cleanlab's: {', '.join(behind) or 'none'}.",
            f"Synthetic noise: {synthetic['wrong_in_band'].sum():,} of the {synthetic['in_band'].sum():,} rows with an "
            "error probability from 0.7 to 0.9 are wrong.",
        ]
    if own.any():
        flags = table[own].iloc[:, 1:3].set_axis(["Flags, %: cleanlab", "graphclean"], axis=1)
        parts.append(pd.concat([flags, flags.mean().to_frame("mean").T]))
    return parts


def main() -> None:
    parser = options(__doc__, ["*"])
    parser.add_argument("--layers", type=int, nargs="+", help="the text encoder's layers; 6 is MiniLM's last")
    parser.add_argument("--fine-tune", action="store_true", help="measure only graphclean, fine-tuning on the raw data")
    arguments = parser.parse_args()
    runner = Runner(arguments)
    for case in (case for case in runner.cases if case.has_truth):
        x = (
            case.inputs(rows=runner.rows)
            if arguments.fine_tune
            else case.embeddings(layers=arguments.layers, rows=runner.rows)
        )
        given, truth = case.given()[: runner.rows], case.truth()[: runner.rows]
        for seed in arguments.seeds:
            for name, detector in ({"fine-tuned": fine_tuned} if arguments.fine_tune else DETECTORS).items():
                work = partial(score, detector, x, given, truth, seed)
                settings = {"case": case.name, "detector": name, "seed": seed, "layers": arguments.layers}
                # cleanlab's slow runs outlast changes to graphclean.
                code = inspect.getsource(cleanlab) + version("cleanlab") if name.startswith("cleanlab") else None
                runner.measure_all([Job(work, settings, settings, code)])
    results = runner.frame()
    runner.publish(
        *([results.groupby("case")[["mistakes", "AP", "seconds"]].mean()] if arguments.fine_tune else conclude(results))
    )


if __name__ == "__main__":
    main()
