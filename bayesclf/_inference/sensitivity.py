"""How much a fit depends on its prior."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, check_number
from bayesclf._core.numerics import ratio
from bayesclf._data.source import Source
from bayesclf._data.training import Observed
from bayesclf._inference.capabilities import TunablePrior
from bayesclf._inference.diagnostics import diagnose, free_entries, warn_of_bad_draws
from bayesclf._inference.fit import AnyFit, Fit
from bayesclf._inference.fitting import refit, training_rows
from bayesclf._inference.predictive.probabilities import class_probabilities, log_scores
from bayesclf.decision._loss import loss_on
from bayesclf.decision._problem import Problem

MOST_CHANGE, MOST_SHIFT = 0.1, 1.0


def prior_sensitivity(
    fit: AnyFit, source: Source, observed: Observed, loss: Any, factor: float
) -> pd.DataFrame:
    check_number("factor", factor)
    if factor <= 1:
        raise InputError(f"factor={factor:g} cannot be used. Give a number above 1.")
    loss = loss_on(loss, source.cells)
    if point := fit.posterior.method == "point":
        # A point estimate keeps no record of its rows, so it is found again on these.
        fit = _with_prior_times(fit, 1.0, observed)

    def outcome(fit: AnyFit) -> tuple[Problem, list[str], Any]:
        p = class_probabilities(log_scores(fit, source), fit.class_proportions, source.index)
        problem = Problem.read(pd.DataFrame(p, source.index, fit.classes), loss, fit.classes)
        return problem, *free_entries(fit.groups()["posterior"], fit.design.constant_features)

    before, names, draws = outcome(fit)
    table = {}
    for name, strength in (("weaker", 1 / factor), ("stronger", factor)):
        other = _with_prior_times(fit, strength, observed)
        after, _, new_draws = outcome(other)
        warn_of_bad_draws(other.estimator, diagnose(other))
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


def _with_prior_times(fit: AnyFit, factor: float, observed: Observed) -> AnyFit:
    """Refitted to the training rows, with `factor` times the prior's information."""
    members = []
    for member, task in fit.tasks(observed):
        if not isinstance(member.model, TunablePrior):
            raise InputError("A custom model's prior is in its code. Vary it there, and compare.")
        if (model := member.model.with_prior_times(factor)) is None:
            raise InputError(
                'This fit\'s prior is flat or has no strength to vary. Use one such as "weak".'
            )
        members.append(refit(replace(member, model=model), training_rows(member, task)))
    return members[0] if isinstance(fit, Fit) else replace(fit, members=tuple(members))
