"""A table of odds ratios, from a model's slopes on its standardised features."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesclf._core.errors import UnavailableError, named, warn
from bayesclf._core.numerics import Array
from bayesclf._core.unicode import escape_surrogates
from bayesclf._inference.explanation.comparisons import Comparisons
from bayesclf._inference.explanation.outcome import Outcome
from bayesclf._inference.explanation.protocol import HasSlopes, Slopes
from bayesclf._inference.fit import AnyFit

_NO_SLOPES = {
    "additive": "every effect is a curve or is shrunk. Draw them with bayesclf.plots.effects",
    "naive-bayes": "it takes each column alone, not with the others held fixed. Use explain",
}


def check_has_slopes(fit: AnyFit) -> None:
    member = fit.members[0]
    if not isinstance(member.model, HasSlopes) or member.settings.kind in _NO_SLOPES:
        raise UnavailableError(
            f"{member.estimator} has no odds ratios, since {_NO_SLOPES[member.settings.kind]}, or "
            "fit LogisticRegression."
        )


def odds_ratio_table(
    fit: AnyFit, outcome: Outcome, reference: Any, per: Any, prob: float
) -> pd.DataFrame:
    member = fit.members[outcome.member]
    comparisons = Comparisons(member.design, reference, per)
    slopes = member.model.slopes(member.posterior, outcome.contrast, member.statistics)
    samples = slopes.draws if slopes.root is None else np.vstack([slopes.draws, slopes.root])
    names, log_ratios, gaps = comparisons.log_ratios(samples)
    is_point = member.posterior.method == "point"
    if gaps:
        causes = (f"{named('term', terms)}: {cause}" for cause, terms in gaps.items())
        warn(
            f"Some terms have no single odds ratio, and are NaN ({'; '.join(causes)}). "
            "bayesclf.plots.effects draws a logistic model's effects, whatever their shape."
        )
    if slopes.no_root_because and not np.isnan(log_ratios).all():
        warn(f"The odds ratios have no intervals, since {slopes.no_root_because}.")
    estimate = log_ratios[: len(slopes.draws)].mean(axis=0)
    ends = _wald(log_ratios, slopes, prob) if is_point else _equal_tailed(log_ratios, prob)
    with np.errstate(over="ignore"):
        values = np.exp(np.column_stack([estimate, *ends]))
    return pd.DataFrame(values, [*map(escape_surrogates, names)], ["estimate", "lower", "upper"])


def _wald(log_ratios: Array, slopes: Slopes, prob: float) -> tuple[Array, Array]:
    errors = np.nan if slopes.root is None else np.hypot.reduce(abs(log_ratios[1:]), axis=0)
    reach = -ndtri((1 - prob) / 2) * errors
    return log_ratios[0] - reach, log_ratios[0] + reach


def _equal_tailed(log_ratios: Array, prob: float) -> tuple[Array, Array]:
    lower, upper = np.quantile(log_ratios, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    return lower, upper
