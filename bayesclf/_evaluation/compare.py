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
    """Rank classifiers by how well they predict the classes of rows that they have not seen.

    The score is log p(y | x), so generative and discriminative models are on one scale.

    A classifier with a posterior is scored by leave-one-out. That is done in closed form if there
    is one, and otherwise by Pareto-smoothed importance sampling, with refits for the rows where
    that is unreliable. A point estimate, a model that learns its terms from the data, or a
    classifier from another library is scored by cross-validation. With `cv` or `groups`, every
    classifier is instead fitted anew to the training rows of each split. See
    docs/reference/comparison.md.

    It warns if a classifier predicts worse than the class proportions alone, if one was fitted to
    other rows than these (you may have meant `held_out=True`), and if held-out rows are those of a
    fit.

    Parameters
    ----------
    models : mapping
        `{name: classifier}`. If one is not fitted, a copy of it is. Yours are never changed.
    X : table of shape (n_rows, n_columns)
        The training rows, or with `held_out=True` the test rows.
    y : sequence of shape (n_rows,)
        The true class of each row.
    loss : LossMatrix, optional
        If given, the table also has the cost of the decisions of least expected loss.
    sample_weight : sequence of shape (n_rows,), optional
        How many times each row counts. By default each counts once.
    cv : splitter, int, "later" or iterable of (train, test) positions, optional
        How to split the rows. It may be any of scikit-learn's splitters. A number means
        `StratifiedKFold`, or `GroupKFold` if there are `groups`. "later" takes `groups` as periods
        of time, and predicts each block of periods from the earlier ones. Rows that no split tests
        are not scored, and a row that several splits test gets the mean of its scores.
    groups : sequence of shape (n_rows,) or the name of a column, optional
        Each row's group, such as its hospital. Without `cv`, whole groups are held out, in up to
        `folds` folds. The standard errors allow for the rows of a group being alike.
    held_out : bool, default=False
        Whether `X` and `y` are test rows, which the fitted classifiers simply predict.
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
    DataFrame
        A row for each model, the best first, with these columns:

        - `elpd`, `se`: the sum of log p(y | x) over the rows, and its standard error. Higher is
          better.
        - `elpd_diff`, `diff_se`: the difference from the best model, and the standard error of the
          differences row by row.
        - `weight`: the model's stacking weight, for `Stack`.
        - `log_loss`, `brier`, `calibration_error`, `accuracy`: means over the rows.
        - `cost`, `cost_se`: with a `loss`, the mean loss and its standard error.
        - `pareto_k`, `refitted`: the largest Pareto k, and how many rows needed a refit.
        - `ok`: whether the fit, and that of each split, passes `diagnose`.
        - `validation`: the method or splitter that left the rows out.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import bayesclf as bc
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> models = {
    ...     "lda": bc.LDA(method="exact"),
    ...     "naive": bc.NaiveBayes(method="exact"),
    ... }
    >>> table = bc.compare(models, X, y)
    >>> table[["elpd_diff", "diff_se", "log_loss", "accuracy"]].round(2)
           elpd_diff  diff_se  log_loss  accuracy
    model
    lda         0.00     0.00      0.05      0.98
    naive     -11.43     6.16      0.13      0.95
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
