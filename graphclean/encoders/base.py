"""What an encoder is, and how a whole data set passes through one."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from graphclean.encoders.cache import open_cache
from graphclean.errors import InputError, some
from graphclean.hardware import fast_dtype, mixed_precision
from graphclean.training.examples import Examples

SAVE_EVERY = 256


class Batch(NamedTuple):
    """Some of a data set's rows, and what the encoder's `forward` takes for them."""

    rows: list[int]
    inputs: Any


@dataclass
class Reading:
    """What came to light while the examples were read.

    Attributes:
        unreadable: The reason, by row, for each example that has no embedding.
        content: A digest of each example, by row.
        notices: What the user should know.
        known: Whether the embedding of a digest is at hand already.
    """

    unreadable: dict[int, str] = field(default_factory=dict)
    content: dict[int, bytes] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    known: Callable[[int, bytes], bool] = lambda row, digest: False

    def readable(self, rows: int) -> np.ndarray:
        """The positions of the rows that have an embedding."""
        return np.setdiff1d(np.arange(rows), list(self.unreadable))

    def needs_embedding(self, row: int, content: bytes) -> bool:
        """Records a row's content, and says whether the encoder has to run on it."""
        self.content[row] = hashlib.sha256(content).digest()[:16]
        return not self.known(row, self.content[row])


class Encoder(nn.Module):
    """Turns examples of one modality into embeddings. Its preprocessing travels with its weights.

    Attributes:
        source: The name or folder that it was loaded from. A user's module has none, and is never cached, because
            its code may change while its weights do not.
        scratch: If it started from random weights, the settings that it took from the data.
    """

    source: str | None = None
    scratch: dict[str, Any] | None = None

    def batches(self, items: Sequence[Any], reading: Reading) -> Iterator[Batch]:
        """Reads the `items` that `reading` needs into batches, in whatever order is fastest."""
        raise NotImplementedError

    def forward(self, inputs: Any) -> Tensor:
        """`[rows, width]`, the embeddings of one batch."""
        raise NotImplementedError

    def examples(self, items: Sequence[Any], device: torch.device) -> Examples:
        """Every one of `items`, ready to be drawn in any order for training."""
        raise NotImplementedError

    def trainable(self) -> bool:
        """Whether a loss can reach any weight through `forward`."""
        return any(value.requires_grad for value in self.parameters())

    def weights_digest(self) -> str:
        """Changes when any weight does."""
        digest = hashlib.sha256()
        for tensor in self.state_dict().values():
            digest.update(tensor.cpu().flatten().view(torch.uint8).numpy())
        return digest.hexdigest()


@torch.no_grad()
def embed(encoder: Encoder, items: Any, device: torch.device) -> tuple[Tensor, Reading]:
    """Embeds each distinct example that is not in the cache. An unreadable one keeps its place, as a row of zeros."""
    rows = items.shape[0] if hasattr(items, "shape") else len(items)
    reading, dtype, first = Reading(), fast_dtype(device), dict[bytes, int]()
    embeddings = torch.empty(rows, 0)
    fingerprint = None
    if encoder.source and not encoder.scratch:
        fingerprint = hashlib.sha256(
            f"{encoder.source} {encoder!r} {dtype} {encoder.weights_digest()}".encode()
        ).digest()[:16]
    encoder.to(device).eval()

    def store(where: list[int], vectors: Tensor) -> None:
        nonlocal embeddings
        if not embeddings.numel():
            embeddings = torch.zeros(rows, vectors.shape[1])
        embeddings[where] = vectors
        progress.update(len(where))

    def known(row: int, digest: bytes) -> bool:
        if first.setdefault(digest, row) != row:
            progress.update()
            return True
        if vector := cache and cache.get(digest):
            store([row], torch.frombuffer(bytearray(vector), dtype=torch.float32)[None])
        return bool(vector)

    def save(unsaved: list[int]) -> None:
        if cache:
            cache.put((reading.content[row], embeddings[row].numpy().tobytes()) for row in unsaved)
        unsaved.clear()

    reading.known, unsaved = known, list[int]()
    with (
        tqdm(total=rows, desc="Embedding", unit=" rows", delay=2, disable=None) as progress,
        open_cache(fingerprint, reading.notices) as cache,
        mixed_precision(device, fixed_weights=True),
    ):
        for batch in encoder.batches(items, reading):
            output = encoder(batch.inputs.to(device) if isinstance(batch.inputs, Tensor) else batch.inputs)
            if bad := [batch.rows[row] for row in (~output.isfinite().all(1)).nonzero()[:, 0]]:
                raise InputError(f"The encoder gave NaN or infinity for the rows {some(bad)}. Try another encoder.")
            store(batch.rows, output.to("cpu", torch.float32))
            unsaved += batch.rows
            if len(unsaved) >= SAVE_EVERY:
                save(unsaved)
        save(unsaved)
    if not embeddings.numel():
        raise InputError(
            f"None of the {rows:,} rows can be read. The first: {next(iter(reading.unreadable.values()))}."
        )
    copies = {row: first[digest] for row, digest in reading.content.items() if first[digest] != row}
    embeddings[list(copies)] = embeddings[list(copies.values())]
    return embeddings.to(device), reading


def pool(output: Any) -> Tensor:
    """One vector a row, from whatever a model returns: vectors, tokens, feature maps, or a Hugging Face output."""
    if isinstance(output, Mapping):
        output = next(
            (output[key] for key in ("pooler_output", "last_hidden_state", "logits") if key in output), output
        )
    elif isinstance(output, tuple):
        output = output[0]
    if isinstance(output, Mapping) or getattr(output, "ndim", 0) not in (2, 3, 4):
        raise InputError("An encoder must return embeddings of the shape [rows, width], tokens or feature maps.")
    output = torch.as_tensor(output)
    return output if output.ndim == 2 else output.mean(1 if output.ndim == 3 else (2, 3))
