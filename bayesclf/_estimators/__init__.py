"""The classifiers that users call."""
