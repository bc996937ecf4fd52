"""Matrices, which are their own embeddings unless they are sparse and wide."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from graphclean.encoders.base import Batch, Encoder, Reading
from graphclean.hardware import core_device

SPARSE_WIDTH = 256
CHUNK = 8192


class MatrixEncoder(Encoder):
    """Passes rows on as they are, or projected on `axes`, of shape `[columns, width]`."""

    axes: Tensor | None

    def __init__(self, axes: Tensor | None = None) -> None:
        super().__init__()
        self.register_buffer("axes", axes)

    @classmethod
    def fit(cls, matrix: Any) -> MatrixEncoder:
        """A wide sparse matrix gets its leading singular vectors, so it is never made dense."""
        if not sparse.issparse(matrix) or matrix.shape[1] <= SPARSE_WIDTH:
            return cls()
        return cls(torch.tensor(randomized_svd(matrix, SPARSE_WIDTH, n_iter=4, random_state=0)[2].T).contiguous())

    def embed_whole(self, items: Any, device: torch.device) -> tuple[Tensor, Reading] | None:
        if self.axes is not None or not isinstance(items, np.ndarray):
            return None
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            return torch.from_numpy(np.ascontiguousarray(items, np.float32)).to(core_device(device)), Reading()

    def batches(self, items: Any, reading: Reading) -> Iterator[Batch]:
        for start in range(0, items.shape[0], CHUNK):
            chunk = items[start : start + CHUNK]
            if self.axes is not None:
                chunk = chunk @ self.axes.cpu().numpy()
            dense = chunk.toarray() if sparse.issparse(chunk) else np.array(chunk)
            yield Batch(list(range(start, start + len(dense))), torch.from_numpy(dense))

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs
