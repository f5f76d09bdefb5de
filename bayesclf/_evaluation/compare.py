"""A table that ranks classifiers by how well they predict rows that they have not seen."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import pandas as pd

from bayesclf._core.errors import BayesclfError, InputError, quote
from bayesclf._data.targets import sorted_classes
from bayesclf._estimators.access import is_fitted
from bayesclf._estimators.stack import check_named
from bayesclf._evaluation.inputs import Data
from bayesclf._evaluation.out_of_sample import check_settings
from bayesclf._evaluation.study import Study
from bayesclf._evaluation.wrong_rows import warn_of_refits, warn_of_seen_rows
from bayesclf._inference.predictive.extrapolation import one_extrapolation_warning
from bayesclf.decision._loss import losses_for


def compare(
    models: Mapping[Any, Any],
    X: Any,
    y: Any,
    *,
    loss: Any = None,
    sample_weight: Any = None,
    cv: Any = None,
    groups: Any = None,
    held_out: bool = False,
    folds: int = 10,
    max_refits: int = 20,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Rank classifiers, generative or not, by their out-of-sample log p(y | x).

    A posterior is scored by leave-one-out: in closed form if it has one, and otherwise by
    Pareto-smoothed importance sampling, with refits for the rows where that is unreliable. A
    point estimate, or a classifier from elsewhere, is scored by cross-validation. With `cv` or
    `groups`, every classifier is instead fitted anew to the training rows of each split.

    It warns if a classifier predicts worse than the class proportions alone; if one was fitted to
    other rows, so that these may be meant as test rows; and if held-out rows are those of a fit.

    Parameters
    ----------
    models : mapping
        `{name: classifier}`. One that is not fitted yet is fitted, as a copy.
    X, y, sample_weight
        The data that the classifiers were fitted to.
    loss : LossMatrix, optional
        Adds the `cost` of the minimum-risk decisions, and `cost_se`.
    cv : splitter, int, "later" or iterable of (train, test) positions, optional
        Any of scikit-learn's splitters. A number means `StratifiedKFold`, or with `groups`
        `GroupKFold`. "later" takes `groups` for periods, and predicts each block of them from
        the earlier ones. Rows that no split tests are not scored, and a row that several test
        gets the mean of its scores.
    groups : sequence of shape (row,), or the name of a column, optional
        Such as each row's hospital. Without `cv`, whole groups are held out, in up to `folds`
        folds. The standard errors allow for the rows of a group being alike.
    held_out : bool
        Whether `X` and `y` are test rows instead, which are simply predicted.
    folds, random_state
        For cross-validation without `cv`. The folds are stratified, and the same for all models.
    max_refits : int
        The most refits for one posterior. If more rows need one, each leaves out several.

    Returns
    -------
    DataFrame
        By name, best first. `elpd` is the sum over rows of log p(y | x), with standard error `se`.
        `elpd_diff` is that less the best model's, and `diff_se` comes from the differences row by
        row. `weight` is for `Stack`. `log_loss`, `brier`, `calibration_error` and `accuracy` are
        means over the rows. `pareto_k` is the largest, and `refitted` counts rows. `ok` is
        `diagnose().ok`, also of each split's fit, and `validation` names the method or splitter.
    """
    check_named(models)
    check_settings(folds, max_refits)
    data = Data.read(X, y, sample_weight)
    study = Study(data, loss, folds, max_refits, random_state, held_out, cv, groups)
    # All are fitted first, so that a fault in the last or in the loss shows before any slow refit.
    # Splits have no use for a fit to all the rows.
    ready = {}
    for name, classifier in models.items():
        with _about(name):
            is_ready = is_fitted(classifier) or held_out or study.splits
            ready[name] = classifier if is_ready else data.fit(classifier)
        if study.splits:
            losses_for(study.loss, sorted_classes(data.labels)[0].tolist(), data.counted.index)
        elif hasattr(ready[name], "classes_"):
            losses_for(study.loss, ready[name].classes_.tolist(), data.counted.index)
    # Folds give no such warning, and must not add to it.
    with one_extrapolation_warning() if held_out else nullcontext():
        study.run(ready, fit=ready.get, context=_about, survive=())
    # Only now, since a refusal would say more than these warnings.
    given = {f"Model {quote(name)}": classifier for name, classifier in models.items()}
    if held_out:
        warn_of_seen_rows(given, data)
    else:
        warn_of_refits(given, data, has_splits=study.splits is not None)
    return study.table()


@contextmanager
def _about(name: Any) -> Iterator[None]:
    try:
        yield
    except (BayesclfError, TypeError, ValueError) as error:
        kind = InputError if isinstance(error, TypeError | ValueError) else type(error)
        raise kind(f"Model {quote(name)}: {error}") from error
