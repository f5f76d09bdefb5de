"""Rows that come in partitions, held as their sufficient statistics."""
