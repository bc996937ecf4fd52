"""Training that takes every label at its word."""

from graphclean.training.method import Method


class CrossEntropy(Method):
    """Plain cross-entropy."""

    name = "cross-entropy"
