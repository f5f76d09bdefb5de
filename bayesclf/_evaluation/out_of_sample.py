"""Class probabilities for rows that a classifier has not seen."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, check_count, warn
from bayesclf._core.numerics import Array
from bayesclf._data.labels import name_rows, row_coords
from bayesclf._data.targets import read_truth
from bayesclf._data.training import Observed
from bayesclf._estimators.access import fit_of, has_posterior, is_fitted
from bayesclf._estimators.predictor import log_probabilities
from bayesclf._evaluation.cross_validation import over_folds, over_splits
from bayesclf._evaluation.inputs import Data, assign_folds, fitted
from bayesclf._evaluation.leave_one_out import leave_one_out, unreliable
from bayesclf._evaluation.predictions import OutOfSample
from bayesclf._evaluation.splits import read_splits
from bayesclf._evaluation.wrong_rows import warn_of_refits
from bayesclf._inference.capabilities import PriorLeaks
from bayesclf._inference.fit import AnyFit
from bayesclf._inference.fitting import training_rows
from bayesclf._models.logistic.model import Logistic

if TYPE_CHECKING:
    import xarray as xr

_MOST_LEAK = 1.0  # nats
_MOST_FOLDS = 300


def out_of_sample(
    classifier: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    cv: Any = None,
    groups: Any = None,
    folds: int = 10,
    max_refits: int = 20,
    random_state: Any = 0,
) -> "xr.Dataset":
    """Predict each training row as if the classifier had not seen it.

    The rows are left out as in `compare`: by leave-one-out for most posteriors, and otherwise by
    cross-validation. The probabilities give honest costs and calibration curves without a test set.

    Parameters
    ----------
    classifier : classifier
        From any library. If it is not fitted, a copy of it is.
    X : table of shape (n_rows, n_columns)
        The training rows.
    y : sequence of shape (n_rows,)
        The true class of each row.
    sample_weight : sequence of shape (n_rows,), optional
        How many times each row counts. Rows of weight zero are left out of the result.
    cv : splitter, int, "later" or iterable of (train, test) positions, optional
        How to split the rows. It may be any of scikit-learn's splitters. A number means
        `StratifiedKFold`, or `GroupKFold` if there are `groups`. "later" takes `groups` as periods
        of time, and predicts each block of periods from the earlier ones. Rows that no split tests
        are not scored, and a row that several splits test gets the mean of its scores.
    groups : sequence of shape (n_rows,) or the name of a column, optional
        Each row's group, such as its hospital. Without `cv`, whole groups are held out.
    folds : int, default=10
        The number of folds when there is no `cv`. Without `groups` they are stratified, and the
        same for all models.
    max_refits : int, default=20
        The most refits for the leave-one-out of one posterior. If more rows need a refit, each
        refit leaves out several.
    random_state : int or NumPy generator, default=0
        The seed that assigns rows to those folds.

    Returns
    -------
    xarray.Dataset
        Its attribute `validation` names the method, and its variables are:

        - `probability`: by row and class. The functions of `bayesclf.decision` take it.
        - `elpd`: the log probability of each row's true class.
        - `pareto_k`, `refitted`: each row's Pareto k, and whether it needed a refit.

        With `cv` or `groups`, it has only the rows that some split tests. `position` then gives
        each row's place in `X`, and `repeats` says how many splits tested it. `probability` and
        `elpd` are each the mean over those splits.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import bayesclf as bc
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> rows = bc.out_of_sample(bc.LDA(method="exact"), X, y)
    >>> rows["probability"][70].values.round(2)
    array([0.  , 0.19, 0.81])
    >>> costs = bc.decision.realised_cost(rows["probability"], y)
    >>> costs[["cost", "se"]].head(1).round(2)
                  cost    se
    rule
    minimum risk  0.02  0.01
    """
    import xarray as xr

    data = Data.read(X, y, sample_weight)
    check_settings(folds, max_refits)
    positions = np.flatnonzero(data.counted)
    if splits := read_splits(cv, groups, data, folds):
        found, positions = over_splits(classifier, data, splits), positions[splits.scored]
    else:
        assignment = assign_folds(data, folds, random_state)
        found = predict_left_out(fitted(classifier, data), data, assignment, max_refits)
    warn_of_refits({"The classifier": classifier}, data, has_splits=splits is not None)
    if found.fault:
        warn(f"The scores may mislead. {found.fault}")
    index, each = data.counted.index[positions], found.predictions
    truth = read_truth(data.given_labels[positions], index, found.classes)
    variables = {
        "probability": (("row", "class"), np.exp(found.log_p)),
        "elpd": ("row", each.by_row(each.log_scores(truth))),
        "pareto_k": ("row", np.full(len(truth), found.pareto_k)),
        "refitted": ("row", np.full(len(truth), found.refitted)),
    }
    if splits:
        variables |= {"position": ("row", positions), "repeats": ("row", np.bincount(each.rows))}
    coords = row_coords(index) | {"class": found.classes}
    return xr.Dataset(variables, coords, {"validation": found.scheme})


def check_settings(folds: int, max_refits: int) -> None:
    check_count("folds", folds, least=2)
    check_count("max_refits", max_refits, least=0)


def predict_left_out(
    classifier: Any, data: Data, assignment: Array, max_refits: int
) -> OutOfSample:
    if ((data.weights > 1) & (data.weights % 1 > 0)).any():
        warn(
            "A weight counts copies of a row, and only one copy is left out. These weights are no "
            "counts, so the scores are optimistic; score on other rows, with held_out=True."
        )
    if not has_posterior(classifier):
        return over_folds(classifier, data, assignment)
    fit = fit_of(classifier)
    if _learns_its_terms(fit):
        # Leave-one-out would keep the pairs, knots and scales that every row helped to choose.
        for member, task in fit.tasks(
            Observed.read(data.X, data.labels, data.weights, fit.classes)
        ):
            training_rows(member, task)
        return over_folds(classifier, data, assignment)
    found = _leave_one_out(fit, data, max_refits)
    if _prior_leak(fit) <= _MOST_LEAK:
        return found
    # Whole new fits rescale the prior, and exact ones are cheap.
    if fit.posterior.method == "exact" and pd.Series(data.labels).value_counts().min() > 1:
        rows = len(data.labels)
        cheap = rows <= _MOST_FOLDS and classifier.n_features_in_ <= _MOST_FOLDS
        cheap &= fit.members[0].settings.prior != "auto"
        return over_folds(classifier, data, np.arange(rows) if cheap else assignment)
    warn(
        "With so many features for so few rows, leave-one-out is optimistic, since the prior took "
        "its scale from every row. Score on other rows, with held_out=True."
    )
    return found


def on_test_rows(classifier: Any, data: Data) -> OutOfSample:
    if not is_fitted(classifier):
        raise InputError("It is not fitted. Fit it to other rows than these held-out ones.")
    return OutOfSample(classifier.classes_, log_probabilities(classifier, data.X), "held-out rows")


def _learns_its_terms(fit: AnyFit) -> bool:
    """Whether it has a curve or a scale for every term, and can be fitted again."""
    first = fit.members[0]
    if fit.posterior.method == "imported" or not isinstance(first.model, Logistic):
        return False
    has_curves = any(term.dense for term in first.design.random_effects)
    return has_curves or first.settings.prior == "auto"


def _prior_leak(fit: AnyFit) -> float:
    model, fingerprint = fit.members[0].model, fit.members[0].fingerprint
    if fingerprint is None or not isinstance(model, PriorLeaks):
        return 0.0
    return model.prior_leak(rows=fingerprint[:, 0].sum())


def _leave_one_out(fit: AnyFit, data: Data, max_refits: int) -> OutOfSample:
    observed = Observed.read(data.X, data.labels, data.weights, fit.classes)
    log_p, pareto_k, together = leave_one_out(fit, observed, max_refits)
    if (improper := np.isnan(log_p).any(axis=1)).any():
        raise InputError(
            f"Without {name_rows(data.index, improper)}, the flat prior leaves no proper "
            'posterior. Use prior="weak".'
        )
    if fit.posterior.method == "exact":
        return OutOfSample(fit.classes, log_p, "leave-one-out, exact")
    if (bad := unreliable(pareto_k, fit.posterior.size) & (together == 0)).any():
        remedy = "Allow refits with max_refits."
        if fit.posterior.method == "imported":
            remedy = (
                "Draws from with_posterior cannot be refitted; use held_out=True on other rows."
            )
        warn(
            f"Leave-one-out is unreliable, and likely optimistic, for {name_rows(data.index, bad)}"
            f": Pareto k is up to {pareto_k.max():.2f}. {remedy}"
        )
    scheme = "leave-one-out, " + ("refits" if together.all() else "PSIS")
    if together.max() > 1:
        scheme += f"; up to {together.max()} rows a refit"
    return OutOfSample(fit.classes, log_p, scheme, pareto_k, together > 0)
