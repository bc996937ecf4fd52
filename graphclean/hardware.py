"""Which device and precision to compute in, and random numbers that stay our own."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch

from graphclean.distributed import from_first
from graphclean.errors import InputError
from graphclean.processes import local_rank


def pick_device(device: str | torch.device | None) -> torch.device:
    """The named device, or else a CUDA GPU when there is one. Under a launcher, each process has its own."""
    if device is None and not torch.cuda.is_available():
        return torch.device("cpu")
    if device is None or str(device) == "cuda":
        device = "cuda" if local_rank() is None else f"cuda:{local_rank()}"
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"The device {str(device)!r} cannot be used here. Leave it out, or name 'cpu'.") from error


def core_device(device: torch.device) -> torch.device:
    """Where all but the embedding runs. The statistics need float64, which Apple's MPS lacks."""
    return torch.device("cpu") if device.type == "mps" else device


def has_onednn(device: torch.device) -> bool:
    """Whether oneDNN can multiply matrices on this device."""
    return device.type == "cpu" and torch.backends.mkldnn.is_available()


@cache
def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has instructions for it. Emulated, it is slower than float32.

    On a processor only oneDNN uses those instructions, and torch's wheels for macOS are built without it.
    """
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = has_onednn(device) and any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16", "bf16")))
    return torch.bfloat16 if native else torch.float32


def batch_factor(device: torch.device) -> int:
    """How much larger than on a processor, whose caches set the limit, a batch for inference should be."""
    return 16 if device.type == "cuda" else 1


def draw_seed(random_state: int | np.random.RandomState | None) -> int:
    """The seed that scikit-learn's `random_state` stands for. `None` leaves the global generators alone too.

    Every process gets the first one's.
    """
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31))
    return from_first(secrets.randbits(31) if random_state is None else int(random_state))


@contextmanager
def own_random(seed: int, device: torch.device) -> Iterator[None]:
    """Seeds torch inside the block and restores the caller's generators after it.

    Layers draw their first weights from the global generator, so a generator of our own would not do.
    """
    on_gpu = device.type == "cuda"
    with torch.random.fork_rng(devices=[device] if on_gpu else []):
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """`own_random`, in which the caller's modes do not apply either."""
    dtype, device = torch.get_default_dtype(), core_device(device)
    with own_random(seed, device), torch.inference_mode(False), torch.autocast(device.type, enabled=False):
        torch.set_default_dtype(torch.float32)
        try:
            yield
        finally:
            torch.set_default_dtype(dtype)


def mixed_precision(device: torch.device, fixed_weights: bool = False) -> torch.autocast:
    """Runs matrix products in `fast_dtype`.

    torch keeps the cast weights until the outermost autocast block ends, so only `fixed_weights` may be cached.
    """
    enabled = fast_dtype(device) == torch.bfloat16
    return torch.autocast(device.type, torch.bfloat16 if enabled else None, enabled, cache_enabled=fixed_weights)
