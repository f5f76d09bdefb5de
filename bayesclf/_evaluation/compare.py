"""A table that ranks classifiers by how well they predict rows that they have not seen."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from bayesclf._core.errors import BayesclfError, InputError, quote, warn
from bayesclf._core.numerics import mean_and_error
from bayesclf._data.labels import align, places
from bayesclf._data.targets import read_truth
from bayesclf._estimators.classifier import Classifier
from bayesclf._evaluation import metrics, validation
from bayesclf._evaluation.inputs import Data, assign_folds, ready
from bayesclf._evaluation.stacking import check_named, stacking_weights
from bayesclf._evaluation.validation import Validation
from bayesclf._inference.diagnostics import Diagnosis
from bayesclf.decision._loss import losses_for
from bayesclf.decision._problem import Problem


def compare(
    models: Mapping[Any, Any],
    X: Any,
    y: Any,
    *,
    loss: Any = None,
    sample_weight: Any = None,
    held_out: bool = False,
    folds: int = 10,
    max_refits: int = 20,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Rank classifiers, generative or not, by their out-of-sample log p(y | x).

    A posterior is scored by leave-one-out: in closed form if it has one, and otherwise by
    Pareto-smoothed importance sampling, with refits for the rows where that is unreliable. A
    point estimate, or a classifier from elsewhere, is scored by cross-validation.

    Parameters
    ----------
    models : mapping
        `{name: classifier}`. One that is not fitted yet is fitted, as a copy.
    X, y, sample_weight
        The data that the classifiers were fitted to.
    loss : LossMatrix, optional
        Adds the `cost` of the minimum-risk decisions, and `cost_se`.
    held_out : bool
        Whether `X` and `y` are test rows instead, which are simply predicted.
    folds, random_state
        For cross-validation. The folds are stratified, and the same for all models.
    max_refits : int
        The most refits for one posterior. If more rows need one, each leaves out several.

    Returns
    -------
    DataFrame
        By name, best first. `elpd` is the sum over rows of log p(y | x), with standard error `se`.
        `elpd_diff` is that less the best model's, and `diff_se` comes from the differences row by
        row. `weight` is for `Stack`. `log_loss`, `brier`, `calibration_error` and `accuracy` are
        means over the rows. `pareto_k` is the largest, and `refitted` counts rows. `ok` is
        `diagnose().ok`, and `validation` names the method.
    """
    check_named(models)
    validation.check_settings(folds, max_refits)
    data = Data.read(X, y, sample_weight)
    assignment = assign_folds(data, folds, random_state)
    found, fitted = {}, {}
    for name, classifier in models.items():
        with _about(name):
            fitted[name] = classifier if held_out else ready(classifier, data)
    for name, classifier in fitted.items():
        if hasattr(classifier, "classes_"):  # refuse a wrong loss before any refit
            losses_for(loss, classifier.classes_.tolist(), data.counted.index)
        with _about(name):
            if held_out:
                found[name] = validation.on_test_rows(classifier, data)
            else:
                found[name] = validation.validate(classifier, data, assignment, max_refits)
    return tabulate(fitted, found, data, loss)


def tabulate(
    fitted: Mapping[Any, Any], found: Mapping[Any, Validation], data: Data, loss: Any
) -> pd.DataFrame:
    classes, size = next(iter(found.values())).classes, data.weights.sum()
    truth = read_truth(data.labels, data.index, classes)
    losses, actions = losses_for(loss, classes.tolist(), data.counted.index)
    losses = losses[data.counted.to_numpy()] if losses.ndim == 3 else losses
    pointwise, table = {}, {}
    for name, result in found.items():
        order = align(list(result.classes), list(classes), f"Model {quote(name)}")
        log_p = result.log_p.take(order, axis=1)
        pointwise[name] = log_p[np.arange(len(truth)), truth]
        if (ruled_out := np.isneginf(pointwise[name])).any():
            warn(
                f"Model {quote(name)} gives probability zero to the true class of "
                f"{places(data.index, ruled_out)}, so its elpd is -inf. Give it a prior."
            )
        table[name] = metrics.scores(log_p, truth, data.weights)
        if loss is not None:
            problem = Problem(pd.DataFrame(np.exp(log_p)), losses, actions, zero_one=False)
            incurred = problem.incurred(truth)
            table[name]["cost"], table[name]["cost_se"] = mean_and_error(incurred, data.weights)

    ranked = sorted(table, key=lambda name: table[name]["log_loss"])
    weights = stacking_weights(np.column_stack([pointwise[name] for name in ranked]), data.weights)
    rows = []
    for name, weight in zip(ranked, weights, strict=True):
        with np.errstate(invalid="ignore"):
            difference = pointwise[name] - pointwise[ranked[0]]
        sums = [*mean_and_error(pointwise[name], data.weights)]
        sums += mean_and_error(difference, data.weights)
        verdict = _diagnose(fitted[name])
        if verdict is not None and not verdict.ok:
            warn(f"The scores of model {quote(name)} may mislead. {' '.join(verdict.reasons)}")
        rows.append(
            dict(zip(("elpd", "se", "elpd_diff", "diff_se"), size * np.array(sums), strict=True))
            | {"weight": weight, **table[name]}
            | {"pareto_k": np.max(found[name].pareto_k), "refitted": np.sum(found[name].refitted)}
            | {"ok": verdict is None or verdict.ok, "validation": found[name].scheme}
        )
    return pd.DataFrame(rows, pd.Index(ranked, name="model", tupleize_cols=False))


def _diagnose(classifier: Any) -> Diagnosis | None:
    if isinstance(classifier, Pipeline):
        return _diagnose(classifier[-1])
    return classifier.diagnose() if isinstance(classifier, Classifier) else None


@contextmanager
def _about(name: Any) -> Iterator[None]:
    try:
        yield
    except (BayesclfError, TypeError, ValueError) as error:
        kind = InputError if isinstance(error, TypeError | ValueError) else type(error)
        raise kind(f"Model {quote(name)}: {error}") from error
