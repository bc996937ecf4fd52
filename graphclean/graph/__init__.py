"""Neighbours, duplicate groups, folds and each batch's graph."""
