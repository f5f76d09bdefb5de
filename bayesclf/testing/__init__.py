"""Checks for a model of your own."""

from bayesclf.testing._checks import check_model

__all__ = ["check_model"]
