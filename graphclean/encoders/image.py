"""Image encoders."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from graphclean.data.images import channels_last, guess_range, open_image
from graphclean.encoders.base import Batch, Encoder, Reading, pool
from graphclean.errors import Unreadable

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BATCH_PIXELS = 8 * 224 * 224


class ImageEncoder(Encoder):
    """Any model that takes normalised RGB images. Each image is resized whole, so nothing is cropped away.

    Args:
        model: Takes `[images, 3, height, width]`.
        size: The height and the width.
        mean: Subtracted from each channel, on a scale of 0 to 1.
        std: Divides each channel.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        model: nn.Module,
        size: tuple[int, int] = (224, 224),
        mean: Sequence[float] = IMAGENET_MEAN,
        std: Sequence[float] = IMAGENET_STD,
    ) -> None:
        super().__init__()
        self.model, self.size = model, size
        self.register_buffer("mean", 255 * torch.tensor(mean).view(-1, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(std).view(-1, 1, 1))

    def pixels(self, items: Sequence[Any], reading: Reading) -> Iterator[tuple[int, Tensor]]:
        """Each readable row and its `[3, height, width]` bytes, decoded one at a time."""
        value_range = guess_range(items) if isinstance(items, np.ndarray) and items.ndim > 2 else None
        for row in range(len(items)):
            try:
                image = open_image(items[row], value_range)
            except (Unreadable, OSError) as error:  # A lazy column decodes when it is indexed.
                reading.unreadable[row] = str(error)
                continue
            resized = image.resize(self.size[::-1], Image.Resampling.BICUBIC, reducing_gap=3.0)
            yield row, torch.from_numpy(np.array(resized)).permute(2, 0, 1)

    def batches(self, items: Sequence[Any], reading: Reading) -> Iterator[Batch]:
        size = max(1, BATCH_PIXELS // (self.size[0] * self.size[1])) * (16 if self.mean.is_cuda else 1)
        waiting: dict[int, Tensor] = {}
        for row, pixels in self.pixels(items, reading):
            if reading.needs_embedding(row, pixels.permute(1, 2, 0).numpy().tobytes()):
                waiting[row] = pixels
            if len(waiting) == size:
                yield Batch(list(waiting), torch.stack(list(waiting.values())))
                waiting = {}
        if waiting:
            yield Batch(list(waiting), torch.stack(list(waiting.values())))

    def forward(self, inputs: Tensor) -> Tensor:
        return pool(self.model((inputs - self.mean) / self.std))


class VisionTransformer(nn.Module):
    """A Hugging Face vision model, read at its class token if it has one, since its pooler may be untrained."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = getattr(model.base_model, "vision_model", model.base_model)
        self.has_class_token = any(name.endswith("cls_token") for name, _ in self.model.named_parameters())

    def forward(self, pixels: Tensor) -> Tensor:
        output = self.model(pixel_values=pixels)
        return output.last_hidden_state[:, 0] if self.has_class_token else pool(output)


class ArrayModule(Encoder):
    """A user's module on the user's own arrays, which keep their size and values. Bytes are scaled to 0 to 1."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def batches(self, items: Any, reading: Reading) -> Iterator[Batch]:
        for start in range(0, items.shape[0], 64):
            chunk = items[start : start + 64]
            chunk = chunk.toarray() if hasattr(chunk, "toarray") else chunk
            if chunk.ndim > 2:
                chunk = np.stack([channels_last(image) for image in chunk]).transpose(0, 3, 1, 2)
            inputs = torch.tensor(np.ascontiguousarray(chunk), dtype=torch.float32)
            yield Batch(list(range(start, start + len(chunk))), inputs / 255 if chunk.dtype == np.uint8 else inputs)

    def forward(self, inputs: Tensor) -> Tensor:
        return pool(self.module(inputs))
