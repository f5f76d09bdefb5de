"""`bayesclf.validate`: from what the user gives to a result."""

from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from bayesclf._app.validation.evidence import Evidence
from bayesclf._app.validation.result import Validation
from bayesclf._core.errors import InputError, check_share, named, warn
from bayesclf._core.unicode import refusing_surrogates
from bayesclf._data.source import as_source, foreign_source
from bayesclf._estimators.access import find_fit, uncalibrated
from bayesclf._evaluation.baseline import worse_than_proportions
from bayesclf._evaluation.fitted_rows import has_seen
from bayesclf._evaluation.inputs import Data
from bayesclf._evaluation.validation.figures import Positives
from bayesclf._evaluation.validation.scored import (
    Scored,
    event_position,
    is_classifier,
    later_of_two,
)
from bayesclf._evaluation.validation.subgroups import read_subgroups
from bayesclf.decision._loss import LossMatrix, loss_on


@refusing_surrogates()
def validate(
    classifier: Any,
    X: Any = None,
    y: Any = None,
    loss: Any = None,
    positive: Any = None,
    by: Any = None,
    *,
    capacity: Any = None,
    sample_weight: Any = None,
    classes: Any = None,
    prob: float = 0.95,
    title: str | None = None,
) -> Validation:
    """Score a fitted classifier, or any probabilities, on new rows.

    It measures discrimination, calibration and the cost of the decisions, each with a confidence
    interval, and looks for columns that have shifted since training. Nothing is refitted.

    Parameters
    ----------
    classifier : fitted classifier, or probabilities
        A classifier from any library. Or probabilities, with a column for each class or for the
        positive class alone.
    X : table of shape (n_rows, n_columns), optional
        The new rows. With probabilities it is needed only if `by` or the loss names a column.
    y : sequence of shape (n_rows,)
        The true class of each row.
    loss : LossMatrix or path, optional
        The losses, which set the decisions and so the threshold. By default every mistake costs 1.
    positive : class, optional
        The class that counts as the event. By default it is the last of two sorted classes. With
        more classes, each is scored against the rest.
    by : str or sequence of shape (n_rows,), optional
        Each row's subgroup, or the column of `X` that holds it.
    capacity : mapping, optional
        The most of these rows that may get an action, such as `{"call": 500}`.
    sample_weight : sequence of shape (n_rows,), optional
        How many times each row counts. By default each counts once.
    classes : sequence, optional
        The class of each column of unlabelled probabilities. By default they are those of `loss`,
        or else the sorted labels in `y`.
    prob : float, default=0.95
        The confidence level of the intervals.
    title : str, optional
        The heading of the page.

    Returns
    -------
    Validation
        The metrics and tables, and an HTML page of them.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> import bayesclf as bc
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> X = X[["mean radius", "mean texture"]]
    >>> y = y.map({0: "malignant", 1: "benign"})
    >>> clf = bc.LogisticRegression().fit(X[::2], y[::2])
    >>> result = bc.validate(clf, X[1::2], y[1::2])
    >>> result.metrics.loc[["auc", "calibration_slope", "ppv"]].round(2)
                       estimate    se  lower  upper
    metric
    auc                    0.93  0.02   0.89   0.96
    calibration_slope      0.67  0.08   0.51   0.83
    ppv                    0.88  0.03   0.79   0.93
    """
    check_share("prob", prob)
    if y is None and not is_classifier(classifier):
        X, y = None, X
    if isinstance(loss, str | PathLike):
        loss = LossMatrix.read(loss)
    loss = loss_on(loss, X)
    given = {"loss": loss, "positive": positive, "classes": classes, "sample_weight": sample_weight}
    scored = Scored.read(classifier, X, y, capacity=capacity, **given)
    index, fit = scored.problem.table.index, find_fit(uncalibrated(classifier))
    if X is not None and len(foreign_source(X).index) != len(index):
        raise InputError(
            f"X has {len(foreign_source(X).index):,} rows, but there are probabilities for "
            f"{len(index):,}. Give both for the same rows."
        )
    if positive is None and len(scored.classes) == 2:
        positive = later_of_two(scored.classes)
    evidence = Evidence(
        scored,
        event_position(positive, scored.classes),
        Positives.of(scored),
        prob,
        model=_name(classifier),
        schema=None if fit is None else fit.design.schema,
        source=None if fit is None else as_source(X),
        subgroups=None if by is None else read_subgroups(by, X, index),
    )
    if not (counted := scored.weights > 0).all():
        evidence = evidence.rows(counted)
    cautions = _cautions(evidence, classifier)
    if is_classifier(classifier):
        data = Data.read(X, np.asarray(scored.classes)[scored.truth], scored.weights)
        if has_seen(uncalibrated(classifier), data):
            cautions.append(
                "These are the rows that the classifier was fitted to, so the figures are "
                "optimistic. Score other rows, or the probabilities from bayesclf.out_of_sample."
            )
        elif uncalibrated(classifier) is not classifier:
            evidence = replace(evidence, is_mended_on_them=has_seen(classifier, data))
    for caution in cautions:
        warn(caution)
    return Validation(evidence, cautions, title)


def _name(classifier: Any) -> str:
    if not is_classifier(classifier):
        return ""
    name = type(uncalibrated(classifier)).__name__
    return name if uncalibrated(classifier) is classifier else f"recalibrated {name}"


def _cautions(evidence: Evidence, classifier: Any) -> list[str]:
    scored, cautions = evidence.scored, []
    truth, weights = scored.truth, scored.weights
    if len(absent := np.setdiff1d(np.arange(len(scored.classes)), truth)):
        cautions.append(
            f"These rows have none of {named('class', scored.classes[absent])}, so the figures "
            "that need it are NaN. Score rows of every class."
        )
    log_loss = -np.average(scored.log_p[np.arange(len(truth)), truth], weights=weights)
    if worse := worse_than_proportions("The model", classifier, log_loss, truth, weights):
        cautions.append(worse)
    return cautions
