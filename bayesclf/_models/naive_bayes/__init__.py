"""Naive Bayes. Start at `model`."""
