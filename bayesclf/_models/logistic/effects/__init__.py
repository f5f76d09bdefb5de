"""What each term adds to the log-odds, in the user's units. Start at `parts`."""
