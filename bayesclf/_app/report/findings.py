"""What the study of a report's classifiers found, and which of them it recommends."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from bayesclf._app.pages.formatting import series
from bayesclf._app.report.inputs import ReportInputs
from bayesclf._app.report.progress_log import ProgressLog
from bayesclf._core.errors import FAILURES, InputError, cause, quietly, warn
from bayesclf._core.numerics import Array, mean_and_error
from bayesclf._estimators.access import fit_of, unwrapped
from bayesclf._estimators.additive import AdditiveClassifier
from bayesclf._estimators.generative import GenerativeMixin
from bayesclf._estimators.linear import LinearMixin
from bayesclf._estimators.ordinal import OrdinalRegression
from bayesclf._evaluation import metrics, zoo
from bayesclf._evaluation.inputs import Data
from bayesclf._evaluation.study import Study
from bayesclf.decision._costs import cost_table
from bayesclf.decision._loss import LossMatrix
from bayesclf.decision._problem import Problem
from bayesclf.plots._terms import has_formula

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
    "additive": "Additive regression",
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
    found: Any = None  # its OutOfSample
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
    def fit(self) -> Any:
        return fit_of(self.classifier)

    @property
    def has_posterior(self) -> bool:
        return self.fit.posterior.method != "point"

    @property
    def shows_effects(self) -> bool:
        """Whether a coefficient for each column would fail to describe it."""
        return isinstance(unwrapped(self.classifier), AdditiveClassifier) or has_formula(self.fit)

    def refitted(self, method: str, inputs: ReportInputs) -> Any:
        """A point estimate of the same model; "mle" sets its prior aside."""
        other = clone(self.classifier)
        member = unwrapped(other).set_params(method=method)
        if method == "mle":
            member.set_params(prior="flat")
        with quietly():
            return other.fit(inputs.train.X, inputs.train.y)


def titles(entries: Sequence[Entry]) -> str:
    """Their names, at the start of a sentence."""
    return series([entries[0].title, *(entry.noun for entry in entries[1:])])


@dataclass
class Findings:
    inputs: ReportInputs
    entries: list[Entry]
    table: pd.DataFrame  # as from `compare`
    seed: int
    data_notes: list[str]
    log: ProgressLog

    @cached_property
    def ranked(self) -> list[Entry]:
        by_name = {entry.name: entry for entry in self.entries}
        return [by_name[name] for name in self.table.index]

    @cached_property
    def top_scorer(self) -> Entry:
        """The best log score, of the fits that pass their diagnostics if any does."""
        return self._sound[0]

    @cached_property
    def best(self) -> Entry:
        """That one, unless another's decisions cost less by over two standard errors."""
        if self.inputs.loss is None:
            return self.top_scorer
        savings = {entry: self.saving(entry) for entry in self._sound}
        cheaper = {entry: saved for entry, (saved, error) in savings.items() if saved > 2 * error}
        return max(cheaper, key=cheaper.__getitem__, default=self.top_scorer)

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
        """What its decisions save on a row against the top scorer's, and the standard error."""
        saved = self.incurred(self.top_scorer) - self.incurred(entry)
        return mean_and_error(saved, np.ones(len(saved)))

    def incurred(self, entry: Entry) -> Array:
        return entry.problem.incurred(self.inputs.truth)

    @cached_property
    def costs(self) -> pd.DataFrame:
        return cost_table(self.best.problem, self.inputs.truth, np.ones(len(self.inputs.truth)))

    @cached_property
    def calibration(self) -> metrics.Calibration:
        p = self.best.problem.table.to_numpy()
        position = 1 if len(self.inputs.classes) == 2 else None
        return metrics.calibration(*metrics.stated_event(p, self.inputs.truth, position), PROB)

    @cached_property
    def sensitivity(self) -> pd.DataFrame | str:
        """Of the best model's mode, which is quick for any method; or why there is none."""
        inputs = self.inputs
        if zoo.method_of(self.best.classifier) == "mle":
            return "Maximum likelihood uses none."
        loss, problem = inputs.loss, self.best.problem
        if inputs.test and problem.losses.ndim == 3:  # the training rows have none of their own
            loss = LossMatrix(problem.losses.mean(axis=0), problem.actions, list(inputs.classes))
        try:
            with quietly():
                mode = self.best.refitted("map", inputs)
                return mode.prior_sensitivity(inputs.train.X, inputs.train.y, loss)
        except FAILURES as error:
            return cause(error)

    @cached_property
    def linear(self) -> Entry | None:
        """The best model with a coefficient for each column, with a posterior if any has one."""
        entries = (each for each in (self.best, *self.ranked) if not each.shows_effects)
        kinds = LinearMixin | OrdinalRegression
        linear = [each for each in entries if isinstance(unwrapped(each.classifier), kinds)]
        with_posterior = [entry for entry in linear if entry.has_posterior]
        return next(iter(with_posterior or linear), None)

    @cached_property
    def with_effects(self) -> Entry | None:
        """The best model that is additive or has a formula, if it has any term to draw."""
        entries = (entry for entry in (self.best, *self.ranked) if entry.shows_effects)
        return next((e for e in entries if e.fit.design.width or e.fit.design.random_effects), None)

    @cached_property
    def generative(self) -> Entry | None:
        """The best model of the features. Only naive Bayes has a sound density for categories."""
        entries = [entry for entry in self.ranked if isinstance(entry.classifier, GenerativeMixin)]
        sound = (entry for entry in entries if not entry.fit.design.normal_categories)
        return next(sound, entries[0] if entries else None)

    @cached_property
    def _sound(self) -> list[Entry]:
        return [entry for entry in self.ranked if self.table.loc[entry.name, "ok"]] or self.ranked


