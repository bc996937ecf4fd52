"""Copies of transformers that only embed: the quickest products, and no work that an embedding does not need."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
lazy from transformers import AttentionInterface, AttentionMaskInterface

from graphclean.kernels import linear

PLAIN_ATTENTION = ("bert", "dinov2", "vit")
"""The architectures whose attention is nothing but `_attention`."""


def bfloat16_copy[Module: nn.Module](model: Module) -> Module:
    """Autocast leaves the sums and norms between products in float32, and so converts twice in each layer.

    Buffers and batch norms keep their precision, so the copy still runs under autocast.
    """
    lowered: dict[int, Any] = {
        id(value): nn.Parameter(value.to(torch.bfloat16), requires_grad=False)
        for layer in model.modules()
        for value in layer.parameters(recurse=False)
        if value.is_floating_point() and not hasattr(layer, "running_mean")
    }
    return _copy(model, lowered)


def onednn_copy[Module: nn.Module](model: Module) -> Module:
    """For float32. It shares the weights."""
    shared: dict[int, Any] = {id(value): value for value in model.parameters()}
    layers = {id(layer): _OneDNNLinear(layer) for layer in model.modules() if type(layer) is nn.Linear}
    return _copy(model, shared | layers)


def plain_transformer(model: nn.Module) -> Any:
    """The transformer within `model`, if it has `PLAIN_ATTENTION`. Those keep no state, so threads may share one."""
    found: Any = next((layer for layer in model.modules() if hasattr(layer, "set_attn_implementation")), None)
    return found if found is not None and found.config.model_type in PLAIN_ATTENTION else None


class _OneDNNLinear(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


def _copy[Module: nn.Module](model: Module, replacements: dict[int, Any]) -> Module:
    tokenizer = getattr(model, "tokenizer", None)
    model = copy.deepcopy(model, replacements | {id(tokenizer): tokenizer})
    if transformer := plain_transformer(model):
        _streamline(transformer)
    return model


def _streamline(transformer: Any) -> None:
    config = transformer.config
    causal = getattr(config, "is_decoder", False)
    if transformer.device.type == "cpu" and transformer.dtype == torch.bfloat16 and not causal:
        AttentionInterface.register("graphclean", _attention)
        AttentionMaskInterface.register("graphclean", AttentionMaskInterface()["sdpa"])
        transformer.set_attn_implementation("graphclean")
    if config.model_type == "dinov2":
        # Only the class token is read, and after the last attention no other token reaches it.
        transformer.encoder.layer[-1].mlp.register_forward_pre_hook(lambda _, inputs: inputs[0][:, :1])


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    """On a processor, this is over twice as fast in bfloat16 as torch's fused attention, or as its softmax."""
    # The softmax ignores a shift of the keys. Centred, they lose less to rounding, and `exp` hardly ever overflows.
    weights = (query @ (key.contiguous() - key.mean(2, keepdim=True)).mul_(scaling).mT).exp_()
    # Padding counts in neither sum, which the last column turns into the softmax's denominator.
    summands = nn.functional.pad(value, (0, 1), value=1)
    sums = weights @ (summands if mask is None else summands.mul_(mask[:, :, :1].mT))
    output = sums[..., :-1] / sums[..., -1:]
    if not (sums.sum() + output.sum()).isfinite():
        output = nn.functional.scaled_dot_product_attention(query, key, value, mask, scale=scaling)
    return output.transpose(1, 2).contiguous(), None
