"""Tables as they come: graphclean against cleanlab on boosted trees, and its classifier against those trees."""

import inspect
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict, train_test_split
lazy from cleanlab.filter import find_label_issues
lazy from cleanlab.rank import get_label_quality_scores

import graphclean
from experiments.cases import OWN, Case
from experiments.detection import ours, score
from experiments.runner import Figures, Job, Part, Runner, options

TREES: dict[str, dict[str, float]] = {
    "default": {},
    "shallow": {"max_depth": 3},
    "early stopping": {"early_stopping": True, "learning_rate": 0.05, "max_iter": 300},
}
"""The peer's forms. On each case and figure it gets the better one."""
HELD_BACK = 0.25


def trees(form: str, seed: int) -> HistGradientBoostingClassifier:
    return HistGradientBoostingClassifier(**TREES[form], random_state=seed)


def for_trees(frame: pd.DataFrame) -> pd.DataFrame:
    """Numbers with their gaps, and categories as such. A column of ids is left out."""
    numbers = frame.apply(pd.to_numeric, errors="coerce")
    is_number = numbers.notna().mean() > 0.9
    categories = frame.loc[:, ~is_number & (frame.nunique() < len(frame))]
    return numbers.loc[:, is_number].join(categories.astype("category"))


def cleanlab(form: str, x: pd.DataFrame, y: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """cleanlab on the probabilities of five folds."""
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    probabilities = cross_val_predict(trees(form, seed), x, y, cv=folds, method="predict_proba")
    return find_label_issues(y, probabilities, n_jobs=1), -get_label_quality_scores(y, probabilities)


def measure(form: str | None, case: Case, rows: int | None, seed: int) -> Figures:
    """Detection on all rows, and the accuracy on rows held back from training, of the trees' `form` or else ours."""
    x, given, truth = case.features()[:rows], case.given(seed)[:rows], case.truth()[:rows]
    detector: Callable = partial(cleanlab, form) if form else partial(ours, 3)
    model = trees(form, seed) if form else graphclean.RobustClassifier(random_state=seed)
    x = for_trees(x) if form else x
    train, test = train_test_split(np.arange(len(x)), test_size=HELD_BACK, random_state=seed)
    accuracy = model.fit(x.iloc[train], given[train]).score(x.iloc[test], truth[test])
    return score(detector, x, given, truth, seed) | {"accuracy": 100 * accuracy}


def conclude(results: pd.DataFrame) -> list[Part]:
    """The means over the seeds, and the ratios of mistakes, in which under 1% counts as 1%."""
    means = results.groupby(["case", "tool"], sort=False)[["mistakes", "AP", "accuracy"]].mean().unstack()
    table = pd.DataFrame()
    for figure, best in {"mistakes": "min", "AP": "max", "accuracy": "max"}.items():
        table[f"{figure}: peer"] = means[figure][list(TREES)].agg(best, axis=1)
        table[f"{figure}: ours"] = means[figure]["graphclean"]
    parts: list[Part] = [table]
    noisy = ~table.index.str.endswith(f"/{OWN}")
    mistakes = means["mistakes"].clip(lower=1).assign(best=table["mistakes: peer"].clip(lower=1))
    for form in (*TREES, "best"):
        ratios = mistakes[form] / mistakes["graphclean"]
        parts.append(
            f"cleanlab on the {form} trees makes {gmean(ratios):.2f} times our mistakes (geometric mean), "
            f"and {gmean(ratios[noisy]):.2f} times on the noisy cases."
        )
    return parts


def main() -> None:
    cases = [f"{name}/{noise}" for noise in ("sym10", OWN) for name in ("adult", "churn", "letter")]
    arguments = options(__doc__, cases).parse_args()
    runner = Runner(arguments)
    # The peer's slow runs outlast changes to graphclean.
    peer = (
        "".join(inspect.getsource(code) for code in (for_trees, cleanlab, measure)) + f"{TREES} {version('cleanlab')}"
    )
    for case, seed, form in product(runner.cases, arguments.seeds, (*TREES, None)):
        settings = {"case": case.name, "tool": form or "graphclean", "seed": seed}
        work = partial(measure, form, case, runner.rows, seed)
        runner.measure_all([Job(work, settings, settings, form and peer)])
    runner.publish(*conclude(runner.frame()))


if __name__ == "__main__":
    main()
