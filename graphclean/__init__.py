"""Find wrong labels in images, texts and embeddings, and learn in spite of them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphclean.dualgraph.method import DualGraphMethod
    from graphclean.dualgraph.module import DualGraph
    from graphclean.errors import InputError
    from graphclean.estimator import audit
    from graphclean.methods import list_methods
    from graphclean.report.report import Report

__all__ = ["DualGraph", "DualGraphMethod", "InputError", "Report", "audit", "list_methods"]

# Importing torch takes seconds, so a name is loaded when it is first used.
_HOMES = {
    "DualGraph": "dualgraph.module",
    "DualGraphMethod": "dualgraph.method",
    "InputError": "errors",
    "Report": "report.report",
    "audit": "estimator",
    "list_methods": "methods",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'graphclean' has no attribute {name!r}")
    return getattr(import_module(f"graphclean.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
