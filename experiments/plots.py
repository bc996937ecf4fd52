"""The plots."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure


class Plot(NamedTuple):
    """A figure, and the name of its file."""

    name: str
    figure: Figure


def lines(
    name: str,
    results: pd.DataFrame,
    x: str,
    *ys: str,
    by: str = "method",
    panels: str = "case",
    wrap: int | None = None,
) -> Plot:
    """The mean over seeds within a band of one standard deviation: a column for each panel, and a row for each y.

    After `wrap` panels, further rows begin.
    """
    groups, keys = results.groupby(panels, sort=False), list(results[by].unique())
    across = min(wrap or len(groups), len(groups))
    bands = -(-len(groups) // across)
    figure, grid = _grid(bands * len(ys), across)
    columns = [column for band in np.split(grid, bands) for column in band.T]
    for axes in np.ravel(columns[len(groups) :]):
        axes.remove()
    handles = {}
    for column, (title, panel) in zip(columns, groups, strict=False):
        for axes, y in zip(column, ys, strict=True):
            for key, line in panel.groupby(by, sort=False):
                mean, spread = line.groupby(x)[y].mean(), line.groupby(x)[y].std().fillna(0)
                colour, dashes = f"C{keys.index(key) % 10}", "-" if keys.index(key) < 10 else "--"
                (handles[key],) = axes.plot(mean, dashes, color=colour, marker="o" if len(mean) < 12 else "")
                axes.fill_between(mean.index, mean - spread, mean + spread, color=colour, alpha=0.15, linewidth=0)
            axes.set(title=title, xlabel=x, ylabel=f"{y}, %")
            axes.grid(alpha=0.3)
    figure.legend(handles.values(), handles, loc="outside right upper", frameon=False)
    return Plot(name, figure)


def bars(name: str, results: pd.DataFrame, y: str, by: str = "method") -> Plot:
    """A group of bars for each case, with one standard deviation over the seeds."""
    cells = results.groupby(["case", by], sort=False)[y]
    mean, spread = cells.mean().unstack(sort=False), cells.std().unstack(sort=False).fillna(0)
    figure, grid = _grid(1, 1, width=max(4.0, 0.14 * mean.size))
    mean.plot.bar(ax=grid[0, 0], yerr=spread, ylabel=f"{y}, %", xlabel="", width=0.85, legend=False, colormap="tab20")
    figure.autofmt_xdate()
    figure.legend(loc="outside right upper", frameon=False, fontsize="small")
    return Plot(name, figure)


def before_and_after(name: str, table: pd.DataFrame, unit: str) -> Plot:
    """For each row, a grey bar of its first column, and a bar of each of the two others, all with their values."""
    figure, grid = _grid(1, 1, width=9.0, height=3.8)
    axes = table.plot.bar(
        ax=grid[0, 0], color=["0.8", "C1", "C0"], ylabel=unit, xlabel="", width=0.85, rot=0, legend=False
    )
    for group in axes.containers:
        axes.bar_label(group, fmt="%.0f")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(table.columns), frameon=False)
    return Plot(name, figure)


def matrices(name: str, named: dict[str, Any]) -> Plot:
    """Noise matrices side by side, on one scale that shows small entries."""
    figure, grid = _grid(1, len(named), width=2.2, height=2.8)
    for axes, (title, matrix) in zip(grid[0], named.items(), strict=True):
        image = axes.imshow(np.clip(matrix, 0.003, 1), norm="log", vmin=0.003, vmax=1)
        axes.set(title=title, xlabel="given label", xticks=[], yticks=[])
    grid[0, 0].set_ylabel("true class")
    figure.colorbar(image, ax=grid, shrink=0.7)
    return Plot(name, figure)


def scatters(name: str, named: dict[str, tuple[Any, Any]]) -> Plot:
    """Sets of points in the plane side by side, each with the class numbers that colour it."""
    figure, grid = _grid(1, len(named), width=2.4, height=2.9)
    for axes, (title, (points, classes)) in zip(grid[0], named.items(), strict=True):
        axes.scatter(*np.transpose(points), c=np.mod(classes, 10), s=4, cmap="tab10", vmin=0, vmax=10, linewidths=0)
        axes.set(title=title, xticks=[], yticks=[])
    return Plot(name, figure)


def by_noise(name: str, results: pd.DataFrame, y: str = "accuracy", by: str = "method") -> Iterator[Plot]:
    """`y` against the noise rate for each kind of noise with several rates, and bars for the other cases."""
    swept = results.groupby("series")["noise, %"].transform("nunique") > 1
    if swept.any():
        yield lines(name, results[swept], "noise, %", y, by=by, panels="series")
    if not swept.all():
        yield bars(f"{name}-bars", results[~swept], y, by)


def _grid(rows: int, columns: int, width: float = 3.2, height: float = 3.2) -> tuple[Figure, Any]:
    figure = Figure((width * columns + 2, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)
