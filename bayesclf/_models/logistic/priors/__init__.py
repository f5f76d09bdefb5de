"""The priors on a logistic model's coefficients, one kind a file."""
