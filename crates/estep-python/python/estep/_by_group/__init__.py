"""A model for each group of rows. The native module splits the rows, and fits the groups."""

from .estimator import ByGroup

__all__ = ["ByGroup"]
