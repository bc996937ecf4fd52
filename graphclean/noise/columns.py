"""Which class each column stands for, when a row keeps only its likeliest few."""

from dataclasses import dataclass

import torch
from torch import Tensor

LIKELIEST = 13
"""A row that keeps only a few classes keeps at least this many by their logits, and the rest may be its labels."""


@dataclass(frozen=True)
class Columns:
    """The classes of the columns of `[rows, columns]` logits or beliefs.

    Attributes:
        classes: The number of classes.
        kept: `[rows, columns]`, each row's own classes. `None` when every row has all of them, in order.
    """

    classes: int
    kept: Tensor | None = None

    def __getitem__(self, rows: Tensor | slice) -> "Columns":
        return self if self.kept is None else Columns(self.classes, self.kept[rows])

    def cpu(self) -> "Columns":
        """These columns in the host's memory."""
        return self if self.kept is None else Columns(self.classes, self.kept.cpu())

    def spread(self, by_class: Tensor) -> Tensor:
        """One value for each class, as it falls on each row's columns."""
        return by_class if self.kept is None else by_class[self.kept]

    def rows_of(self, table: Tensor, y: Tensor) -> Tensor:
        """Row `y` of a `[classes, classes]` table, for each row and in its columns."""
        return table[y] if self.kept is None else table[y[:, None], self.kept]

    def marks(self, y: Tensor) -> Tensor:
        """`[rows, columns]`: true in the column of each row's class `y`."""
        return (torch.arange(self.classes, device=y.device) if self.kept is None else self.kept) == y[:, None]

    def best(self, values: Tensor) -> Tensor:
        """The class with the largest value in each row."""
        column = values.argmax(1)
        return column if self.kept is None else self.kept.gather(1, column[:, None])[:, 0]

    def without_labels(self, logits: Tensor) -> tuple[Tensor, "Columns"]:
        """Only the columns that the `logits` chose, since any that a row's label chose would give that label away."""
        if self.kept is None:
            return logits, self
        logits, columns = logits.topk(LIKELIEST)
        return logits, Columns(self.classes, self.kept.gather(1, columns))

    def value(self, values: Tensor, y: Tensor) -> Tensor:
        """Each row's value for the class `y`, or its least if it did not keep that class."""
        return values.where(self.marks(y), values.amin(1, keepdim=True)).amax(1)

    def confusion(self, belief: Tensor, y: Tensor) -> Tensor:
        """The expected number of rows of each true class (down) with each given label (across)."""
        counts = belief.new_zeros(self.classes, self.classes)
        if self.kept is None:
            return counts.index_add_(0, y, belief).T
        counts.view(-1).index_add_(0, (y[:, None] * self.classes + self.kept).flatten(), belief.flatten())
        return counts.T
