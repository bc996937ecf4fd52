"""Training inputs, fetched a batch at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

BUCKET = 20


@dataclass
class Examples:
    """Inputs by row.

    Attributes:
        fetch: From rows, and the name of an augmentation, to a network's input.
        rows: The rows of `fetch` that these examples are.
        lengths: For each row of `fetch`, if inputs differ in length.
    """

    fetch: Callable[[Tensor, str], Any]
    rows: Tensor
    lengths: Tensor | None = None

    @classmethod
    def of(cls, features: Tensor) -> Examples:
        """The rows of a matrix."""
        return cls(lambda rows, _: features.index_select(0, rows), torch.arange(len(features), device=features.device))

    def __len__(self) -> int:
        return len(self.rows)

    def __call__(self, rows: Tensor, augment: str = "none") -> Any:
        return self.fetch(self.rows[rows], augment)

    def subset(self, rows: Tensor) -> Examples:
        """Some of the examples, numbered from 0."""
        return Examples(self.fetch, self.rows[rows], self.lengths)

    def shuffled(self, size: int) -> list[Tensor]:
        """Random batches of nearly equal size that cover every row once. Inputs of a batch are alike in length."""
        order = torch.randperm(len(self)).to(self.rows.device)
        order = torch.cat([self._by_length(bucket) for bucket in order.split(BUCKET * size)])
        batches = order.tensor_split(-(-len(self) // size))
        return [batches[position] for position in torch.randperm(len(batches))]

    def in_order(self, size: int) -> tuple[Tensor, ...]:
        """Batches for inference, shortest inputs first."""
        return self._by_length(torch.arange(len(self), device=self.rows.device)).split(size)

    def _by_length(self, rows: Tensor) -> Tensor:
        return rows if self.lengths is None else rows[self.lengths[self.rows[rows]].argsort(stable=True)]
