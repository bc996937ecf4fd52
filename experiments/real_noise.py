"""How many wrong labels are left after a reviewer's answers, with graphclean's queue, cleanlab's, or a random one?"""

from functools import lru_cache, partial
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from torch_geometric.nn import GATConv, GCNConv

import graphclean
from experiments import cleanlab_review, plots
from experiments.cases import OWN, Case
from experiments.runner import Figures, Job, Part, Runner, digest, options

SETS = ["agnews-crowd", "agnews-rules", "chemprot", "hausa", "labelme", "trec-rules", "yelp", "youtube"]
BUDGETS = (0, 50, 100, 200, 400)
JUDGED, BATCH = 200, 20
VARIANTS: dict[str, dict[str, Any]] = {
    "graphclean": {},
    "random queue": {"random_queue": True},
    "a tenth of the answers wrong": {"slip_rate": 0.1},
}
ABLATIONS: dict[str, dict[str, Any]] = {
    "no instance graph": {"lambda_instance": 0.0},
    "no distribution graph": {"lambda_distribution": 0.0},
    "λ_D = 1": {"lambda_distribution": 1.0},
    **{f"K = {rounds}": {"num_iterations": rounds} for rounds in range(3)},
    "GATConv": {"conv": lambda width: GATConv(width, width, edge_dim=1)},
    "GCNConv": {"conv": lambda width: GCNConv(width, width)},
}


def measure_cleanlab(runner: Runner, case: Case, seeds: list[int]) -> None:
    """Tries every form of cleanlab's review on the first seed, and each ranking's best form on the others."""
    x, inputs = case.embeddings(rows=runner.rows), case.inputs(rows=runner.rows)
    labels = case.given()[: runner.rows], case.truth()[: runner.rows]
    # These slow runs outlast changes to graphclean.
    code = digest([Path(cleanlab_review.__file__)]) + version("cleanlab")

    def measure(active_lab: bool, seed: int, texts: list[str] | None, strength: int) -> Figures:
        form = f"C={strength}" + ", TF-IDF" * bool(texts) + ", ActiveLab" * active_lab
        settings = {"case": case.name, "method": "cleanlab", "form": form, "seed": seed}
        work = partial(cleanlab_review.review, x, texts, *labels, BUDGETS, strength, active_lab, seed)
        runner.measure_all([Job(work, settings, settings, code)])
        return runner.results.pop()

    forms: list[tuple[list[str] | None, int]] = list(
        product([None, list(inputs.items)] if inputs.kind == "text" else [None], (1, 10))
    )
    for method, active_lab in (("cleanlab", False), ("ActiveLab", True)):
        trials = [measure(active_lab, seeds[0], *form) for form in forms]
        choices = product(range(len(forms)), ("flags taken", "flags ignored"))
        best, flags = min(choices, key=lambda choice: trials[choice[0]][choice[1]][BUDGETS.index(JUDGED)])
        for run in [trials[best], *(measure(active_lab, seed, *forms[best]) for seed in seeds[1:])]:
            labels_of_run = {"case": case.name, "method": method, "seed": run["seed"], "budgets": list(BUDGETS)}
            runner.results.append(labels_of_run | {"form": f"{run['form']}, {flags}", "left": run[flags]})


def review(variant: dict[str, Any], case: Case, rows: int | None, seed: int, budgets: tuple[int, ...]) -> Figures:
    """Answers the queue 20 rows at a time. Gives the percentage left at each budget, and the estimates at 200."""
    given, truth, rng = case.given()[:rows], case.truth()[:rows], np.random.default_rng(seed)
    settings, classes = dict(variant), len(case.classes())
    is_random, slips = settings.pop("random_queue", False), rng.random(len(truth)) < settings.pop("slip_rate", 0)
    answers = np.where(slips, (truth + rng.integers(1, classes, len(truth))) % classes, truth)
    session = _session(case, rows, seed, **settings)
    session.verify(dict.fromkeys(range(len(given))))
    shuffled, asked = rng.permutation(len(given)), 0
    figures: Figures = {"left": []}
    for budget in budgets:
        while (size := min(BATCH, budget - asked)) > 0:
            batch = shuffled[asked : asked + size] if is_random else session.queue(size)
            session.verify({int(row): answers[row] for row in batch})
            asked += size
        report = session.report()
        figures["left"].append(100 * float((report.table["suggested_label"] != truth).mean()))
        if budget == JUDGED:
            figures |= _estimates(report, given != truth, figures["left"][-1])
    return figures


