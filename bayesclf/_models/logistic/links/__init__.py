"""From linear predictors to the probabilities of the classes. Start at `link`."""
