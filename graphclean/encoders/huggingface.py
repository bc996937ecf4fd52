"""Hugging Face models as encoders."""

import inspect
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
lazy from transformers import AutoImageProcessor, AutoModel, AutoTokenizer
lazy from transformers.utils import logging

from graphclean.encoders.base import Encoder, Reading, pool
from graphclean.encoders.image import ImageEncoder
from graphclean.encoders.sentence import read_sentence_modules
from graphclean.encoders.text import TextEncoder
from graphclean.errors import InputError, some

DEFAULT_TEXT = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_IMAGE = "facebook/dinov2-small"
TRAINED_LENGTH = {DEFAULT_TEXT: 256, DEFAULT_MULTILINGUAL: 128}


class VisionTransformer(nn.Module):
    """A Hugging Face vision model, read at its class token if it has one, since its pooler may be untrained."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        # DINOv3 gives the name of base model to its stack of layers.
        takes_pixels = "pixel_values" in inspect.signature(model.base_model.forward).parameters
        base = model.base_model if takes_pixels else model
        self.model = getattr(base, "vision_model", base)
        self.reads_class_token = any(name.endswith("cls_token") for name, _ in self.model.named_parameters())
        if self.model.config.model_type == "vit_mae":
            self.model.config.mask_ratio = 0.0

    def forward(self, pixels: Tensor) -> Tensor:
        output = self.model(**self._inputs(pixels))
        return output.last_hidden_state[:, 0] if self.reads_class_token else pool(output)

    def _inputs(self, pixels: Tensor) -> dict[str, Tensor]:
        kind = self.model.config.model_type
        if kind not in ("vit_mae", "siglip2_vision_model"):
            return {"pixel_values": pixels}
        side = self.model.config.patch_size
        grid = pixels.unfold(2, side, side).unfold(3, side, side).permute(0, 2, 3, 4, 5, 1)
        patches = grid.flatten(3).flatten(1, 2)
        every_patch = torch.ones_like(patches[..., 0], dtype=torch.long)
        if kind == "vit_mae":
            # It sorts the patches by this noise, which is random unless it is given.
            return {"pixel_values": pixels, "noise": every_patch.cumsum(1)}
        shapes = torch.tensor(grid.shape[1:3], device=pixels.device).expand(len(pixels), 2)
        return {"pixel_values": patches, "pixel_attention_mask": every_patch, "spatial_shapes": shapes}


def load_transformer(name: str, kind: str) -> Encoder:
    """Loads a model by its name or folder, and refuses it if a weight that the embedding needs is not there."""
    with _quiet():
        model, report = AutoModel.from_pretrained(
            name,
            use_safetensors=True,
            trust_remote_code=False,
            dtype="float32",
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
        encoder = wrap_transformer(model, kind)
    absent = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    weights = {key: value for key, value in model.state_dict().items() if key in absent and value.is_floating_point()}
    if weights and _depends_on(encoder, list(weights.values()), kind):
        raise InputError(
            f"The weights of the encoder {name!r} do not fit its config.json. These are missing or have another "
            f"shape: {some(weights, 3)}. Save the model again with save_pretrained."
        )
    for value in weights.values():
        value.zero_()  # An unused part, such as a pooler, must be the same at every load.
    return encoder


def wrap_transformer(model: Any, kind: str) -> Encoder:
    """An encoder around `model`, with the tokenizer or the image processor of its checkpoint."""
    wanted, tower = ("input_ids", "text_model") if kind == "text" else ("pixel_values", "vision_model")
    if model.main_input_name != wanted and not hasattr(model, tower):
        raise InputError(
            f"The encoder {model.name_or_path!r} does not read {kind}s. Name a model that does, or leave it out."
        )
    return _text_encoder(model) if kind == "text" else _image_encoder(model)


def _text_encoder(model: Any) -> Encoder:
    name = model.name_or_path
    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    # Without its files, a tokenizer is made of its special tokens and at most a space, and reads all texts alike.
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:
        raise InputError(f"The encoder {name!r} has no tokenizer. Save it into the same folder with save_pretrained.")
    encoder = TextEncoder(model, tokenizer, max_tokens=TRAINED_LENGTH.get(name))
    preprocessing, encoder.dense = read_sentence_modules(name)
    encoder.configure(preprocessing)
    return encoder


def _image_encoder(model: Any) -> Encoder:
    processor = AutoImageProcessor.from_pretrained(model.name_or_path, trust_remote_code=False)
    normalises = getattr(processor, "do_normalize", False)
    mean, std = (processor.image_mean, processor.image_std) if normalises else ([0.0], [1.0])
    vision = VisionTransformer(model)
    if patches := getattr(processor, "max_num_patches", None):
        side = processor.patch_size * math.isqrt(patches)
        return ImageEncoder(vision, (side, side), mean, std)

    # Processors rescale, shift and reorder the channels under many options. Three plain colours show the net effect.
    colours = [Image.new("RGB", (224, 224), colour) for colour in ("black", "white", (0, 128, 255))]
    processed = processor(colours, return_tensors="pt")["pixel_values"]
    height, width = processed.shape[-2:]
    black, white, ramp = processed[:, :, height // 2, width // 2].double()
    scale = 255 / (white - black)
    order = ((ramp - black) * scale / 128).round().long()
    encoder = ImageEncoder(vision, _declared_size(processor) or (height, width), mean, std)
    declared = torch.stack(torch.broadcast_tensors(torch.arange(3), encoder.mean.flatten(), encoder.std.flatten()), 1)
    found = torch.stack([order, -black * scale, scale], 1)
    if not torch.allclose(found, declared.double(), atol=0.01):
        channels = [(int(channel), shift, spread) for channel, shift, spread in found.tolist()]
        encoder.configure(replace(encoder.preprocessing, channels=channels))
    return encoder


def _declared_size(processor: Any) -> tuple[int, int] | None:
    if not hasattr(processor, "size"):
        return None
    size = dict(processor.crop_size if getattr(processor, "do_center_crop", False) else processor.size)
    side = size.get("shortest_edge") or 224
    return size.get("height") or side, size.get("width") or side


@torch.no_grad()
def _depends_on(encoder: Encoder, weights: list[Tensor], kind: str) -> bool:
    """Overwrites `weights` with NaN, and sees whether that reaches an embedding."""
    for value in weights:
        value.fill_(torch.nan)
    example = "An example." if kind == "text" else Image.new("RGB", (32, 32), "grey")
    batch = next(encoder.eval().batches([example], Reading()))
    return bool(encoder(batch.inputs).isnan().any())


@contextmanager
def _quiet() -> Iterator[None]:
    """The loading report lists a checkpoint's unused classifier, which is expected here."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
