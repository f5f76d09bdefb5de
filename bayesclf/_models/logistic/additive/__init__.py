"""Choosing the terms of an additive model from its training rows. Start at `search`."""
