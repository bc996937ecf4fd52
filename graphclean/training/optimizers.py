"""The optimiser that a recipe names."""

from typing import Any

import torch
from torch import Tensor, nn
lazy from timm.optim.muon import zeropower_via_newtonschulz

from graphclean.hardware import fast_dtype
from graphclean.training.method import Method
from graphclean.training.network import Network
from graphclean.training.recipe import Recipe

RELATIVE_STEP = 0.3
"""Muon's step, as a share of the weight's norm, for a learning rate of 1. One rate then suits it and SGD."""
MOMENTUM = 0.8
QUINTIC = 3.4445, -4.775, 2.0315
"""Jordan et al.'s polynomial, which drives every singular value towards 1."""


class SGD(torch.optim.SGD):
    """SGD whose momentum starts at zero. torch's fused step fails if a weight gets its first gradient after others."""

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        super().add_param_group(param_group)
        for weight in param_group["params"]:
            self.state[weight] = {"momentum_buffer": torch.zeros_like(weight)}


class Muon(SGD):
    """Muon (Jordan et al. 2024) for groups marked `orthogonal`, and SGD for the others.

    It holds each weight's norm in place of decaying it, which neither torch's Muon nor timm's can. Torch's takes no
    convolutions, and timm's gives the other parameters AdamW.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = closure and closure()
        for group in self.param_groups:
            for weight in group["params"] if group.get("orthogonal") else ():
                if weight.grad is None:
                    continue
                momentum = self.state[weight]["momentum_buffer"].mul_(MOMENTUM).add_(weight.grad)
                direction, norm = orthogonalised(weight.grad.add_(momentum, alpha=MOMENTUM).flatten(1)), weight.norm()
                weight -= direction.view_as(weight) * (RELATIVE_STEP * group["lr"] * norm / (direction.norm() + 1e-12))
                weight *= norm / weight.norm()
                weight.grad = None
        super().step()
        return loss


def orthogonalised(matrix: Tensor) -> Tensor:
    """`matrix` with its larger singular values near 1. Three steps leave the smallest, which are noise, small."""
    result = zeropower_via_newtonschulz(matrix, 3, [QUINTIC], dtype=fast_dtype(matrix.device))
    return result.to(matrix.dtype).contiguous()


def create_optimizer(method: Method, recipe: Recipe) -> torch.optim.Optimizer:
    """Groups the encoders, their heads, and the method's own parameters, which regularise themselves.

    Each group has its `peak` rate, from which the loop sets its rate at each step.
    """
    networks = [module for module in method.modules() if isinstance(module, Network)]
    heads = {value for network in networks for value in network.head.parameters()}
    encoders = {value for network in networks for value in network.parameters()} - heads
    head_rate = recipe.head_rate or recipe.learning_rate

    def group(members: set[nn.Parameter], peak: float | None, decay: float | None) -> dict[str, Any]:
        values = [value for value in method.parameters() if value in members and value.requires_grad]
        return {"params": values, "peak": peak, "weight_decay": decay}

    orthogonal = _layer_weights(method) & encoders if recipe.optimizer == "muon" else set()
    groups = [
        group(encoders - orthogonal, recipe.learning_rate, recipe.weight_decay),
        group(heads, head_rate, recipe.weight_decay),
        group(set(method.parameters()) - heads - encoders, (head_rate or 0) * method.own_rate, 0.0),
        group(orthogonal, recipe.learning_rate, 0.0) | {"orthogonal": True},
    ]
    if recipe.optimizer in ("sgd", "muon"):
        return (Muon if orthogonal else SGD)(groups, momentum=0.9, nesterov=True, fused=True)
    if recipe.optimizer == "adadelta":
        return torch.optim.Adadelta(groups, rho=0.95)
    return (torch.optim.Adam if recipe.optimizer == "adam" else torch.optim.AdamW)(groups, fused=True)


def _layer_weights(module: nn.Module) -> set[Any]:
    """Those of dense layers and convolutions. One that starts at zero would stay there if its norm were held."""
    layers = (layer for layer in module.modules() if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d))
    return {layer.weight for layer in layers if layer.weight.any()}
