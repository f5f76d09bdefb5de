"""Handing a model, its rows and its draws to PyMC, and taking draws back."""
