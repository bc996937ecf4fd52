"""What an encoder is, and how a whole data set passes through one."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from graphclean.distributed import add_up, copy_first, from_each
from graphclean.encoders.cache import open_cache
from graphclean.encoders.inference import bfloat16_copy, onednn_copy, plain_transformer
from graphclean.encoders.preprocessing import Preprocessing
from graphclean.encoders.threads import map_on_cores
from graphclean.errors import InputError, some
from graphclean.hardware import batch_factor, core_device, fast_dtype, has_onednn, mixed_precision
from graphclean.processes import Place, hide_progress, place
from graphclean.training.examples import Examples

SAVE_EVERY = 256
ROWS_A_CORE = 64
"""With fewer, some cores would get no batch of their own, so all work on each."""


class Batch(NamedTuple):
    """Some of a data set's rows, and what the encoder's `forward` takes for them."""

    rows: list[int]
    inputs: Any


@dataclass
class Reading:
    """What reading the examples found: unreadable rows, digests and notices.

    Attributes:
        unreadable: The reason, by row, for each example that has no embedding.
        content: A digest of each example, by row.
        thumbnails: A tiny picture of each image, by row.
        notices: What the user should know.
        counts: Notices that start with a number of rows, without that number.
        place: Says which share of the rows to read.
        known: Whether the embedding of a digest is at hand already.
    """

    unreadable: dict[int, str] = field(default_factory=dict)
    content: dict[int, bytes] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    thumbnails: dict[int, np.ndarray] = field(default_factory=dict)
    place: Place = field(default_factory=Place)
    known: Callable[[int, bytes], bool] | None = None

    def readable(self, rows: int) -> np.ndarray:
        """The positions of the rows that have an embedding."""
        return np.delete(np.arange(rows), list(self.unreadable))

    def thumbnails_of(self, rows: np.ndarray) -> np.ndarray | None:
        """The thumbnails of `rows`, if these are images."""
        return np.stack([self.thumbnails[row] for row in rows.tolist()]) if self.thumbnails else None

    def needs_embedding(self, row: int, content: bytes) -> bool:
        """Records a row's content, and says whether the encoder has to run on it."""
        self.content[row] = hashlib.sha256(content).digest()[:16]
        return not (self.known and self.known(row, self.content[row]))


class Encoder(nn.Module):
    """Turns examples of one modality into embeddings. It holds its preprocessing with its weights.

    Attributes:
        source: The name or folder that it was loaded from. A user's module has none, and is never cached, because
            its code may change while its weights do not.
        scratch: If it started from random weights, the settings that it took from the data.
        preprocessing: How it is fed and read.
    """

    source: str | None = None
    scratch: dict[str, Any] | None = None
    preprocessing = Preprocessing()

    def configure(self, preprocessing: Preprocessing) -> None:
        """Sets the preprocessing, to that of a checkpoint or of a saved model."""
        self.preprocessing = preprocessing

    def embed_whole(self, items: Any, device: torch.device) -> tuple[Tensor, Reading] | None:
        """What `embed` returns, if it takes no pass through `batches` and `forward`."""
        return None

    def table_columns(self) -> int | None:
        """If it encodes a table, how many of its features, from the first, are for trees to split."""
        return None

    def for_training(self) -> Encoder:
        """The encoder that a network fine-tunes in its place."""
        return self

    def is_transformer(self) -> bool:
        """Whether it is built on a Hugging Face model, which is known to work with bfloat16 weights."""
        return False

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

    def fingerprint(self, device: torch.device) -> bytes:
        """Keys the cache. Every call takes it, so a matrix counts by its first row and a checksum of each row."""
        digest = hashlib.sha256(f"{self.source} {self!r} {fast_dtype(device)}".encode())
        if self.preprocessing != Preprocessing():
            digest.update(repr(self.preprocessing).encode())
        for tensor in self.state_dict().values():
            parts = [tensor]
            if tensor.ndim > 1 and tensor.dtype == torch.float32:
                parts = [tensor[:1], tensor.flatten(1).view(torch.int32).sum(1, dtype=torch.int32)]
            for part in parts:
                digest.update(part.cpu().flatten().view(torch.uint8).numpy())
        return digest.digest()[:16]


_prepared = WeakKeyDictionary[Encoder, tuple[bytes, Encoder]]()
"""Each named encoder's quick copy, under its fingerprint, so that predicting one row copies no weights."""


@torch.no_grad()
def embed(encoder: Encoder, items: Any, device: torch.device) -> tuple[Tensor, Reading]:
    """Embeds each distinct example that is not in the cache. An unreadable one keeps its place, as a row of zeros.

    The encoder runs on `device`, and it and the result end on its `core_device`. The result may share its memory with
    `items`, so it must never be written to.
    """
    if (ready := encoder.embed_whole(items, device)) is not None:
        return ready
    rows = items.shape[0] if hasattr(items, "shape") else len(items)
    if len(set(sizes := from_each(rows))) > 1:
        raise InputError(f"The processes were given {some(sizes)} rows. Give every one of them all of the data.")
    encoder.to(device).eval()
    if not encoder.source:
        copy_first(encoder)  # A user's module may have drawn its weights without a seed.
    embeddings, reading = _join(*_embed(encoder, items, rows, device))
    encoder.to(core_device(device))
    if not embeddings.numel():
        raise InputError(
            f"None of the {rows:,} rows can be read. The first: {next(iter(reading.unreadable.values()))}."
        )
    first = dict[bytes, int]()
    copies = {row: first[digest] for row, digest in reading.content.items() if first.setdefault(digest, row) != row}
    embeddings[list(copies)] = embeddings[list(copies.values())]
    reading.notices[:0] = [f"{count:,} {what}" for what, count in reading.counts.items() if count]
    return embeddings.to(core_device(device)), reading


