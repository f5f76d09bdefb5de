"""Fit, validate and rank: the one loop behind `compare`, its command and the report."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from bayesclf._core.errors import FAILURES, cause, quote, warn
from bayesclf._core.numerics import mean_and_error
from bayesclf._data.labels import align, name_rows
from bayesclf._data.targets import read_truth
from bayesclf._estimators.classifier import Classifier
from bayesclf._evaluation import metrics
from bayesclf._evaluation.inputs import Data, assign_folds
from bayesclf._evaluation.out_of_sample import OutOfSample, on_test_rows, predict_left_out
from bayesclf._evaluation.stacking import stacking_weights
from bayesclf._inference.diagnostics import Diagnosis
from bayesclf.decision._loss import losses_for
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
    fitted: dict[Any, Any] = field(default_factory=dict)
    found: dict[Any, OutOfSample] = field(default_factory=dict)
    failures: dict[Any, Failure] = field(default_factory=dict)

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
                    if self.held_out:
                        self.found[name] = on_test_rows(classifier, self.data)
                    else:
                        found = predict_left_out(classifier, self.data, assignment, self.max_refits)
                        self.found[name] = found
            except survive as error:
                stage = "scored" if name in self.fitted else "fitted"
                self.failures[name] = Failure(stage, cause(error))

    def table(self) -> pd.DataFrame:
        """That of `compare`, for the classifiers that did not fail."""
        fitted, found, data, loss = self.fitted, self.found, self.data, self.loss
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
                    f"{name_rows(data.index, ruled_out)}, so its elpd is -inf. Give it a prior."
                )
            table[name] = metrics.compute_metrics(log_p, truth, data.weights)
            if loss is not None:
                problem = Problem(pd.DataFrame(np.exp(log_p)), losses, actions, zero_one=False)
                incurred = problem.incurred(truth)
                table[name]["cost"], table[name]["cost_se"] = mean_and_error(incurred, data.weights)

        ranked = sorted(table, key=lambda name: table[name]["log_loss"])
        weights = stacking_weights(
            np.column_stack([pointwise[name] for name in ranked]), data.weights
        )
        rows = []
        for name, weight in zip(ranked, weights, strict=True):
            with np.errstate(invalid="ignore"):
                difference = pointwise[name] - pointwise[ranked[0]]
            sums = [*mean_and_error(pointwise[name], data.weights)]
            sums += mean_and_error(difference, data.weights)
            verdict = _diagnose(fitted[name])
            if verdict is not None and not verdict.ok:
                warn(f"The scores of model {quote(name)} may mislead. {' '.join(verdict.reasons)}")
            row = dict(
                zip(("elpd", "se", "elpd_diff", "diff_se"), size * np.array(sums), strict=True)
            )
            row |= {"weight": weight, **table[name]}
            row |= {
                "pareto_k": np.max(found[name].pareto_k),
                "refitted": np.sum(found[name].refitted),
            }
            rows.append(
                row | {"ok": verdict is None or verdict.ok, "validation": found[name].scheme}
            )
        return pd.DataFrame(rows, pd.Index(ranked, name="model", tupleize_cols=False))


def _diagnose(classifier: Any) -> Diagnosis | None:
    if isinstance(classifier, Pipeline):
        return _diagnose(classifier[-1])
    return classifier.diagnose() if isinstance(classifier, Classifier) else None
