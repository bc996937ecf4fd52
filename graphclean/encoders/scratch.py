"""Encoders that start from random weights."""

from itertools import islice
from statistics import median_low
from typing import Any

lazy import timm
lazy from torchvision.models import get_model

from graphclean.data.inputs import Inputs
from graphclean.encoders.backbones import BACKBONES
from graphclean.encoders.base import Encoder, Reading
from graphclean.encoders.image import ImageEncoder, decoded, without_classifier
from graphclean.encoders.text_cnn import TextCNN, vocabulary_of
from graphclean.errors import InputError

PREFIX = "scratch/"
TEXT_CNN = "text-cnn"


def is_scratch(name: object) -> bool:
    """Whether `name` is one of our backbones, or `scratch/` and a timm name or `torchvision/NAME`."""
    return isinstance(name, str) and (name in (*BACKBONES, TEXT_CNN) or name.startswith(PREFIX))


def scratch_settings(name: str, inputs: Inputs) -> dict[str, Any]:
    """What the backbone takes from the data: its vocabulary, or the images' usual size within limits."""
    name = name.removeprefix(PREFIX)
    if inputs.kind != ("text" if name == TEXT_CNN else "image"):
        raise InputError(
            f"The backbone {name!r} cannot read {inputs.kind} input. "
            f"Texts take {TEXT_CNN}, and images {', '.join(BACKBONES)}."
        )
    if name == TEXT_CNN:
        return {"vocabulary": vocabulary_of(inputs.items)}
    sides = [max(image.size) for _, image in islice(decoded(inputs.items, Reading()), 50)]
    low, high = (16, 84) if name in BACKBONES else (32, 224)
    return {"side": min(high, max(low, median_low(sides or [low])))}


def scratch_encoder(name: str, settings: dict[str, Any]) -> Encoder:
    """A new encoder with random weights."""
    short = name.removeprefix(PREFIX)
    encoder: Encoder
    if short == TEXT_CNN:
        encoder = TextCNN(settings["vocabulary"])
    elif short in BACKBONES:
        encoder = ImageEncoder(BACKBONES[short](), (settings["side"],) * 2)
    elif short.startswith("torchvision/"):
        encoder = _sized(without_classifier(get_model(short.removeprefix("torchvision/"))), settings["side"])
    else:
        encoder = _sized(timm.create_model(short.removeprefix("timm/"), num_classes=0), settings["side"])
    encoder.source, encoder.scratch = name, settings
    return encoder


def _sized(model: Any, side: int) -> Encoder:
    """Transformers take one size only."""
    config = getattr(model, "pretrained_cfg", {})
    side = config["input_size"][1] if config.get("fixed_input_size") else getattr(model, "image_size", side)
    return ImageEncoder(model, (side, side))