def run(
    inputs: ReportInputs,
    models: Mapping[str, Any],
    settings: dict[str, Any],
    data_notes: list[str],
    log: ProgressLog,
) -> Findings:
    """Fit and score each model: a classifier, or None for the one of that name.

    One model's failure is reported beside the others; only if all fail is it an error.
    """
    seed, (X, y, *_) = settings["random_state"], inputs.train
    entries = {name: Entry(name) for name in models}

    def fit(name: str) -> Any:
        step, note = f"{name} ({[*models].index(name) + 1} of {len(models)})", None
        log.tell("fitting", step)
        if models[name] is None:
            classifier, note = zoo.fit_by_name(name, X, y, nuts=True, **settings)
        else:
            classifier = _seeded(models[name], seed).fit(X, y)
        if note:
            entries[name].notes.append(f"It {note}")
            log.tell("note", f"{name} {note}")
        log.tell("scoring", step)
        return classifier

    data = Data.read(inputs.scored.X, inputs.scored.y, None)
    study = Study(data, inputs.loss, FOLDS, MAX_REFITS, seed, held_out=inputs.test is not None)
    study.run(models, fit, lambda name: log.recording(entries[name].notes))
    for name, (stage, reason) in study.failures.items():
        entries[name].failure = f"could not be {stage}. {reason}"
        if not study.found:
            raise InputError(f"No model is left to report on: {name} {entries[name].failure}")
        warn(f"{name} {entries[name].failure}")
    for name, found in study.found.items():
        entry, p = entries[name], pd.DataFrame(np.exp(found.log_p), data.index, inputs.classes)
        entry.classifier = entry.scored = study.fitted[name]
        entry.found, entry.problem = found, Problem.read(p, inputs.loss, inputs.classes)
    with log.recording([]):  # the page says these things in its own words
        table = study.table()
    findings = Findings(inputs, [*entries.values()], table, seed, data_notes, log)
    best = findings.best
    automatic = settings["method"] == "auto" and models[best.name] is None
    if automatic and isinstance(best.classifier, GenerativeMixin) and not best.has_posterior:
        log.tell("fitting", f"the posterior of {best.name}, which is best")
        if posterior := zoo.posterior_of_winner(best.classifier, X, y, None):
            best.classifier = posterior
            best.notes = [note for note in best.notes if not note.startswith("It uses map")]
            best.notes.append(_SCORED_AT_THE_MODE)
    return findings


def _seeded(classifier: Any, seed: int) -> Any:
    """A copy that takes the report's seed, unless it has a whole number of its own."""
    copy = clone(classifier)
    member = unwrapped(copy)
    if not isinstance(member.random_state, int | np.integer):
        member.set_params(random_state=seed)
    return copy
