"""QDA and LDA. Start at `model`."""
