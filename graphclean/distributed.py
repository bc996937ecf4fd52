"""What several processes exchange, through Accelerate. With one process, nothing is exchanged.

Every process runs the same program on the same rows with the same seed. Only the encoders' work is split, so a method
always sees whole batches, and its state needs no merging.
"""

import atexit
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
lazy from accelerate import PartialState, utils

from graphclean.errors import InputError
from graphclean.processes import place

MESSAGE = 2**24
"""Values that are summed at once, since Accelerate copies them."""


@cache
def _accelerate() -> tuple[Any, torch.device]:
    """Accelerate's operations, and the device that they work on. The first call joins the other processes.

    An `Accelerator` would share its precision and gradient accumulation with the caller's own, so none is made.
    """
    ours = not torch.distributed.is_initialized()
    state = PartialState(cpu=not torch.cuda.is_available())
    if state.num_processes != place().size:
        raise InputError("Accelerate was set up for one process before this call. Make it as Accelerator(cpu=True).")
    if ours:
        atexit.register(state.destroy_process_group)
    return utils, state.device


def from_first[Value](value: Value) -> Value:
    """The first process's `value`."""
    return value if place().size == 1 else _accelerate()[0].broadcast_object_list([value])[0]


def from_each[Value](value: Value) -> list[Value]:
    """Every process's `value`, in their order."""
    return [value] if place().size == 1 else _accelerate()[0].gather_object([value])


def add_up(values: Tensor) -> Tensor:
    """Replaces `values`, which are contiguous, by their sum over the processes."""
    if place().size > 1:
        operations, device = _accelerate()
        for part in values.view(-1).split(MESSAGE):
            part.copy_(operations.reduce(part.to(device), "sum"))
    return values


@torch.no_grad()
def copy_first(module: nn.Module) -> None:
    """Gives every process the first one's parameters and buffers."""
    if place().size > 1:
        operations, device = _accelerate()
        for own in chain(module.parameters(), module.buffers()):
            first = operations.broadcast(own.to(device, copy=True, memory_format=torch.contiguous_format))
            if not torch.equal(own, first := first.to(own.device)):
                own.copy_(first)


def in_shares(encode: Callable[[Any], Tensor], inputs: Any) -> Tensor:
    """`encode(inputs)`, of which each process computes a share. `average_gradients` completes its gradient."""
    rank, size = place()
    own = encode(inputs[rank::size]).float()
    spread = own.new_zeros(len(inputs), own.shape[1])
    spread[rank::size] = own
    return add_up(spread.detach().clone()) + size * (spread - spread.detach())


def average_gradients(parameters: Iterable[Tensor]) -> None:
    """Replaces each gradient by its mean over the processes. A parameter that none of them used keeps none.

    `DistributedDataParallel` expects every backward pass to follow the wrapped `forward`. MentorNet also trains its
    mentor between epochs, and DualGraph's graph layers get gradients only in some steps.
    """
    if (size := place().size) == 1:
        return
    values = list(parameters)
    users = add_up(torch.tensor([value.grad is not None for value in values], dtype=torch.int32))
    values = [value for value, used in zip(values, users.tolist(), strict=True) if used]
    gradients = [torch.zeros_like(value) if value.grad is None else value.grad for value in values]
    mean = add_up(torch.cat([gradient.flatten() for gradient in gradients])).div_(size)
    for value, gradient, part in zip(values, gradients, mean.split([value.numel() for value in values]), strict=True):
        value.grad = gradient.copy_(part.view(value.shape))
