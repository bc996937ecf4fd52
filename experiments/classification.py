"""Which method trains the best classifier on wrong labels? All get the same encoder, recipe and seed."""

import time
from functools import partial
from typing import Any

import pandas as pd

import graphclean
from experiments.cases import OWN
from experiments.runner import Runner, options


def score(model: graphclean.RobustClassifier, train: tuple[Any, Any], test: tuple[Any, Any]) -> dict[str, float]:
    """The last epoch's test accuracy, as a percentage, and the seconds that the fit took."""
    start = time.perf_counter()
    model.fit(*train)
    return {"seconds": time.perf_counter() - start, "accuracy": 100 * model.score(*test)}


def conclude(results: pd.DataFrame) -> pd.DataFrame:
    """Mean accuracy by method and case, best method first."""
    table = results.pivot_table("accuracy", "method", "case", sort=False)
    table.insert(0, "mean", table.loc[:, ~table.columns.str.endswith(f"/{OWN}")].mean(axis=1))
    return table.sort_values("mean", ascending=False)


def main() -> None:
    parser = options(__doc__, ["*/*[0-9]", "*/human*"])
    parser.add_argument("--methods", nargs="+", default=graphclean.list_methods())
    parser.add_argument("--encoder", help="train this encoder on the raw data; by default, heads on frozen embeddings")
    parser.add_argument("--rows", type=int, help="use only the first training rows")
    parser.add_argument("--epochs", type=int)
    arguments = parser.parse_args()
    runner, encoder = Runner(arguments), arguments.encoder
    recipe = graphclean.Recipe(epochs=arguments.epochs, augment="crop-flip")
    for case in runner.cases:
        read = case.inputs if encoder else case.embeddings
        train, test = (read("train", rows=runner.rows), case.given()[: runner.rows]), (read("test"), case.truth("test"))
        for seed in arguments.seeds:
            for method in arguments.methods:
                model = graphclean.RobustClassifier(method, encoder, bool(encoder), seed, recipe=recipe)
                work = partial(score, model, train, test)
                runner.measure(work, case=case.name, method=method, seed=seed, encoder=encoder, epochs=arguments.epochs)
    runner.publish(conclude(runner.frame()))


if __name__ == "__main__":
    main()
