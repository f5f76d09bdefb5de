"""Sizes past which a request is refused, before anything large is allocated."""

from dataclasses import dataclass, replace

from bayesclf._core.errors import InputError


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str
    remedy: str

    def check(self, size: int, subject: str) -> None:
        if size > self.most:
            raise InputError(
                f"{subject} has {size:,} {self.unit}; the limit is {self.most:,}. {self.remedy}"
            )


CLASSES = Limit(1_000, "classes", "Check that it is the right column, or merge rare classes.")
LEVELS = Limit(10_000, "levels", "Drop the column, or merge its rare levels.")
DUMMIES = Limit(5_000, "dummy features", "Merge rare levels, or use naive Bayes.")
CODED_CELLS = Limit(500_000_000, "cells", "Merge rare levels, or use naive Bayes.")
COVARIANCE_FEATURES = Limit(
    5_000, "features", "Select fewer, or use naive Bayes or logistic regression."
)
PARAMETERS = Limit(100_000_000, "parameters", "Use fewer features or classes, or a simpler model.")
DRAWN_NUMBERS = Limit(
    250_000_000,
    "numbers (chains x draws x parameters)",
    'Ask for fewer draws or chains, or use method="map".',
)
EXACT_DRAWS = replace(
    DRAWN_NUMBERS, remedy="Fit with fewer draws or chains; predictions need no draws."
)
ROW_DRAWS = Limit(
    250_000_000, "numbers (draws x rows x classes or columns)", "Ask for fewer rows at a time."
)
SHARES = Limit(
    100_000_000, "shares (rows x terms)", "Ask for fewer rows at a time, or for their reasons."
)
REASONS = Limit(50_000_000, "reasons", "Ask for fewer, or for fewer rows at a time.")
NOVELTY_CELLS = Limit(50_000_000, "cells", "Give reference rows, or a higher false-alarm rate.")
CONTAINER_CELLS = replace(CODED_CELLS, remedy="Give fewer rows at a time.")
HESSIAN = Limit(5_000, "parameters for a Hessian", "Use fewer features, or another method.")
GROUPED = Limit(
    5_000,
    "effects and coefficients",
    'Merge the smallest groups, or use method="map" and a normal prior.',
)
COUPLED = Limit(
    6_000,
    "parameters besides those of its largest grouping",
    "Use fewer columns or classes, or merge the smallest groups.",
)
GROUPS_TIMES_OTHERS = replace(
    COUPLED, most=100_000_000, unit="effects of its largest grouping times other parameters"
)
CHAINS = Limit(256, "chains", "Ask for fewer chains.")
UNPACKED = Limit(
    1_000_000_000, "bytes or more when unpacked", "Unpack it yourself, or save a workbook as CSV."
)
ROW_CHARACTERS = 50_000_000  # in a text file; a row that runs on further has an open quote
