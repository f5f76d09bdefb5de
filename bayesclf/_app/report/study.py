"""Fitting several classifiers to one table, and scoring them on rows that they have not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from bayesclf._app.report.formatting import series
from bayesclf._app.report.inputs import Question
from bayesclf._app.report.progress_log import SETBACKS, Journal, cause
from bayesclf._core.errors import InputError, quietly, warn
from bayesclf._core.numerics import Array, mean_and_error
from bayesclf._estimators.generative import Generative
from bayesclf._estimators.one_vs_rest import unwrapped
from bayesclf._evaluation import metrics, validation, zoo
from bayesclf._evaluation.compare import tabulate
from bayesclf._evaluation.inputs import Data, assign_folds
from bayesclf.decision._costs import cost_table
from bayesclf.decision._loss import LossMatrix
from bayesclf.decision._problem import Problem

FOLDS = MAX_REFITS = 10
PROB, FALSE_ALARM = 0.9, 0.05
_SCORED_AT_THE_MODE = (
    "Missing cells rule out its exact posterior. Its scores are those of its mode, and its "
    "intervals come from Laplace's method."
)
_TITLES = {
    "qda": "QDA",
    "lda": "LDA",
    "naive-bayes": "Naive Bayes",
    "logistic": "Logistic regression",
    "one-vs-rest": "One-vs-rest logistic",
}


@dataclass(eq=False)
class Entry:
    """One classifier's results, or why there are none."""

    name: str
    classifier: Any = None
    scored: Any = None  # the same, unless a posterior has since taken the place of a mode
    failure: str | None = None
    notes: list[str] = field(default_factory=list)
    found: Any = None  # its Validation
    problem: Any = None  # its out-of-sample probabilities, under the loss

    @property
    def title(self) -> str:
        return _TITLES.get(self.name, self.name)

    @property
    def noun(self) -> str:
        """The title as it stands within a sentence."""
        capital = self.name not in _TITLES or self.title.isupper()
        return self.title if capital else self.title[0].lower() + self.title[1:]

    @property
    def has_posterior(self) -> bool:
        return self.classifier._method != "point"

    def refitted(self, method: str, question: Question) -> Any:
        """A point estimate of the same model; "mle" sets its prior aside."""
        prefix = "estimator__" * hasattr(self.classifier, "estimator")
        flat = method == "mle" and prefix + "prior" in self.classifier.get_params()
        settings = {"method": method} | ({"prior": "flat"} if flat else {})
        other = clone(self.classifier).set_params(**{prefix + k: v for k, v in settings.items()})
        with quietly():
            return other.fit(question.train.X, question.train.y)


def titles(entries: Sequence[Entry]) -> str:
    """Their names, at the start of a sentence."""
    return series([entries[0].title, *(entry.noun for entry in entries[1:])])


@dataclass
class Study:
    question: Question
    entries: list[Entry]
    table: pd.DataFrame  # as from `compare`
    seed: int
    data_notes: list[str]
    journal: Journal

    @cached_property
    def ranked(self) -> list[Entry]:
        by_name = {entry.name: entry for entry in self.entries}
        return [by_name[name] for name in self.table.index]

    @cached_property
    def sharpest(self) -> Entry:
        """The best log score, of the fits that pass their diagnostics if any does."""
        return self._sound[0]

    @cached_property
    def best(self) -> Entry:
        """That one, unless another's decisions cost less by over two standard errors."""
        if self.question.loss is None:
            return self.sharpest
        savings = {entry: self.saving(entry) for entry in self._sound}
        cheaper = {entry: saved for entry, (saved, error) in savings.items() if saved > 2 * error}
        return max(cheaper, key=cheaper.__getitem__, default=self.sharpest)

    @cached_property
    def tied(self) -> list[Entry]:
        """The models that these rows cannot tell from the first."""
        names = zoo.tied_with_best(self.table)
        return [entry for entry in self.ranked if entry.name in names]

    @property
    def changed_by_prior(self) -> float | None:
        """The share of the decisions that another strength of prior changes."""
        found = self.sensitivity
        return None if isinstance(found, str) else float(found["changed_decisions"].max())

    def saving(self, entry: Entry) -> tuple[float, float]:
        """What its decisions save on a row against those of `sharpest`, and the standard error."""
        saved = self.incurred(self.sharpest) - self.incurred(entry)
        return mean_and_error(saved, np.ones(len(saved)))

    def incurred(self, entry: Entry) -> Array:
        return entry.problem.incurred(self.question.truth)

    def auc(self, entry: Entry) -> float:
        """Of each class against the rest, averaged."""
        truth, log_p = self.question.truth, np.maximum(entry.found.log_p, -1e300)
        if len(present := np.unique(truth)) < 2:
            return np.nan
        if log_p.shape[1] == 2:  # the log-odds keep their order where probabilities round to 1
            return float(roc_auc_score(truth, log_p[:, 1] - log_p[:, 0]))
        return float(np.mean([roc_auc_score(truth == k, log_p[:, k]) for k in present]))

    @cached_property
    def costs(self) -> pd.DataFrame:
        return cost_table(self.best.problem, self.question.truth, np.ones(len(self.question.truth)))

    @cached_property
    def calibration(self) -> metrics.Calibration:
        p, position = (
            self.best.problem.table.to_numpy(),
            1 if len(self.question.classes) == 2 else None,
        )
        return metrics.calibration(*metrics.stated_event(p, self.question.truth, position), PROB)

    @cached_property
    def sensitivity(self) -> pd.DataFrame | str:
        """Of the best model's mode, which is quick for any method; or why there is none."""
        question = self.question
        if zoo.method_of(self.best.classifier) == "mle":
            return "Maximum likelihood uses none."
        loss, problem = question.loss, self.best.problem
        if question.test and problem.losses.ndim == 3:  # the training rows have none of their own
            loss = LossMatrix(problem.losses.mean(axis=0), problem.actions, list(question.classes))
        try:
            with quietly():
                mode = self.best.refitted("map", question)
                return mode.prior_sensitivity(question.train.X, question.train.y, loss)
        except SETBACKS as error:
            return cause(error)

    @cached_property
    def linear(self) -> Entry | None:
        """The best model that has coefficients, with a posterior if any has one."""
        linear = [
            entry
            for entry in (self.best, *self.ranked)
            if hasattr(type(unwrapped(entry.classifier)), "coef_")
        ]
        return next(
            (entry for entry in linear if entry.has_posterior), linear[0] if linear else None
        )

    @cached_property
    def generative(self) -> Entry | None:
        """The best model of the features. Only naive Bayes has a sound density for categories."""
        entries = [entry for entry in self.ranked if isinstance(entry.classifier, Generative)]
        sound = (entry for entry in entries if not entry.classifier._normal_categories())
        return next(sound, entries[0] if entries else None)

    @cached_property
    def _sound(self) -> list[Entry]:
        return [entry for entry in self.ranked if self.table.loc[entry.name, "ok"]] or self.ranked


