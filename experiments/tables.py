"""Tables of the mean and the spread over seeds."""

from collections.abc import Iterator, Sequence

import pandas as pd

from experiments import plots
from experiments.runner import Part


def cell(values: pd.Series) -> str:
    """The mean, and the standard deviation if there are several seeds."""
    if not values.count():
        return ""
    return f"{values.mean():.1f}" + (f" ± {values.std():.1f}" if values.count() > 1 else "")


def across(results: pd.DataFrame, figure: str, rows: str = "method", columns: str = "case") -> pd.DataFrame:
    """One figure, for each of `rows` and each of `columns`."""
    cells = results.groupby([rows, columns])[figure].agg(cell).unstack()
    return cells.reindex(index=results[rows].unique(), columns=results[columns].unique()).fillna("")


def beside(results: pd.DataFrame, figures: Sequence[str], rows: Sequence[str] = ("case", "method")) -> pd.DataFrame:
    """Several figures, side by side."""
    return results.groupby(list(rows), sort=False)[list(figures)].agg(cell).reset_index().astype(str).set_index(rows[0])


def comparison(name: str, results: pd.DataFrame) -> Iterator[Part]:
    """For each data set, its accuracy by case and method, and the other figures that suit it."""
    for dataset, part in results.groupby("set", sort=False):
        figures = ["accuracy"]
        figures += ["top-5"] * bool(part["classes"].max() >= 50)
        figures += ["macro-F1"] * bool(part["largest class"].max() > max(25, 200 / part["classes"].max()))
        for figure in figures:
            yield f"## {dataset}: {figure}, %"
            yield across(part, figure, "case", "method")
        yield from plots.by_noise(f"{name}-{dataset}", part, "macro-F1" if "macro-F1" in figures else "accuracy")
