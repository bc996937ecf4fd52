"""Values by row and class, for every class or, among many, for each row's likeliest few."""

import warnings
from dataclasses import dataclass, replace
from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from graphclean.chunks import ELEMENTS, chunks
from graphclean.hardware import fast_dtype
from graphclean.kernels import largest, linear, take

NEGLIGIBLE = 1e-4
DENSE_SHARE = 12
"""A dense product in bfloat16 is as quick as a sparse one with so many times fewer columns."""


@dataclass(frozen=True)
class Candidates:
    """The classes that the columns of `[rows, columns]` logits or probabilities stand for.

    Code that goes through these methods is the same for 2 classes and for 10,000.

    Attributes:
        classes: The number of classes.
        index: `[rows, columns]`, each row's own classes. `None` when every row has all of them, in order.
        predicted: How many of the columns, from the first, were chosen without a look at the row's label.
    """

    classes: int
    index: Tensor | None = None
    predicted: int | None = None

    @property
    def columns(self) -> int:
        return self.classes if self.index is None else self.index.shape[1]

    def __getitem__(self, rows: Tensor | slice) -> Candidates:
        return self if self.index is None else replace(self, index=take(self.index, rows))

    def cpu(self) -> Candidates:
        """These candidates in the host's memory."""
        return self if self.index is None else replace(self, index=self.index.cpu())

    def select(self, values: Tensor) -> Tensor:
        """The candidates' entries of `[rows, classes]` or `[classes]` values."""
        if self.index is None:
            return values
        return values.expand(len(self.index), -1).gather(1, self.index)

    def dense(self, values: Tensor) -> Tensor:
        """`[rows, classes]`: the reverse of `select`, with zeros for the classes that are no candidates."""
        return (
            values
            if self.index is None
            else values.new_zeros(len(values), self.classes).scatter_(1, self.index, values)
        )

    def label_free(self, values: Tensor) -> Tensor:
        """The columns that the prediction chose. Any that a row's label chose would give that label away."""
        return values[:, : self.predicted]

    def without_labels(self, logits: Tensor) -> Tensor:
        """`logits` under which only the `label_free` columns are possible."""
        kept = self.label_free(logits)
        return F.pad(kept, (0, logits.shape[1] - kept.shape[1]), value=-1e4)

    def lookup(self, table: Tensor, y: Tensor) -> Tensor:
        """Row `y` of a `[any, classes]` table, for each row and in its columns."""
        return take(table, y) if self.index is None else table[y[:, None], self.index]

    def marks(self, y: Tensor) -> Tensor:
        """`[rows, columns]`: true in the column of each row's class `y`."""
        return (torch.arange(self.classes, device=y.device) if self.index is None else self.index) == y[:, None]

    def argmax(self, values: Tensor) -> Tensor:
        """The class with the largest value in each row."""
        column = values.argmax(1)
        return column if self.index is None else self.index.gather(1, column[:, None])[:, 0]

    def value(self, values: Tensor, y: Tensor) -> Tensor:
        """Each row's value for the class `y`, or its least if that is no candidate."""
        return values.where(self.marks(y), values.amin(1, keepdim=True)).amax(1)

    def totals(self, values: Tensor) -> Tensor:
        """`[classes]`: the values of each class, summed over the rows."""
        if self.index is None:
            return values.sum(0)
        return values.new_zeros(self.classes).index_add_(0, self.index.flatten(), values.flatten())

    def confusion(self, posterior: Tensor, y: Tensor) -> Tensor:
        """The expected number of rows of each true class (down) with each given label (across)."""
        return self.add_by(posterior.new_zeros(self.classes, self.classes), y, posterior).T

    def add_by(self, table: Tensor, key: Tensor, values: Tensor) -> Tensor:
        """Adds each row's `values` to its row `key` of an `[any, classes]` table, and returns the table."""
        if self.index is None:
            return table.index_add_(0, key, values)
        table.view(-1).index_add_(0, (key[:, None] * self.classes + self.index).flatten(), values.flatten())
        return table

    def product_dtype(self, device: torch.device) -> torch.dtype:
        """The quickest for the `x` of `linear` and `weighted_sums`. In bfloat16 they go through every class."""
        return fast_dtype(device) if self.classes <= DENSE_SHARE * self.columns else torch.float32

    def linear(self, x: Tensor, weight: Tensor) -> Tensor:
        """The candidates' entries of `x @ weight.T`, where `weight` is `[classes, width]`."""
        if self.index is None or x.dtype == torch.bfloat16:
            return self.select(linear(x, weight.to(x))).to(weight)
        starts = torch.arange(len(x) + 1, device=x.device) * self.index.shape[1]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
            cells = starts, self.index.flatten(), x.new_zeros(self.index.numel())
            pattern = torch.sparse_csr_tensor(*cells, (len(x), self.classes), check_invariants=False)
        return torch.sparse.sampled_addmm(pattern, x, weight.T).values().view_as(self.index)

    def weighted_sums(self, values: Tensor, x: Tensor) -> Tensor:
        """`[classes, width]`: `values.T @ x`, the rows of `x` summed for each class."""
        if self.index is None or x.dtype == torch.bfloat16:
            return linear(self.dense(values.to(x)).T, x.T).to(values)
        parts = chunks(len(x), 4 * self.columns, x.device)
        return reduce(
            Tensor.add_, (_sparse_sums(self.index[rows], values[rows], x[rows], self.classes) for rows in parts)
        )

    def pool(self, values: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
        """`[queries, classes]`: for each query, the sum of the `values` of its `rows` under its `weights`."""
        if self.index is None or len(values) * self.classes <= ELEMENTS:
            return F.embedding_bag(rows, self.dense(values), per_sample_weights=weights, mode="sum")
        weighted = (F.embedding(rows, values) * weights[..., None]).flatten(1)
        classes = F.embedding(rows, self.index).flatten(1)
        return values.new_zeros(len(rows), self.classes).scatter_add_(1, classes, weighted)


def _sparse_sums(index: Tensor, values: Tensor, x: Tensor, classes: int) -> Tensor:
    """Most of a posterior's entries are negligible, and each that is kept costs a pass over a row of `x`."""
    size = values.abs()
    rows, columns = (size > NEGLIGIBLE * size.amax(1, keepdim=True)).nonzero(as_tuple=True)
    ordered, order = index[rows, columns].short().sort(stable=True)
    sizes, weights = ordered.bincount(minlength=classes), values[rows, columns][order]
    return F.embedding_bag(rows[order], x, sizes.cumsum(0) - sizes, per_sample_weights=weights, mode="sum")


def likeliest(logits: Tensor, count: int, labels: Tensor) -> Tensor:
    """Each row's `count` likeliest classes, and then a column for each of its `[rows, any]` `labels`.

    A label that is there already, or is -1, leaves its column to the next likeliest class.
    """
    top = largest(logits, count + labels.shape[1])[1]
    for column, label in enumerate(labels.T[..., None], count):
        known, rest = (top[:, :column] == label).any(1, keepdim=True) | (label < 0), top[:, column:]
        others = rest.gather(1, (rest == label).byte().argsort(stable=True))[:, :-1]
        top[:, column:] = torch.where(known, rest, torch.cat([label, others], 1))
    return top
