"""Encoders by name, folder or module."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import torch
from torch import nn
lazy import timm
lazy from torchvision import models

from graphclean.data.inputs import Inputs, embedded_part
from graphclean.encoders.base import Encoder
from graphclean.encoders.huggingface import (
    DEFAULT_IMAGE,
    DEFAULT_MULTILINGUAL,
    DEFAULT_TEXT,
    load_transformer,
    wrap_transformer,
)
from graphclean.encoders.image import ArrayModule, ImageEncoder, without_classifier
from graphclean.encoders.language import needs_multilingual
from graphclean.encoders.matrix import MatrixEncoder
from graphclean.encoders.pair import PairEncoder
from graphclean.encoders.scratch import is_scratch, scratch_encoder, scratch_settings
from graphclean.encoders.table import TableEncoder
from graphclean.encoders.text import TextModule
from graphclean.errors import InputError

EncoderChoice = str | PathLike[str] | nn.Module | None
CPU = torch.device("cpu")


def create_encoder(choice: EncoderChoice, inputs: Inputs, device: torch.device = CPU) -> tuple[Encoder, list[str]]:
    """The encoder that `choice` names, or the default one for `inputs`, with any notice about that choice."""
    if inputs.kind == "table" or (inputs.is_table and choice is None):
        return _table_encoder(choice, inputs, device)
    encoder, notices = _plain_encoder(choice, inputs)
    return PairEncoder(encoder) if inputs.holds_pairs and not encoder.scratch else encoder, notices


def _plain_encoder(choice: EncoderChoice, inputs: Inputs) -> tuple[Encoder, list[str]]:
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
    if inputs.kind == "text" and needs_multilingual(inputs.items):
        notice = f"Many texts are not in English, so the multilingual encoder {DEFAULT_MULTILINGUAL} was used."
        return load_pretrained(DEFAULT_MULTILINGUAL, "text"), [notice]
    return load_pretrained(DEFAULT_TEXT if inputs.kind == "text" else DEFAULT_IMAGE, inputs.kind), []


def _table_encoder(choice: EncoderChoice, inputs: Inputs, device: torch.device) -> tuple[Encoder, list[str]]:
    """`choice` reads the table's texts or, without any, its images."""
    kinds = ["text", "image", "matrix"] if inputs.kind == "table" else []
    found = {kind: part for kind in kinds if (part := embedded_part(inputs.items, inputs.roles, kind))}
    if choice is not None and (is_scratch(choice) or not found.keys() & {"text", "image"}):
        raise InputError("Only a table's texts or images take an encoder, and it must be pretrained. Leave it out.")
    parts, notices = dict[str, Encoder](), list[str]()
    for kind, part in found.items():
        parts[kind], more = create_encoder(None if parts else choice, part, device)
        notices += more
    return TableEncoder.fit(inputs.items, inputs.roles, parts, device), notices


def load_pretrained(name: str, kind: str) -> Encoder:
    """Loads a Hugging Face model or folder, `timm/NAME` or `torchvision/NAME`. A bare CNN's name is timm's."""
    source, _, short = name.partition("/")
    with _loading(name):
        if Path(name).expanduser().is_dir():
            name = str(Path(name).expanduser().resolve())
            encoder = load_transformer(name, kind)
        elif kind == "image" and source == "torchvision":
            encoder = _from_torchvision(short)
        elif kind == "image" and (source == "timm" or not short):
            encoder = _from_timm(short or name)
        else:
            encoder = load_transformer(name, kind)
    encoder.source = name
    return encoder


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # A damaged checkpoint raises errors of many kinds, in several libraries.
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise InputError(
            f"The encoder {name!r} cannot be loaded. Check its name and the network, or name a folder that holds the "
            f"model with safetensors weights. The cause: {reason}"
        ) from error


def _from_timm(name: str) -> Encoder:
    model = timm.create_model(name, pretrained=True, num_classes=0)
    config = timm.data.resolve_model_data_config(model)
    return ImageEncoder(model, config["input_size"][1:], config["mean"], config["std"])


def _from_torchvision(name: str) -> Encoder:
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
            return wrap_transformer(module, kind)
    if kind == "text":
        return TextModule(module)
    return ArrayModule(module) if arrays else ImageEncoder(module)
