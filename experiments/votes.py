"""The consensus of several annotators, beside the majority, crowd-kit's Dawid-Skene and cleanlab's CROWDLAB."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import gmean, spearmanr
lazy from cleanlab.multiannotator import get_label_quality_multiannotator, get_majority_vote_label
lazy from crowdkit.aggregation import DawidSkene

import graphclean
from experiments.cases import Case
from experiments.cleanlab_review import held_out_probabilities, regression_features
from experiments.runner import Figures, Part, Runner, options

SETS = ["labelme", "rte", "weather", "youtube", "trec-rules", "cifar10"]
RANKED_VOTES = 20
"""An annotator with fewer votes has no true accuracy to speak of."""

Found = tuple[np.ndarray, pd.DataFrame | None]
"""Each row's consensus, and each annotator's estimated `accuracy`."""


def ours(case: Case, votes: pd.DataFrame, rows: int, seed: int) -> Found:
    is_stored = case.stored_embeddings().exists()
    x = case.embeddings(rows=rows) if is_stored else replace(case.inputs(rows=rows), index=pd.RangeIndex(rows))
    report = graphclean.audit(x, votes, random_state=seed)
    return report.table["suggested_label"].to_numpy(), report.annotators


def majority(case: Case, votes: pd.DataFrame, rows: int, seed: int) -> Found:
    """A tie is drawn by lot."""
    counts = pd.crosstab(votes["row"], votes["label"])
    return (counts + np.random.default_rng(seed).random(counts.shape) / 2).idxmax(axis=1).to_numpy(), None


def dawid_skene(case: Case, votes: pd.DataFrame, rows: int, seed: int) -> Found:
    return DawidSkene().fit_predict(votes.set_axis(["task", "worker", "label"], axis=1)).sort_index().to_numpy(), None


def crowdlab(strength: float, words: bool, case: Case, votes: pd.DataFrame, rows: int, seed: int) -> Found:
    """As cleanlab's guide has it: a model that is cross-validated on its majority, and then CROWDLAB."""
    codes, classes = pd.factorize(votes["label"], sort=True)
    wide = votes.assign(label=codes).pivot_table("label", "row", "annotator", "first")
    texts = case.inputs(rows=rows).texts(np.arange(rows)) if words else None
    features = regression_features(case.embeddings(rows=rows), texts, seed)
    np.random.seed(seed)  # cleanlab draws its last ties from the global generator.
    given = get_majority_vote_label(wide, verbose=False)
    probabilities = held_out_probabilities(features, given, len(classes), strength, seed)
    found = get_label_quality_multiannotator(wide, probabilities, return_detailed_quality=False, verbose=False)
    annotators = found["annotator_stats"].rename(columns={"annotator_quality": "accuracy"})
    return classes[found["label_quality"]["consensus_label"]].to_numpy(), annotators


def score(find: Callable[..., Found], case: Case, rows: int | None, seed: int) -> Figures:
    """The percentage of wrong consensus labels, and how well the annotators are ranked and their accuracies held."""
    truth, votes = case.truth()[:rows], pd.read_csv(case.folder / "votes.csv")
    votes = votes.assign(label=case.classes().get_indexer(votes["label"]))[votes["row"] < len(truth)]
    consensus, annotators = find(case, votes[["row", "annotator", "label"]], len(truth), seed)
    figures: Figures = {"wrong": 100 * float((consensus != truth).mean())}
    if annotators is not None:
        right = (votes["label"] == truth[votes["row"]]).groupby(votes["annotator"])
        true = right.mean()[right.size() >= RANKED_VOTES]
        estimated = annotators.loc[true.index]
        figures["rank correlation"] = float(spearmanr(true, estimated["accuracy"]).statistic)
        if "accuracy_low" in estimated:
            figures["held"] = 100 * float(true.between(estimated["accuracy_low"], estimated["accuracy_high"]).mean())
    return figures


def conclude(results: pd.DataFrame) -> list[Part]:
    """The means over the seeds. CROWDLAB gets its best form on each set, for each figure."""
    by_form = results.groupby(["set", "method", "form"], sort=False).mean(numeric_only=True)
    by_method = by_form.groupby(["set", "method"], sort=False)
    wrong = by_method["wrong"].min().unstack(sort=False)
    wrong["times fewer"] = wrong.drop(columns="graphclean").min(axis=1) / wrong["graphclean"]
    ranks = by_method["rank correlation"].max().dropna().unstack(sort=False)
    return [
        "Wrong consensus labels, %.",
        wrong,
        f"In the geometric mean, graphclean leaves {gmean(wrong['times fewer']):.2f} times fewer than the best peer.",
        f"Spearman's correlation of estimated and true accuracy, among annotators with {RANKED_VOTES} votes or more.",
        ranks.assign(**{"intervals that hold, %": by_method["held"].max().dropna().droplevel("method")}),
    ]


def main() -> None:
    arguments = options(__doc__, [f"{name}/own" for name in SETS]).parse_args()
    runner = Runner(arguments)
    for case, seed in product((case for case in runner.cases if (case.folder / "votes.csv").exists()), arguments.seeds):
        methods = {("majority", ""): majority, ("Dawid-Skene", ""): dawid_skene, ("graphclean", ""): ours}
        has_texts = not case.stored_embeddings().exists() and case.inputs().kind == "text"
        for strength, words in product((1, 10), {False, has_texts}):
            methods["CROWDLAB", f"C={strength}{', TF-IDF' * words}"] = partial(crowdlab, strength, words)
        for (method, form), find in methods.items():
            labels = {"case": case.name, "set": case.folder.name, "method": method, "form": form, "seed": seed}
            runner.measure(partial(score, find, case, runner.rows, seed), **labels)
    runner.publish(*conclude(runner.frame()))


if __name__ == "__main__":
    main()
