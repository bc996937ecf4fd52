"""What several processes exchange, over torch.distributed. With one process, nothing is exchanged.

Every process runs the same program on the same rows with the same seed. Only the encoders' work is split, so a method
always sees whole batches, and its state needs no merging.
"""

import atexit
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from graphclean.processes import place

Value = TypeVar("Value")


@cache
def _group() -> Any:
    """A group of our own, since the caller's may lack a backend for the processor."""
    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() and dist.is_nccl_available() else "gloo"
    if not dist.is_initialized():
        dist.init_process_group(backend)
        atexit.register(lambda: dist.destroy_process_group() if dist.is_initialized() else None)
    return dist.new_group(backend=backend)


def from_first(value: Value) -> Value:
    """The first process's `value`."""
    values = [value]
    if place().size > 1:
        dist.broadcast_object_list(values, 0, _group())
    return values[0]


def from_each(value: Value) -> list[Value]:
    """Every process's `value`, in their order."""
    values = [value] * place().size
    if len(values) > 1:
        dist.all_gather_object(values, value, _group())
    return values


def add_up(values: Tensor) -> Tensor:
    """Replaces `values`, which are contiguous, by their sum over the processes."""
    if place().size > 1:
        dist.all_reduce(values, group=_group())
    return values


@torch.no_grad()
def copy_first(module: nn.Module) -> None:
    """Gives every process the first one's parameters and buffers."""
    if place().size > 1:
        for own in chain(module.parameters(), module.buffers()):
            first = own.clone(memory_format=torch.contiguous_format)
            dist.broadcast(first, 0, _group())
            if not torch.equal(own, first):
                own.copy_(first)


def in_shares(encode: Callable[[Any], Tensor], inputs: Any) -> Tensor:
    """`encode(inputs)`, of which each process computes a share. `average_gradients` completes its gradient."""
    rank, size = place()
    own = encode(inputs[rank::size]).float()
    spread = own.new_zeros(len(inputs), own.shape[1])
    spread[rank::size] = own
    return add_up(spread.detach().clone()) + size * (spread - spread.detach())


def average_gradients(parameters: Iterable[Tensor]) -> None:
    """Replaces each gradient by its mean over the processes. A parameter that none of them used keeps none."""
    if (size := place().size) == 1:
        return
    values = list(parameters)
    users = add_up(torch.tensor([value.grad is not None for value in values], dtype=torch.int32))
    values = [value for value, used in zip(values, users.tolist(), strict=True) if used]
    gradients = [torch.zeros_like(value) if value.grad is None else value.grad for value in values]
    mean = add_up(torch.cat([gradient.flatten() for gradient in gradients])).div_(size)
    for value, gradient, part in zip(values, gradients, mean.split([value.numel() for value in values]), strict=True):
        value.grad = gradient.copy_(part.view(value.shape))
