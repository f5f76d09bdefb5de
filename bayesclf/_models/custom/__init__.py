"""Models that users write. Start at `model`."""
