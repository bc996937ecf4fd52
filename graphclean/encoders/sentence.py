"""What a sentence-transformers checkpoint adds to its transformer: a prompt, a pooling and dense layers."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
lazy from transformers.utils import cached_file

from graphclean.encoders.preprocessing import Preprocessing

E5_NAME = re.compile(r"(?<![a-z0-9])e5[-_](small|base|large)(?!.*instruct)", re.IGNORECASE)
E5_PREFIX = "query: "
"""E5's authors prescribe it for embeddings that serve as features, but only in the model's card."""

POOLINGS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cls": lambda tokens, mask: tokens[:, 0],
    "max": lambda tokens, mask: tokens.masked_fill(~mask, -torch.inf).amax(1),
    "mean": lambda tokens, mask: _weighted_mean(tokens, mask),
    "mean_sqrt_len_tokens": lambda tokens, mask: _weighted_mean(tokens, mask) * mask.sum(1).sqrt(),
    "weightedmean": lambda tokens, mask: _weighted_mean(tokens, mask * mask.cumsum(1)),
    "lasttoken": lambda tokens, mask: tokens.take_along_dim((mask.sum(1, keepdim=True) - 1).clamp(min=0), 1)[:, 0],
}
"""From `[texts, tokens, width]` and a mask `[texts, tokens, 1]`, which is false for the padding on the right."""


def read_sentence_modules(name: str) -> tuple[Preprocessing, nn.Sequential]:
    """The preprocessing that the checkpoint `name` declares, and the layers that follow its pooling."""
    pooling, dense = Preprocessing.pooling, nn.Sequential()
    for module in _read_json(name, "modules.json") or []:
        kind, folder = module["type"].rpartition(".")[2], module["path"]
        if kind == "Pooling":
            pooling = _pooling_modes(_read_json(name, f"{folder}/config.json") or {})
        elif kind == "Dense" and (layers := _dense_layers(name, folder)):
            dense += layers
        elif kind not in ("Transformer", "Dropout"):
            break  # What is read so far is an embedding too, and later modules would get the wrong input.
    return Preprocessing(_prompt(name), pooling, dense=len(dense) > 0), dense


def _weighted_mean(tokens: Tensor, weights: Tensor) -> Tensor:
    return (tokens * weights).sum(1) / weights.sum(1).clamp(min=1)


def _pooling_modes(config: dict[str, Any]) -> tuple[str, ...]:
    """A checkpoint names its modes, or has a flag for each."""
    if named := config.get("pooling_mode"):
        modes = (named,) if isinstance(named, str) else tuple(named)
    else:
        flags = {re.sub("^pooling_mode_|_tokens?$", "", key) for key, value in config.items() if value is True}
        modes = tuple(mode for mode in POOLINGS if mode.removesuffix("_tokens") in flags)
    if unknown := set(modes) - set(POOLINGS):
        raise ValueError(f"its pooling {unknown.pop()!r} is not known")
    return modes or ("mean",)


def _dense_layers(name: str, folder: str) -> nn.Sequential | None:
    """A linear layer and its activation, unless they would need a pickle or code that is not torch's."""
    config, weights = _read_json(name, f"{folder}/config.json"), _find(name, f"{folder}/model.safetensors")
    activation = config and config.get("activation_function", "torch.nn.Tanh")
    if not (config and weights and activation.startswith("torch.nn.")) or config.get("use_residual"):
        return None
    linear = nn.Linear(config["in_features"], config["out_features"], config.get("bias", True))
    linear.load_state_dict({key.removeprefix("linear."): value for key, value in load_file(weights).items()})
    return nn.Sequential(linear, getattr(nn, activation.rpartition(".")[2])())


def _prompt(name: str) -> str:
    config = _read_json(name, "config_sentence_transformers.json") or {}
    prompts = config.get("prompts") or {}
    declared = (prompts.get(key) for key in (config.get("default_prompt_name"), "classification", "Classification"))
    return next(filter(None, declared), E5_PREFIX if E5_NAME.search(name) else "")


def _read_json(name: str, file: str) -> Any:
    path = _find(name, file)
    return path and json.loads(Path(path).read_text(encoding="utf-8"))


def _find(name: str, file: str) -> str | None:
    return cached_file(
        name, file, _raise_exceptions_for_missing_entries=False, _raise_exceptions_for_connection_errors=False
    )
