"""Errors, limits and numerical helpers, which know nothing of classifiers."""
