"""Find wrong labels in images, texts and embeddings, and learn in spite of them."""

# Importing torch takes seconds, so a name is loaded when it is first used.
lazy from graphclean.dualgraph.method import DualGraphMethod
lazy from graphclean.dualgraph.module import DualGraph
lazy from graphclean.errors import InputError
lazy from graphclean.experts.base import Expert
lazy from graphclean.methods import create_method, list_methods
lazy from graphclean.model.estimator import RobustClassifier, audit
lazy from graphclean.recipes import load_recipe
lazy from graphclean.report.report import Report
lazy from graphclean.review.session import Review
lazy from graphclean.training.method import Method
lazy from graphclean.training.recipe import Recipe

__all__ = [
    "DualGraph",
    "DualGraphMethod",
    "Expert",
    "InputError",
    "Method",
    "Recipe",
    "Report",
    "Review",
    "RobustClassifier",
    "audit",
    "create_method",
    "list_methods",
    "load_recipe",
]
