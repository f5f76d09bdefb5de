"""The report: from a table to a page, and to a notebook that repeats the analysis."""