def run(
    question: Question,
    models: Mapping[str, Any],
    settings: dict[str, Any],
    data_notes: list[str],
    journal: Journal,
) -> Study:
    """Fit and score each model: a classifier, or None for the one of that name.

    One model's failure is reported beside the others; only if all fail is it an error.
    """
    seed, (X, y, *_) = settings["random_state"], question.train
    data = Data.read(question.scored.X, question.scored.y, None)
    assignment = assign_folds(data, FOLDS, seed)
    entries = [Entry(name) for name in models]
    for number, entry in enumerate(entries, 1):
        step, stage = f"{entry.name} ({number} of {len(entries)})", "fitted"
        journal.tell("fitting", step)
        try:
            with journal.recording(entry.notes):
                if models[entry.name] is None:
                    entry.classifier, note = zoo.fit_by_name(
                        entry.name, X, y, nuts=True, **settings
                    )
                else:
                    entry.classifier, note = _seeded(models[entry.name], seed).fit(X, y), None
                if note:
                    entry.notes.append(f"It {note}")
                    journal.tell("note", f"{entry.name} {note}")
                stage, entry.scored = "scored", entry.classifier
                journal.tell("scoring", step)
                if question.test:
                    entry.found = validation.on_test_rows(entry.classifier, data)
                else:
                    entry.found = validation.validate(
                        entry.classifier, data, assignment, MAX_REFITS
                    )
        except SETBACKS as error:
            entry.failure = f"could not be {stage}. {cause(error)}"
            continue
        p = pd.DataFrame(np.exp(entry.found.log_p), data.index, question.classes)
        entry.problem = Problem.read(p, question.loss, question.classes)
    scored = [entry for entry in entries if not entry.failure]
    if not scored:
        raise InputError(f"No model is left to report on: {entries[0].name} {entries[0].failure}")
    for entry in entries:
        if entry.failure:
            warn(f"{entry.name} {entry.failure}")
    fitted = {entry.name: entry.classifier for entry in scored}
    with journal.recording([]):  # the page says these things in its own words
        table = tabulate(fitted, {entry.name: entry.found for entry in scored}, data, question.loss)
    study = Study(question, entries, table, seed, data_notes, journal)
    best = study.best
    automatic = settings["method"] == "auto" and models[best.name] is None
    if automatic and isinstance(best.classifier, Generative) and not best.has_posterior:
        journal.tell("fitting", f"the posterior of {best.name}, which is best")
        if posterior := zoo.laplace_after_all(best.classifier, X, y):
            best.classifier = posterior
            best.notes = [note for note in best.notes if not note.startswith("It uses map")]
            best.notes.append(_SCORED_AT_THE_MODE)
    return study


def _seeded(classifier: Any, seed: int) -> Any:
    """A copy that takes the report's seed, unless it has a whole number of its own."""
    copy = clone(classifier)
    member = unwrapped(copy)
    if not isinstance(member.random_state, int | np.integer):
        member.set_params(random_state=seed)
    return copy
