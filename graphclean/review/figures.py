"""What the page says of the data as a whole."""

from typing import Any

import numpy as np
import pandas as pd
lazy from sklearn.manifold import TSNE

from graphclean.report.report import RECENT_ANSWERS, STATUSES, Progress, Report
from graphclean.review.catalogue import Catalogue

PAIRS = ANNOTATORS = 200
MATRIX_CLASSES = 12
PAYING_GAIN = 5
"""Answers pay while one in ten of the recent ones saves a wrong label."""


def summary(report: Report) -> dict[str, Any]:
    """The noise rate, the counts and the progress."""
    counts, progress = report.table["status"].value_counts(), report.progress
    return {
        "rate": None if np.isnan(report.noise_rate) else report.noise_rate,
        "isFloor": report.noise_interval is None,
        "statement": report.noise_statement(),
        "counts": {status: int(counts.get(status, 0)) for status in STATUSES},
        "duplicateGroups": int(report.table["duplicate_group"].nunique()),
        "notices": report.notices,
        "progress": progress and {"left": progress.wrong_left, "interval": progress.wrong_left_interval},
        "advice": advice(progress),
    }


def advice(progress: Progress | None) -> str:
    """Whether more answers still pay."""
    if progress is None or progress.answers < RECENT_ANSWERS:
        return f"It takes {RECENT_ANSWERS} answers to tell whether more will pay."
    gain = round(progress.recent_gain)
    if gain >= PAYING_GAIN:
        return f"More answers still pay: the last {RECENT_ANSWERS} saved about {gain:,} wrong labels."
    return f"More answers pay little: the last {RECENT_ANSWERS} saved fewer than {PAYING_GAIN} wrong labels."


def overview(catalogue: Catalogue) -> dict[str, Any]:
    """The most confused pairs, those classes' noise matrix, each class's health, and the annotators."""
    facets = catalogue.facets[catalogue.given >= 0]
    rows = facets.assign(size=1, wrong=facets["status"] == "wrong", review=facets["status"] == "review")
    confused = rows[(rows["wrong"] | rows["review"]) & (rows["proposed"] != rows["given"])]
    pairs = confused.groupby(["given", "proposed"], as_index=False)[["wrong", "review"]].sum()
    pairs = pairs.sort_values(["wrong", "review"], ascending=False)

    codes = pd.RangeIndex(len(catalogue.classes))
    health = rows.groupby("given")[["size", "wrong", "review"]].sum().reindex(codes, fill_value=0)
    rivals = pairs[pairs["wrong"] > 0].groupby("given")["proposed"].first()
    health["rival"] = rivals.reindex(codes, fill_value=-1)
    worst_first = np.argsort(-(health["wrong"] / health["size"].clip(lower=1)).to_numpy(), kind="stable")

    by_confusion = pd.unique(np.append(pairs[["given", "proposed"]].to_numpy(), codes))
    drawn = np.sort(by_confusion[:MATRIX_CLASSES])
    shares = catalogue.report.noise_matrix.iloc[drawn, drawn].to_numpy(float)
    return {
        "pairs": pairs.head(PAIRS).to_numpy().tolist(),
        "matrix": {"codes": drawn.tolist(), "shares": shares.round(4).tolist()},
        "health": health.iloc[worst_first].reset_index().to_numpy().tolist(),
        "annotators": _annotators(catalogue.report),
    }


def _annotators(report: Report) -> dict[str, Any] | None:
    if report.annotators is None:
        return None
    voting = report.annotators.dropna()
    shown = voting.head(ANNOTATORS).round(4).rename(index=str).reset_index()
    return {"count": len(voting), "rows": shown.to_numpy(object).tolist()}


def map_places(report: Report) -> list[list[float]]:
    """A t-SNE of the map's rows, within the unit square. A handful of rows keep their first two components."""
    points = report.previews.map_points
    flat = np.pad(points, ((0, 0), (0, 2)))[:, :2]
    if len(points) > 50 and points.shape[1] > 2 and points.std() > 0:
        flat = TSNE(perplexity=15, max_iter=350, angle=0.8, random_state=0).fit_transform(points)
    return ((flat - flat.min(0)) / (np.ptp(flat, axis=0) + 1e-9)).astype(float).round(3).tolist()


def map_points(catalogue: Catalogue, places: list[list[float]]) -> list[list[float]]:
    """For each of the map's rows: its place, its likeliest class, and whether its label is wrong."""
    rows = catalogue.report.previews.map_rows
    is_wrong = (catalogue.facets["status"] == "wrong").to_numpy()
    return [
        [*place, int(catalogue.suggested[row]), int(is_wrong[row])] for place, row in zip(places, rows, strict=True)
    ]