@lru_cache(1)
def _session(case: Case, rows: int | None, seed: int, **settings: Any) -> graphclean.Review:
    """Variants that differ only in their answers share one fit."""
    x = case.embeddings(rows=rows) if case.stored_embeddings().exists() else case.inputs(rows=rows)
    return graphclean.Review(x, case.given()[:rows], method=graphclean.DualGraphMethod(**settings), random_state=seed)


def _estimates(report: graphclean.Report, is_wrong: np.ndarray, left: float) -> Figures:
    assert report.noise_interval
    assert report.progress
    (low, high), (fewest, most) = report.noise_interval, report.progress.wrong_left_interval
    in_band = report.table["error_probability"].between(0.7, 0.9).to_numpy()
    return {
        "wrong": 100 * is_wrong.mean(),
        "stated": 100 * report.noise_rate,
        "from": 100 * low,
        "to": 100 * high,
        "stated left": 100 * report.progress.wrong_left / len(is_wrong),
        "rate held": bool(low <= is_wrong.mean() <= high),
        "left held": bool(fewest <= left * len(is_wrong) / 100 <= most),
        "in band": int(in_band.sum()),
        "wrong in band": int((in_band & is_wrong).sum()),
    }


def conclude(results: pd.DataFrame) -> list[Part]:
    """The tables, the overall figures and the curves."""
    curves = results.rename(columns={"budgets": "answers"}).explode(["answers", "left"])
    curves = curves.astype({"answers": int, "left": float})
    means = curves.groupby(["answers", "method", "case"], sort=False)["left"].mean().unstack(sort=False)
    table = means.loc[JUDGED].copy()
    if has_peer := "cleanlab" in table.index:
        peer = table.loc[["cleanlab", "ActiveLab"]].min()
        table["times fewer"] = gmean(peer.clip(lower=1) / table.clip(lower=1), axis=1)
    ours = results[results["method"] == "graphclean"]
    shown = curves[curves["method"].isin(["cleanlab", "ActiveLab", *VARIANTS])]
    return [
        f"Wrong labels left after {JUDGED} answers, %. In the geometric mean, a figure under 1 counts as 1.",
        table,
        "The mean over the sets, by the number of answers.",
        shown.pivot_table("left", "method", "answers", sort=False),
        f"graphclean's estimates after {JUDGED} answers, %.",
        ours.groupby("case", sort=False)[["wrong", "stated", "from", "to", "stated left"]].mean(),
        f"Of {len(ours)} intervals, {ours['rate held'].sum()} hold the noise rate, and {ours['left held'].sum()} "
        f"the number left. {ours['wrong in band'].sum():,.0f} of the {ours['in band'].sum():,.0f} rows with an error "
        "probability from 0.7 to 0.9 are wrong.",
        *([results.dropna(subset="form").groupby(["case", "method"])["form"].first().unstack()] if has_peer else []),
        plots.lines("real-noise", shown, "answers", "left", wrap=4),
        *([_headline(ours.groupby("case", sort=False)["wrong"].mean(), peer, table)] if has_peer else []),
    ]


def _headline(given: pd.Series, peer: pd.Series, left: pd.DataFrame) -> Part:
    after = f"after {JUDGED} answers"
    shares = {"as given": given, f"cleanlab, {after}": peer, f"graphclean, {after}": left.loc["graphclean"]}
    by_set = pd.DataFrame(shares).dropna().rename(index=lambda case: case.partition("/")[0])
    return plots.before_and_after("wrong-labels-left", by_set, "wrong labels, %")


def main() -> None:
    parser = options(__doc__, [f"{name}/*" for name in SETS])
    parser.add_argument("--ablations", action="store_true", help="vary the graphs, K, λ_D and the layer")
    parser.add_argument("--alone", action="store_true", help=f"only graphclean's defaults, up to {JUDGED} answers")
    arguments = parser.parse_args()
    runner = Runner(arguments)
    variants = {"graphclean": VARIANTS["graphclean"]}
    if not arguments.alone:
        variants |= ABLATIONS if arguments.ablations else VARIANTS
    for case in (case for case in runner.cases if case.has_truth and case.noise != OWN):
        for seed, (name, settings) in product(arguments.seeds, variants.items()):
            budgets = (JUDGED,) if arguments.alone or arguments.ablations else BUDGETS
            work = partial(review, settings, case, runner.rows, seed, budgets)
            runner.measure(work, case=case.name, method=name, seed=seed, budgets=list(budgets))
        if not arguments.alone:
            measure_cleanlab(runner, case, arguments.seeds)
    runner.publish(*conclude(runner.frame()))


if __name__ == "__main__":
    main()
