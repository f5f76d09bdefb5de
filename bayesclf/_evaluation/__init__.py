"""Scoring, ranking and combining classifiers on rows that they have not seen."""
