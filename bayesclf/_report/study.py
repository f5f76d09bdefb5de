"""Fitting several classifiers to one table, and scoring them on rows they have not seen."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from bayesclf._comparison import metrics
from bayesclf._data.labels import locate, spelling
from bayesclf._data.source import as_source
from bayesclf._data.targets import read_truth
from bayesclf._errors import BayesclfError, BayesclfWarning, InputError, warn
from bayesclf._estimators.training import Training
from bayesclf._loss import LossMatrix, losses_for
from bayesclf._numerics import Array, mean_and_error
from bayesclf.decision._problem import Problem


@dataclass(frozen=True)
class Split:
    X: pd.DataFrame
    y: pd.Series
    X_test: pd.DataFrame
    truth: Array  # each test row's position in `classes`
    classes: Array
    origin: str

    @property
    def features(self) -> pd.DataFrame:
        return pd.concat([self.X, self.X_test.filter(self.X.columns)])


@dataclass
class Result:
    """One classifier's part of the report: its results, or why there are none."""

    name: str
    classifier: Any
    failure: str | None = None
    warnings: list[str] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    decisions: Any = None
    outcomes: Any = None  # counts (action, true class)
    estimates: Any = None


def hold_out(X: pd.DataFrame, y: pd.Series, training: Training, seed: int) -> Split:
    """Hold out a quarter of each class, rounded down, so that every class is trained on."""
    codes, rng = training.rows.y, np.random.default_rng(seed)
    held = np.zeros(len(codes), dtype=bool)
    for k in range(len(training.classes)):
        members = np.flatnonzero(codes == k)
        held[rng.choice(members, len(members) // 4, replace=False)] = True
    if not held.any():
        raise InputError("No class has four rows, so none can be held out. Give a --test file.")
    origin = "a random quarter of each class, held out"
    return Split(X[~held], y[~held], X[held], codes[held], training.classes, origin)


def given_split(
    X: pd.DataFrame, y: pd.Series, test: pd.DataFrame, training: Training, origin: str
) -> Split:
    if test.empty:
        raise InputError("It has no rows to score. Add some, or leave out --test.")
    training.schema.encode(as_source(test), "the report", "cannot inform the prediction")
    truth = read_truth(test[y.name], test.index, training.classes)
    return Split(X, y, test.drop(columns=y.name), truth, training.classes, origin)


def run(
    classifiers: Mapping[str, Any],
    split: Split,
    loss: LossMatrix | None,
    announce: Callable[[str], None],
) -> list[Result]:
    """One model's failure is reported beside the others; only if all fail is it an error."""
    losses_for(loss, split.classes.tolist())  # refuse a wrong loss before any sampling
    results = [Result(name, classifier) for name, classifier in classifiers.items()]
    for result in results:
        announce(result.name)
        try:
            with _recording(result.warnings):
                _study(result, split, loss)
        except BayesclfError as error:
            result.failure = str(error)
    if all(result.failure for result in results):
        raise InputError(str(results[0].failure))
    for result in results:
        if result.failure:
            warn(f"{result.name} could not be fitted. {result.failure}")
    return results


def baseline_loss(split: Split, loss: LossMatrix | None) -> tuple[Any, float]:
    """The best action that ignores the features, and its mean loss on the test rows."""
    losses, actions = losses_for(loss, split.classes.tolist())
    best = losses[:, locate(split.y, split.classes)].mean(axis=1).argmin()
    return actions[best], float(losses[best, split.truth].mean())


def _study(result: Result, split: Split, loss: LossMatrix | None) -> None:
    classifier, truth = result.classifier.fit(split.X, split.y), split.truth
    log_p = classifier.predict_log_proba(split.X_test)
    p, weights = np.exp(log_p), np.ones(len(truth))
    problem = Problem.read(pd.DataFrame(p, split.X_test.index, split.classes), loss, split.classes)
    result.decisions = problem.decisions()
    losses, actions, chosen = problem.losses, problem.actions, problem.best
    scores = metrics.scores(log_p, truth, weights)
    cost, error = mean_and_error(losses[chosen, truth], weights)
    result.scores = {
        "accuracy": scores["accuracy"],
        "log loss": scores["log_loss"],
        "Brier score": scores["brier"],
        "AUC": _mean_auc(truth, p),
        "mean loss": cost,
        "its standard error": error,
    }
    counts = np.zeros(losses.shape, dtype=int)
    np.add.at(counts, (chosen, truth), 1)
    result.outcomes = pd.DataFrame(
        counts, [*map(spelling, actions)], [*map(spelling, split.classes)]
    )
    result.estimates = _estimates(classifier, split, result.warnings)


def _mean_auc(truth: Array, p: Array) -> float:
    present = np.unique(truth)
    if len(present) < 2:
        return np.nan
    return float(np.mean([roc_auc_score(truth == k, p[:, k]) for k in present]))


def _estimates(classifier: Any, split: Split, notes: list[str]) -> pd.DataFrame:
    """The two point estimates and, after sampling, the posterior summary."""
    setting = "estimator__method" if hasattr(classifier, "estimator") else "method"
    columns, own = [], classifier.get_params()[setting]
    for method in ("mle", "map"):
        try:
            other = clone(classifier).set_params(**{setting: method})
            point = classifier if method == own else other.fit(split.X, split.y)
        except BayesclfError as error:
            notes.append(f"The {method.upper()} column is left out. {error}")
        else:
            columns.append(point.summary()["mean"].rename(method.upper()))
    if own not in ("mle", "map"):
        columns.append(classifier.summary().drop(columns="mcse_mean"))
    return pd.concat(columns, axis=1)


@contextmanager
def _recording(messages: list[str]) -> Iterator[None]:
    """Keep warnings for the page, and still let them through."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", BayesclfWarning)
        yield
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        messages.append(message)
        warn(message)
