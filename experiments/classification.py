"""Which method trains the best classifier on wrong labels? All get the same encoder, recipe, seed and verified rows.

It also checks that no baseline is a straw man: against a cross-validated logistic regression under symmetric noise,
and against cross-entropy on a set's own labels.
"""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

import graphclean
from experiments import plots, tables
from experiments.cases import OWN
from experiments.runner import Figures, Job, Part
from experiments.study import Script, Study
from experiments.trials import Trial, percent

REFERENCE = "logistic regression"


def logistic_regression(trial: Trial) -> Figures:
    """scikit-learn's, on centred embeddings of unit length, with the penalty that predicts held-out labels best."""
    train, _, test = trial.data()
    search = GridSearchCV(LogisticRegression(max_iter=300), {"alpha": np.logspace(2, -2, 5)}, cv=3)
    model = make_pipeline(StandardScaler(with_std=False), Normalizer(), search).fit(train.x.items, train.given)
    return {"accuracy": percent(model.predict(test.x.items) == test.truth)}


def plan(study: Study) -> Iterator[Job]:
    for count in study.arguments.verified:
        yield from study.jobs(study.methods, labels={"verified": count}, verified=count)
        if count and "cross-entropy" in study.methods:  # Most baselines take a verified row as just one more label.
            refined = {"cross-entropy, refined": study.methods["cross-entropy"]}
            yield from study.jobs(refined, labels={"verified": count}, verified=count, refine=True)
    for seed, case in product(study.arguments.seeds, study.cases):
        trial = study.trial(case, seed, "cross-entropy")
        if case.noise.startswith("sym") and trial.encoder is None and 0 in study.arguments.verified:
            job = trial.job(method=REFERENCE, verified=0)
            yield job._replace(work=partial(logistic_regression, trial), settings=job.settings | {"method": REFERENCE})


def shortfalls(results: pd.DataFrame, reference: str, limit: float) -> Iterator[Part]:
    """The methods that are more than `limit` points under `reference`, on the cases that have both."""
    means = results.pivot_table("accuracy", "case", "method")
    if reference in means and len(means.columns) > 1:
        under = means.rsub(means.pop(reference), axis=0).stack().dropna().sort_values(ascending=False)
        yield f"Of {len(under)} results, {(under > limit).sum()} are more than {limit} points under {reference}."
        yield under.head(max(3, (under > limit).sum())).rename("points under").reset_index("method")


def report(results: pd.DataFrame) -> Iterator[Part]:
    """Test accuracy by method and case, with the best mean over the noisy cases first."""
    own = results["case"].str.endswith(f"/{OWN}")
    for count, part in results.groupby("verified"):
        table = tables.across(part, "accuracy")
        noisy = part[~own[part.index] & (part["method"] != REFERENCE)]
        table.insert(0, "mean", noisy.groupby("method")["accuracy"].mean().round(1))
        yield f"## Accuracy with {count} verified rows, %"
        yield table.sort_values("mean", ascending=False).astype(object).fillna("").astype(str)
    plain = results["verified"] == 0
    yield from shortfalls(results[plain], REFERENCE, 3)
    yield from shortfalls(results[plain & own], "cross-entropy", 2)
    yield plots.bars("accuracy", results[results["verified"] == results["verified"].min()], "accuracy")


SCRIPT = Script(
    __doc__,
    plan,
    report,
    ["*/*[0-9]", "*/human*"],
    {"methods": [*graphclean.list_methods(), "elr+"], "seeds": [0]},
    extras={"--verified": {"nargs": "+", "type": int, "default": [0], "help": "numbers of rows with a true label"}},
)

if __name__ == "__main__":
    SCRIPT.main()
