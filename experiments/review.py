"""What do 200 verified rows add, and does the outlier score find rows of no class?"""

from functools import partial

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.preprocessing import normalize
lazy from cleanlab.outlier import OutOfDistribution

import graphclean
from experiments.cases import OWN, Case
from experiments.runner import Runner, options
from graphclean.noise.synthetic import open_set

VERIFIED = 200
STRAY_SHARE = 0.1
# CIFAR-100's superclasses with no animal and no vehicle.
UNRELATED = "flowers|food|fruit|household|outdoor|trees"


def verify(x: np.ndarray, given: np.ndarray, truth: np.ndarray, seed: int) -> dict[str, float]:
    """Answers the first rows of the queue from the truth, audits again, and scores the other rows, in percent."""
    first = graphclean.audit(x, given, random_state=seed)
    checked = first.queue(VERIFIED)
    second = graphclean.audit(x, given, verified=dict(zip(checked, truth[checked], strict=True)), random_state=seed)
    rest = np.setdiff1d(np.arange(len(given)), checked)
    wrong = (given != truth)[rest]
    before, after = (report.table["error_probability"].to_numpy()[rest] for report in (first, second))
    # The mistakes at each cut-off of a ranking: the errors below it, and the right labels above it.
    best = min(wrong.sum() + min(0, (1 - 2 * wrong[np.argsort(-error)]).cumsum().min()) for error in (before, after))
    low, high = second.noise_interval or (np.nan, np.nan)
    shares = {
        "F1 before": f1_score(wrong, before > 0.5),
        "F1 after": f1_score(wrong, after > 0.5),
        "mistakes": ((after > 0.5) != wrong).mean(),
        "at the best cut-off": best / len(rest),
        "noise": (given != truth).mean(),
        "from": low,
        "to": high,
    }
    return {name: 100 * float(share) for name, share in shares.items()}


def find_strays(case: Case, source: Case, rows: int | None, seed: int) -> dict[str, float]:
    """Replaces a tenth of the images by unrelated ones, and gives each outlier score's AUROC, in percent."""
    unrelated = source.embeddings()[source.column("label_coarse").str.contains(UNRELATED).to_numpy()]
    items, stray = open_set(list(case.embeddings(rows=rows)), list(unrelated), STRAY_SHARE, seed)
    x = np.stack(items)
    ours = graphclean.audit(x, case.given()[:rows], random_state=seed).table["outlier_score"]
    theirs = -OutOfDistribution().fit_score(features=normalize(x), verbose=False)
    return {
        "AUROC: graphclean": 100 * roc_auc_score(stray, ours),
        "AUROC: cleanlab": 100 * roc_auc_score(stray, theirs),
    }


def main() -> None:
    arguments = options(__doc__, ["*/human*"]).parse_args()
    runner = Runner(arguments)
    images, strays = (Case(arguments.data / name, OWN) for name in ("cifar10", "cifar100"))
    for seed in arguments.seeds:
        for case in (case for case in runner.cases if case.has_truth):
            labels = case.given()[: runner.rows], case.truth()[: runner.rows]
            runner.measure(partial(verify, case.embeddings(rows=runner.rows), *labels, seed), case=case.name, seed=seed)
        if images.folder.exists() and strays.folder.exists():
            runner.measure(
                partial(find_strays, images, strays, runner.rows, seed), case="cifar10 with strays", seed=seed
            )
    means = runner.frame().drop(columns="seed").groupby("case", sort=False).mean()
    runner.publish(*(part.dropna(axis=1) for _, part in means.groupby(means["mistakes"].isna())))


if __name__ == "__main__":
    main()
