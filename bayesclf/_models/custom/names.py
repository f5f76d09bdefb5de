"""The names that a user's model shares with us, and those of its own that we cannot keep."""

from collections.abc import Collection

SCORES = "log_scores"
_ESTIMATES = ("intercept", "coef")


def storable(dim: str) -> str:
    """netCDF and ArviZ's trees take a slash for a step along a path."""
    return dim.replace("/", "_")


def clashes(linear: Collection[str] | None) -> dict[str, str]:
    """New names for variables of `linear` that are named as their estimates in user units are."""
    return {name: f"standardised_{name}" for name in _ESTIMATES if name in (linear or ())}
