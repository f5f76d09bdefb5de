"""Evaluating the PyTensor graph of a PyMC model."""
