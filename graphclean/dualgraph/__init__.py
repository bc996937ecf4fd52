"""DualGraph: its layers, its module, and the method that drives them."""

import warnings
from types import SimpleNamespace
from typing import Any, get_type_hints

with warnings.catch_warnings():
    # PyG scripts a class of its own on import, and torch's warning about that is nothing a user can act on.
    warnings.filterwarnings("ignore", "`torch.jit.script` is ")
    from torch_geometric import inspector
    from torch_geometric.nn import sequential


def _evaluate(annotation: Any, namespace: dict[str, Any]) -> Any:
    return get_type_hints(SimpleNamespace(__annotations__={"value": annotation}), namespace)["value"]


# PyG 2.8 reads a layer's annotations through a private function of `typing`, whose arguments changed in Python 3.15.
# Without this, no `MessagePassing` layer can be made, ours or a user's.
inspector.eval_type = sequential.eval_type = _evaluate
