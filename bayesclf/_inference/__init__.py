"""From a model and rows to a `Fit`, and what a fit says, for any model."""
