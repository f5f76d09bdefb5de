"""Learning prior scales from the rows. Start at `learning`."""
