"""From a table to the design matrix. Start at `design`; each kind of term has its own file."""
