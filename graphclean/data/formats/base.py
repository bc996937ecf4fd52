"""What a file format can do."""

from pathlib import Path
from typing import Any, NamedTuple, Protocol

import pandas as pd


class Edits(NamedTuple):
    """Changes to a table, by the index of the frame that was read.

    Attributes:
        column: The position of the label column.
        labels: The new label of each row that gets one.
        drops: The rows to leave out.
    """

    column: int
    labels: dict[int, Any]
    drops: set[int]


class Format(Protocol):
    """A module that reads one kind of table, and writes it again with edits and no other change."""

    def read(self, path: Path) -> pd.DataFrame: ...

    def rewrite(self, path: Path, target: Path, edits: Edits) -> None: ...


def below_header(grid: pd.DataFrame) -> pd.DataFrame:
    """The rows of a sheet under its header, which is the first row that fills over half of the columns in use."""
    filled = grid.head(50).notna().sum(axis=1).to_numpy()
    header = int((filled > filled.max(initial=0) / 2).argmax()) if len(grid) else 0
    names = ["" if pd.isna(name) else str(name) for name in grid.iloc[header]] if len(grid) else list(grid.columns)
    return grid.iloc[header + 1 :].set_axis(names, axis=1)
