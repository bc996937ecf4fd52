"""Working through many rows without holding all that they give rise to."""

from collections.abc import Callable

import torch
from torch import Tensor

ELEMENTS = 2**22
BLOCK = 16


def chunks(rows: int, width: int, device: torch.device) -> list[slice]:
    """Slices of the rows, each of which makes a tensor of modest size at `width` values a row. A GPU takes more."""
    step = max(64, ELEMENTS * (32 if device.type == "cuda" else 1) // width)
    return [slice(start, start + step) for start in range(0, max(rows, 1), step)]


def in_chunks(work: Callable[[slice], tuple[Tensor, ...]], rows: int, width: int, device: torch.device) -> list[Tensor]:
    """Joins each of the tensors that `work` returns for every one of the `chunks`."""
    joined: list[Tensor] = []
    for chunk in chunks(rows, width, device):
        parts = work(chunk)
        joined = joined or [part.new_empty(rows, *part.shape[1:]) for part in parts]
        for whole, part in zip(joined, parts, strict=True):
            whole[chunk] = part
    return joined


def largest(values: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`topk` along the last axis. In long rows it looks only into the k blocks with the largest maxima."""
    blocks = values.shape[-1] // BLOCK
    if blocks < 4 * k:
        return values.topk(k)
    winners = values[..., : blocks * BLOCK].unflatten(-1, (BLOCK, blocks)).amax(-2).float().topk(k, sorted=False)[1]
    inside = (winners[..., None] + blocks * torch.arange(BLOCK, device=values.device)).flatten(-2)
    tail = torch.arange(blocks * BLOCK, values.shape[-1], device=values.device)
    candidates = torch.cat([inside, tail.expand(*inside.shape[:-1], -1)], -1)
    best, position = values.gather(-1, candidates).float().topk(k)
    return best, candidates.gather(-1, position)
