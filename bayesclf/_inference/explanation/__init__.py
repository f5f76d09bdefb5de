"""Why a fit gives a row its odds: each term's share of them, and odds ratios."""
