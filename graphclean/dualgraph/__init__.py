"""DualGraph: its layers, its module, and the method that drives them."""

import warnings

with warnings.catch_warnings():
    # PyG scripts a class of its own on import, and torch's warning about that is nothing a user can act on.
    warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
    import torch_geometric  # noqa: F401
