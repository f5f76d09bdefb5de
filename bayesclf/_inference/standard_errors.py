"""Standard errors and Wald intervals of a maximum-likelihood estimate.

The fit keeps a few arrays of the model's choosing, its *information*, with the point estimate. The
errors are worked out from those when a summary asks for them.
"""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesclf._data.rows import Rows
from bayesclf._inference.capabilities import HasCovarianceRoot, HasStandardErrors
from bayesclf._inference.diagnostics import free_entries
from bayesclf._inference.fit import AnyFit, Fit, joined_groups, without_single_effects
from bayesclf._inference.posterior import Posterior, labelled
from bayesclf._inference.protocol import Model, Parameters

if TYPE_CHECKING:
    import xarray as xr


def with_information(posterior: Posterior, model: Model, rows: Rows) -> Posterior:
    """The same posterior, which if it is a point estimate keeps what its intervals need."""
    if posterior.method != "point":
        return posterior
    mode, information, root = _mode(posterior), None, None
    if model.prior is None and isinstance(model, HasStandardErrors):
        information = model.information(rows, mode)
    if isinstance(model, HasCovarianceRoot):
        root = model.covariance_root(rows, mode)
    return Posterior(posterior.parameters, information=information, covariance_root=root)


def with_wald_intervals(table: pd.DataFrame, fit: AnyFit, prob: float) -> pd.DataFrame:
    """The fit's summary, or its first rows, with any standard errors filled in."""
    if not any(member.posterior.information for member in fit.members):
        return table
    parts = [{"posterior": _labelled_errors(member)} for member in fit.members]
    groups = parts[0] if isinstance(fit, Fit) else joined_groups(parts, fit.classes)
    shown = without_single_effects(groups["posterior"], fit)
    errors = free_entries(shown, fit.design.constant_features)[1][0, 0, : len(table)]
    reach = -ndtri((1 - prob) / 2) * errors
    return table.assign(sd=errors, lower=table["mean"] - reach, upper=table["mean"] + reach)


def _labelled_errors(fit: Fit) -> "xr.Dataset":
    """In the place of each estimate, its standard error or NaN."""
    posterior, errors = fit.posterior, {}
    if posterior.information:
        errors = fit.model.standard_errors(_mode(posterior), posterior.information)
    estimates = labelled(posterior.parameters, fit.model, fit.classes)
    filled = {
        name: np.broadcast_to(errors.get(name, np.nan), values.shape)
        for name, values in estimates.items()
    }
    return estimates.copy(data=filled)


def _mode(posterior: Posterior) -> Parameters:
    return {name: values[0, 0] for name, values in posterior.parameters.items()}
