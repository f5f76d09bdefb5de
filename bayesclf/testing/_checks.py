"""The checks behind `check_model`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from bayesclf._core.errors import BayesclfError, InputError, check_count, quietly
from bayesclf._core.numerics import Array
from bayesclf._data.rows import Rows
from bayesclf._data.training import Observed
from bayesclf._estimators.access import fit_of, unfitted_copy
from bayesclf._estimators.custom import CustomClassifier
from bayesclf._estimators.loading import load
from bayesclf._inference.fit import Fit
from bayesclf._inference.fitting import observed_rows, refit

_ROWS, _TOLERANCE = 120, 1e-6
_MOST_DISAGREEMENT = 0.05  # in a probability, which Monte Carlo error stays far below


class _CheckError(BayesclfError, AssertionError):
    """A model failed a check."""


def check_model(
    model: Any, X: Any = None, y: Any = None, *, classes: int = 2, sample: bool = True
) -> None:
    """Test a `CustomModel`, and raise an `AssertionError` that names any fault.

    These are the checks:

    - Its class scores match its PyMC likelihood, and stay defined far from the data.
    - The scores of one row or draw do not depend on the other rows or draws.
    - A weight of 2 gives the same fit as two copies of a row.
    - A fit predicts the same after it is saved and loaded.
    - NUTS converges. Unless the model is hierarchical, it also agrees with the Laplace
      approximation, if that passes its own diagnostics.

    Parameters
    ----------
    model : CustomModel
        An instance of your subclass.
    X : table of shape (n_rows, n_columns), optional
        Rows that suit the model. By default, 120 rows of three numeric columns are simulated.
    y : sequence of shape (n_rows,), optional
        Their classes. Give both `X` and `y`, or neither.
    classes : int, default=2
        The number of classes in the simulated rows.
    sample : bool, default=True
        Whether to run NUTS and the Laplace approximation, which take most of the time.

    Examples
    --------
    A model that passes returns nothing:

    >>> import pymc as pm
    >>> import bayesclf as bc
    >>> class Probit(bc.CustomModel):
    ...     linear = ("bias", "weights")
    ...
    ...     def build(self, x, y, classes):
    ...         bias = pm.Normal("bias", 0, 3)
    ...         weights = pm.Normal("weights", 0, 1.5, dims="input")
    ...         p = pm.math.invprobit(bias + x @ weights)
    ...         pm.Bernoulli("y", p=p, observed=y)
    >>> bc.testing.check_model(Probit(), sample=False)
    """
    if (X is None) != (y is None):
        raise InputError("Give both X and y, or neither.")
    if X is None:
        check_count("classes", classes, least=2)
        rng, y = np.random.default_rng(0), np.arange(_ROWS) % classes
        X = rng.normal(size=(_ROWS, 3)) + rng.normal(0, 0.5, (classes, 3))[y]
    try:
        with quietly():
            fitted = CustomClassifier(model, missing="impute").fit(X, y)
            fit = fit_of(fitted)
            rows = observed_rows(fit, Observed.read(X, y, None, fit.classes))[1]
            _check_scores(fit, rows.x[:20])
            _check_weights(fit, rows)
            _check_file(fitted, X)
            if sample:
                _check_posteriors(fitted, X, y)
    except BayesclfError as error:
        raise _CheckError(f"{model!r} fails check_model. {error}") from error


def _agree(found: Array, expected: Array, fault: str, tolerance: float = _TOLERANCE) -> None:
    if not np.allclose(found, expected, rtol=0, atol=tolerance):
        raise _CheckError(fault)


def _check_scores(fit: Fit, x: Array) -> None:
    # Shrunk only a little, parameters stay near their constraints.
    draws = {n: np.concatenate([v, 0.999 * v]) for n, v in fit.posterior.pooled.items()}
    together = fit.model.scorer(draws)(x).relative
    alone = [fit.model.scorer(draws)(row[None]).relative for row in x]
    _agree(np.hstack(alone), together, "A row's scores depend on the other rows in x.")
    first = fit.model.scorer(fit.posterior.pooled)(x).relative
    _agree(first, together[:1], "A draw's scores depend on the other draws.")
    with np.errstate(all="ignore"):
        fit.model.scorer(draws)(1_000 * x)  # which refuses NaN


def _check_weights(fit: Fit, rows: Rows) -> None:
    twice = rows.subset(np.tile(np.arange(len(rows.y)), 2))
    rows.weights = 2 * rows.weights
    found, expected = (
        np.exp(fit.model.scorer(refit(fit, each).posterior.pooled)(rows.x).relative)
        for each in (rows, twice)
    )
    fault = "A weight of 2 differs from two copies. Neither the prior nor a Potential may use rows."
    _agree(found, expected, fault, 1e-4)


def _check_file(fitted: CustomClassifier, X: Any) -> None:
    with TemporaryDirectory() as folder:
        fitted.save(path := Path(folder, "model.nc"))
        found = load(path).predict_proba(X)
    _agree(found, fitted.predict_proba(X), "It predicts differently once saved and loaded.")


def _check_posteriors(fitted: CustomClassifier, X: Any, y: Any) -> None:
    nuts, laplace = (
        unfitted_copy(fitted).set_params(method=method, random_state=0, progress=False)
        for method in ("mcmc", "laplace")
    )
    if not (verdict := nuts.fit(X, y).diagnose()):
        raise _CheckError(
            f"NUTS does not converge. {' '.join(verdict.reasons)} A probability that rounds to 0 "
            "or 1 in build has this effect too; work with logarithms there."
        )
    if not fitted.model.hierarchical and laplace.fit(X, y).diagnose():
        fault = "Laplace's method and NUTS disagree, so the posterior may have several modes."
        _agree(laplace.predict_proba(X), nuts.predict_proba(X), fault, _MOST_DISAGREEMENT)
