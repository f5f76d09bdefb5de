"""Logistic, softmax and multilevel regression. Start at `model`."""
