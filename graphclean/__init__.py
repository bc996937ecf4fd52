"""Find wrong labels in images, texts and embeddings, and learn in spite of them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphclean.dualgraph.method import DualGraphMethod
    from graphclean.dualgraph.module import DualGraph
    from graphclean.errors import InputError
    from graphclean.estimator import RobustClassifier, audit
    from graphclean.methods import create_method, list_methods
    from graphclean.recipes import load_recipe
    from graphclean.report.report import Report
    from graphclean.training.method import Method
    from graphclean.training.recipe import Recipe

__all__ = [
    "DualGraph",
    "DualGraphMethod",
    "InputError",
    "Method",
    "Recipe",
    "Report",
    "RobustClassifier",
    "audit",
    "create_method",
    "list_methods",
    "load_recipe",
]

# Importing torch takes seconds, so a name is loaded when it is first used.
_HOMES = {
    "DualGraph": "dualgraph.module",
    "DualGraphMethod": "dualgraph.method",
    "InputError": "errors",
    "Method": "training.method",
    "Recipe": "training.recipe",
    "Report": "report.report",
    "RobustClassifier": "estimator",
    "audit": "estimator",
    "create_method": "methods",
    "list_methods": "methods",
    "load_recipe": "recipes",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'graphclean' has no attribute {name!r}")
    return getattr(import_module(f"graphclean.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
