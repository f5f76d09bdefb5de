"""Fit, validate and rank: the one loop behind `compare`, its command and the report."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesclf._core.errors import FAILURES, InputError, cause, quote, warn
from bayesclf._core.numerics import Array
from bayesclf._data.labels import align, name_rows
from bayesclf._data.targets import read_truth
from bayesclf._evaluation import metrics
from bayesclf._evaluation.baseline import worse_than_proportions
from bayesclf._evaluation.cross_validation import over_splits
from bayesclf._evaluation.groups import clustered_mean_and_error
from bayesclf._evaluation.inputs import Data, assign_folds
from bayesclf._evaluation.out_of_sample import on_test_rows, predict_left_out
from bayesclf._evaluation.predictions import OutOfSample, Predictions
from bayesclf._evaluation.splits import Splits, read_splits
from bayesclf._evaluation.stacking import stacking_weights
from bayesclf._evaluation.wrappers import diagnosis_of
from bayesclf.decision._loss import loss_on, losses_for
from bayesclf.decision._problem import Problem


class Failure(NamedTuple):
    stage: str  # "fitted" or "scored": what the classifier could not be
    cause: str


@dataclass
class Study:
    """Classifiers by name, scored on the same rows in the same way."""

    data: Data
    loss: Any
    folds: int
    max_refits: int
    random_state: Any
    held_out: bool = False  # whether the rows are test rows, rather than those of the fits
    cv: Any = None
    groups: Any = None
    splits: Splits | None = field(init=False)
    # The rows that `found` has. Its `counted` marks them among all the rows that were given.
    scored: Data = field(init=False)
    fitted: dict[Any, Any] = field(default_factory=dict)
    found: dict[Any, OutOfSample] = field(default_factory=dict)
    failures: dict[Any, Failure] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.held_out and not (self.cv is None and self.groups is None):
            raise InputError(
                "Test rows are predicted by the fits as they are, but cv and groups ask for new "
                "fits to parts of the rows. Give held_out=True or those, not both."
            )
        self.loss = loss_on(self.loss, self.data.given_X)
        self.splits = read_splits(self.cv, self.groups, self.data, self.folds)
        self.scored = self.data.only(self.splits.scored) if self.splits else self.data

    def run(
        self,
        names: Iterable[Any],
        fit: Callable[[Any], Any],
        context: Callable[[Any], AbstractContextManager[Any]] = nullcontext,
        survive: tuple[type[BaseException], ...] = FAILURES,
    ) -> None:
        """Score `fit(name)` within `context(name)`. Errors to `survive` become `failures`."""
        assignment = assign_folds(self.data, self.folds, self.random_state)
        for name in names:
            try:
                with context(name):
                    self.fitted[name] = classifier = fit(name)
                    self.found[name] = self._predict(classifier, assignment)
            except survive as error:
                stage = "scored" if name in self.fitted else "fitted"
                self.failures[name] = Failure(stage, cause(error))

    def mean_and_error(self, values: Array) -> tuple[float, float]:
        """Of a value for each scored row. The error allows for the weights and for any groups."""
        groups = self.splits.groups if self.splits else None
        return clustered_mean_and_error(values, self.scored.weights, groups)

    def table(self) -> pd.DataFrame:
        """That of `compare`, for the classifiers that did not fail."""
        data, first = self.scored, next(iter(self.found.values()))
        truth, size = read_truth(data.labels, data.index, first.classes), data.weights.sum()
        losses, actions = losses_for(self.loss, first.classes.tolist(), data.counted.index)
        # All the classifiers have predictions for the same rows, in the same order.
        rows, by_row = first.predictions.rows, first.predictions.by_row
        weights = data.weights[rows] * first.predictions.shares
        losses = losses[data.counted.to_numpy()][rows] if losses.ndim == 3 else losses
        scores, table = {}, {}
        for name, found in self.found.items():
            order = align(list(found.classes), list(first.classes), f"Model {quote(name)}")
            each = Predictions(found.predictions.log_p.take(order, axis=1), rows)
            scores[name] = each.log_scores(truth)
            table[name] = metrics.compute_metrics(each.log_p, truth[rows], weights)
            self._warn_of_poor_scores(name, by_row(scores[name]), truth)
            if self.loss is not None:
                problem = Problem(pd.DataFrame(np.exp(each.log_p)), losses, actions, zero_one=False)
                incurred = by_row(problem.incurred(truth[rows]))
                table[name]["cost"], table[name]["cost_se"] = self.mean_and_error(incurred)

        ranked = sorted(table, key=lambda name: table[name]["log_loss"])
        mixture = stacking_weights(np.column_stack([scores[name] for name in ranked]), weights)
        lines = []
        for name, weight in zip(ranked, mixture, strict=True):
            with np.errstate(invalid="ignore"):
                difference = scores[name] - scores[ranked[0]]
            means = [*self.mean_and_error(by_row(scores[name]))]
            means += self.mean_and_error(by_row(difference))
            sums = zip(("elpd", "se", "elpd_diff", "diff_se"), size * np.array(means), strict=True)
            lines.append({**dict(sums), "weight": weight, **table[name], **self._checks(name)})
        return pd.DataFrame(lines, pd.Index(ranked, name="model", tupleize_cols=False))

    def _predict(self, classifier: Any, assignment: Array) -> OutOfSample:
        if self.held_out:
            return on_test_rows(classifier, self.data)
        if self.splits:
            return over_splits(classifier, self.data, self.splits)
        return predict_left_out(classifier, self.data, assignment, self.max_refits)

    def _warn_of_poor_scores(self, name: Any, log_scores: Array, truth: Array) -> None:
        data, subject = self.scored, f"Model {quote(name)}"
        if (ruled_out := np.isneginf(log_scores)).any():
            warn(
                f"{subject} gives probability zero to the true class of "
                f"{name_rows(data.index, ruled_out)}, so its elpd is -inf, and its log loss worse "
                "than that of the class proportions alone. Give it a prior, or smooth its "
                "probabilities."
            )
            return
        log_loss = -np.average(log_scores, weights=data.weights)
        if worse := worse_than_proportions(
            subject, self.fitted[name], log_loss, truth, data.weights
        ):
            warn(worse)

    def _checks(self, name: Any) -> dict[str, Any]:
        """The last columns, which say how a classifier was scored and how reliably."""
        found, verdict = self.found[name], diagnosis_of(self.fitted[name])
        if fault := found.fault if verdict.ok else " ".join(verdict.reasons):
            warn(f"The scores of model {quote(name)} may mislead. {fault}")
        return {
            "pareto_k": np.max(found.pareto_k),
            "refitted": np.sum(found.refitted),
            "ok": not fault,
            "validation": found.scheme,
        }
