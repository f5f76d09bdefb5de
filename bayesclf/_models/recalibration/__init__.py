"""The model that mends another's probabilities, and measures how far off they are."""
