"""Discriminant analysis with Student-t classes. Start at `model`."""
