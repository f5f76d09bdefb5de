"""How much a fit depends on its prior."""

from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, check_number
from bayesclf._core.numerics import ratio
from bayesclf._data.training import Observed
from bayesclf._inference.diagnostics import free_entries
from bayesclf.decision._problem import Problem

MOST_CHANGE, MOST_SHIFT = 0.1, 1.0


def prior_sensitivity(
    fitted: Any, X: Any, observed: Observed, loss: Any, factor: float
) -> pd.DataFrame:
    check_number("factor", factor)
    if factor <= 1:
        raise InputError(f"factor={factor:g} cannot be used. Give a number above 1.")
    if point := fitted._method == "point":
        # A point estimate keeps no record of its rows, so it is found again on these.
        fitted = fitted._with_prior_times(1.0, observed)

    def outcome(classifier: Any) -> tuple[Problem, list[str], Any]:
        problem = Problem.read(classifier._frame(X, None), loss, classifier.classes_)
        posterior = classifier._groups()["posterior"]
        return problem, *free_entries(posterior, classifier._constant_features())

    before, names, draws = outcome(fitted)
    table = {}
    for name, strength in (("weaker", 1 / factor), ("stronger", factor)):
        other = fitted._with_prior_times(strength, observed)
        after, _, new_draws = outcome(other)
        other._warn_of_bad_draws()
        change = (after.table - before.table).abs().max(axis=1)
        # Medians and quartiles, since a covariance of few rows may have no finite variance.
        low, middle, high = np.quantile(draws, [0.25, 0.5, 0.75], axis=(0, 1))
        shifts = ratio(np.abs(np.median(new_draws, axis=(0, 1)) - middle), (high - low) / 1.349)
        shift = np.nan if point else shifts.max()
        table[name] = {
            "mean_change": change.mean(),
            "max_change": change.max(),
            "changed_decisions": np.mean(after.best != before.best),
            "max_shift": shift,
            "parameter": None if point else names[shifts.argmax()],
            "sensitive": bool(change.max() > MOST_CHANGE or shift > MOST_SHIFT),
        }
    return pd.DataFrame.from_dict(table, orient="index").rename_axis("prior")
