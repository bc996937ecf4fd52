"""Encoders by name, folder or module."""

import copy
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from torch import nn

from graphclean.data.inputs import Inputs
from graphclean.encoders.base import Encoder
from graphclean.encoders.image import ArrayModule, ImageEncoder, VisionTransformer, without_classifier
from graphclean.encoders.matrix import MatrixEncoder
from graphclean.encoders.scratch import is_scratch, scratch_encoder, scratch_settings
from graphclean.encoders.text import TextEncoder, TextModule
from graphclean.errors import InputError

EncoderChoice = str | PathLike[str] | nn.Module | None

DEFAULT_TEXT = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_IMAGE = "facebook/dinov2-small"
TRAINED_LENGTH = {DEFAULT_TEXT: 256, DEFAULT_MULTILINGUAL: 128}
FOREIGN_SHARE = 0.05


def create_encoder(choice: EncoderChoice, inputs: Inputs) -> tuple[Encoder, list[str]]:
    """The encoder that `choice` names, or the default one for `inputs`, with any notice about that choice."""
    if isinstance(choice, nn.Module):
        return wrap_module(choice, inputs.kind, arrays=getattr(inputs.items, "ndim", 0) > 1), []
    if is_scratch(choice):
        with _loading(str(choice)):
            return scratch_encoder(str(choice), scratch_settings(str(choice), inputs)), []
    if inputs.kind == "matrix":
        if choice is not None:
            raise InputError(
                f"X is already a matrix of numbers, so the encoder {str(choice)!r} cannot read it. Leave it out."
            )
        return MatrixEncoder.fit(inputs.items), []
    if choice is not None:
        return load_pretrained(str(choice), inputs.kind), []
    if inputs.kind == "text" and _needs_multilingual(inputs.items):
        notice = f"Many texts are not in the Latin script, so the multilingual encoder {DEFAULT_MULTILINGUAL} was used."
        return load_pretrained(DEFAULT_MULTILINGUAL, "text"), [notice]
    return load_pretrained(DEFAULT_TEXT if inputs.kind == "text" else DEFAULT_IMAGE, inputs.kind), []


def load_pretrained(name: str, kind: str) -> Encoder:
    """Loads a Hugging Face model or folder, `timm/NAME` or `torchvision/NAME`. A bare CNN's name is timm's."""
    source, _, short = name.partition("/")
    with _loading(name):
        if Path(name).expanduser().is_dir():
            name = str(Path(name).expanduser().resolve())
            encoder = _from_transformers(name, kind)
        elif kind == "image" and source == "torchvision":
            encoder = _from_torchvision(short)
        elif kind == "image" and (source == "timm" or not short):
            encoder = _from_timm(short or name)
        else:
            encoder = _from_transformers(name, kind)
    encoder.source = name
    return encoder


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise InputError(
            f"The encoder {name!r} cannot be loaded. Check its name and the network, or name a folder that holds the "
            f"model with safetensors weights. The cause: {reason}"
        ) from error


def _from_transformers(name: str, kind: str) -> Encoder:
    from transformers import AutoModel
    from transformers.utils import logging

    # The loading report lists a checkpoint's unused classifier, which is expected here.
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    try:
        model = AutoModel.from_pretrained(name, use_safetensors=True, trust_remote_code=False, dtype="float32")
        return _wrap_transformer(model, kind)
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _wrap_transformer(model: Any, kind: str) -> Encoder:
    from transformers import AutoImageProcessor, AutoTokenizer

    name = model.name_or_path
    wanted, tower = ("input_ids", "text_model") if kind == "text" else ("pixel_values", "vision_model")
    if model.main_input_name != wanted and not hasattr(model, tower):
        raise InputError(f"The encoder {name!r} does not read {kind}s. Name a model that does, or leave it out.")
    if kind == "text":
        return TextEncoder(
            model, AutoTokenizer.from_pretrained(name, trust_remote_code=False), max_tokens=TRAINED_LENGTH.get(name)
        )
    processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    size = dict(processor.crop_size if getattr(processor, "do_center_crop", False) else processor.size)
    side = size.get("shortest_edge") or 224
    mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else ([0.0], [1.0])
    return ImageEncoder(VisionTransformer(model), (size.get("height") or side, size.get("width") or side), mean, std)


def _from_timm(name: str) -> Encoder:
    import timm

    model = timm.create_model(name, pretrained=True, num_classes=0)
    config = timm.data.resolve_model_data_config(model)
    return ImageEncoder(model, config["input_size"][1:], config["mean"], config["std"])


def _from_torchvision(name: str) -> Encoder:
    from torchvision import models

    weights = models.get_model_weights(name)["DEFAULT"]
    model, transform = models.get_model(name, weights=weights), weights.transforms()
    return ImageEncoder(without_classifier(model), (transform.crop_size[0],) * 2, transform.mean, transform.std)


def wrap_module(module: nn.Module, kind: str, arrays: bool) -> Encoder:
    """An encoder around a copy of the caller's module, which keeps its own device, mode and weights."""
    module = copy.deepcopy(module)
    if isinstance(module, Encoder):
        return module
    if kind != "matrix" and hasattr(module, "main_input_name") and getattr(module, "name_or_path", None):
        with _loading(str(module.name_or_path)):
            return _wrap_transformer(module, kind)
    if kind == "text":
        return TextModule(module)
    return ArrayModule(module) if arrays else ImageEncoder(module)


def _needs_multilingual(texts: Sequence[str]) -> bool:
    """Whether enough texts are mostly in other scripts, which the English default reads as unknown tokens."""
    sample = [[letter for letter in text[:200] if letter.isalpha()] for text in texts[:: 1 + len(texts) // 2000]]
    foreign = sum(
        3 * sum(not letter.isascii() and "LATIN" not in unicodedata.name(letter, "") for letter in letters)
        > len(letters)
        for letters in sample
    )
    return foreign > FOREIGN_SHARE * len(sample)
