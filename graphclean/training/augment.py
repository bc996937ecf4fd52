"""Augmentation of whole batches of images."""

import torch
import torch.nn.functional as F
from torch import Tensor


def augment_images(images: Tensor, kind: str) -> Tensor:
    """Shifts each of `[images, channels, height, width]` by up to an eighth, and with `crop-flip` mirrors half."""
    if kind == "none":
        return images
    count, _, height, width = images.shape
    margin = min(height, width) // 8
    top, left = torch.randint(2 * margin + 1, (2, count), device=images.device)
    windows = F.pad(images, [margin] * 4, "reflect").unfold(2, height, 1).unfold(3, width, 1)
    shifted = windows[torch.arange(count, device=images.device), :, top, left]
    if kind == "crop-flip":
        return torch.where(torch.rand(count, 1, 1, 1, device=images.device) < 0.5, shifted.flip(3), shifted)
    return shifted