def _embed(encoder: Encoder, items: Any, rows: int, device: torch.device) -> tuple[Tensor, Reading]:
    """Fills in the first row of each content, within this process's share."""
    reading, first, embeddings = Reading(place=place()), dict[bytes, int](), torch.empty(rows, 0)
    fingerprint = encoder.fingerprint(device) if encoder.source and not encoder.scratch else None
    waiting, outputs = list[int](), list[Tensor]()

    def store(where: list[int], vectors: Tensor) -> None:
        nonlocal embeddings
        if not embeddings.numel():
            embeddings = torch.zeros(rows, vectors.shape[1])
        embeddings[where] = vectors

    def known(row: int, digest: bytes) -> bool:
        if first.setdefault(digest, row) == row:
            if not (vector := cache and cache.get(digest)):
                return False
            store([row], torch.frombuffer(bytearray(vector), dtype=torch.float32)[None])
        progress.update()
        return True

    def collect() -> None:
        """Only here does the host wait for a GPU's results."""
        vectors = torch.cat(outputs).to("cpu", torch.float32)
        if bad := [waiting[row] for row in (~vectors.isfinite().all(1)).nonzero()[:, 0]]:
            raise InputError(f"The encoder gave NaN or infinity for the rows {some(bad)}. Try another encoder.")
        store(waiting, vectors)
        if cache:
            cache.put(
                (reading.content[row], vector.tobytes()) for row, vector in zip(waiting, vectors.numpy(), strict=True)
            )
        waiting.clear()
        outputs.clear()

    reading.known = known
    with (
        tqdm(
            total=len(place().share(rows)), desc="Embedding", unit=" rows", delay=2, disable=hide_progress()
        ) as progress,
        open_cache(fingerprint, reading.notices) as cache,
        mixed_precision(device, fixed_weights=True),
    ):
        for done, output in _outputs(encoder, encoder.batches(items, reading), rows, fingerprint, device):
            outputs.append(output)
            waiting += done
            progress.update(len(done))
            if len(waiting) >= SAVE_EVERY * batch_factor(device):
                collect()
        if waiting:
            collect()
    return embeddings, replace(reading, known=None)


def _outputs(
    encoder: Encoder, batches: Iterator[Batch], rows: int, fingerprint: bytes | None, device: torch.device
) -> Iterator[tuple[list[int], Tensor]]:
    """Each batch's rows and their embeddings. If there is no batch, the encoder is not even prepared."""
    if (first := next(batches := iter(batches), None)) is None:
        return
    ready = _prepare(encoder, fingerprint, device)

    def work(batch: Batch) -> tuple[list[int], Tensor]:
        inputs = batch.inputs
        if isinstance(inputs, Tensor):  # A copy to MPS that does not block may read a batch after it was freed.
            inputs = inputs.to(device, non_blocking=device.type == "cuda")
        with torch.no_grad(), mixed_precision(device, fixed_weights=True):  # Each thread has modes of its own.
            return batch.rows, ready(inputs)

    by_core = device.type == "cpu" and rows >= ROWS_A_CORE * torch.get_num_threads() and plain_transformer(ready)
    yield from (map_on_cores if by_core else map)(work, chain([first], batches))


def _join(embeddings: Tensor, reading: Reading) -> tuple[Tensor, Reading]:
    """Every process's share, as if one had read them all."""
    if reading.place.size == 1:
        return embeddings, reading
    widths, readings = zip(*from_each((embeddings.shape[1], reading)), strict=True)
    joined, own = torch.zeros(len(embeddings), max(widths)), slice(reading.place.rank, None, reading.place.size)
    joined[own, : embeddings.shape[1]] = embeddings[own]
    return add_up(joined), Reading(
        dict(sorted(pair for part in readings for pair in part.unreadable.items())),
        dict(sorted(pair for part in readings for pair in part.content.items())),
        list(dict.fromkeys(notice for part in readings for notice in part.notices)),
        sum((part.counts for part in readings), Counter()),
        dict(pair for part in readings for pair in part.thumbnails.items()),
    )


def _prepare(encoder: Encoder, fingerprint: bytes | None, device: torch.device) -> Encoder:
    is_lowered = fast_dtype(device) == torch.bfloat16
    if not (encoder.is_transformer() and (is_lowered or has_onednn(device))):
        return encoder
    make = bfloat16_copy if is_lowered else onednn_copy
    if fingerprint is None:
        return make(encoder)
    if encoder not in _prepared or _prepared[encoder][0] != fingerprint + str(device).encode():
        _prepared[encoder] = fingerprint + str(device).encode(), make(encoder)
    return _prepared[encoder][1]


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
