"""Telling a tensor from other input."""

import sys
from typing import TYPE_CHECKING, TypeGuard

if TYPE_CHECKING:
    from torch import Tensor


def is_tensor(value: object) -> TypeGuard["Tensor"]:
    """Does not import torch, which takes seconds: until something has, there are no tensors."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))
