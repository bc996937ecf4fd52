"""Telling tensors and sparse matrices from other input. Until their slow library is imported, there are none."""

import sys
from typing import TypeGuard

lazy from scipy.sparse import issparse
lazy from torch import Tensor


def is_tensor(value: object) -> TypeGuard[Tensor]:
    """Whether `value` is a tensor of torch."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_sparse(value: object) -> bool:
    """Whether `value` is a sparse matrix or array of SciPy."""
    return "scipy.sparse" in sys.modules and issparse(value)
