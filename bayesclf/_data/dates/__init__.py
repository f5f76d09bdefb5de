"""Dates and durations, from any of their types or from text, as numbers of days."""
