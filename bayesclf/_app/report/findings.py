"""What the study of a report's classifiers found, and which of them it recommends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone

from bayesclf._app.pages.calibration import faults
from bayesclf._app.pages.formatting import series
from bayesclf._app.report.drivers import Drivers, find_drivers
from bayesclf._app.report.inputs import ReportInputs
from bayesclf._app.report.progress_log import ProgressLog
from bayesclf._core.errors import FAILURES, cause, quietly
from bayesclf._core.numerics import TIE, Array
from bayesclf._data.level_labels import readable_levels
from bayesclf._estimators.access import fit_of, unwrapped
from bayesclf._estimators.additive import AdditiveClassifier
from bayesclf._estimators.generative import GenerativeMixin
from bayesclf._estimators.linear import LinearMixin
from bayesclf._estimators.ordinal import OrdinalRegression
from bayesclf._evaluation import metrics, zoo
from bayesclf._evaluation.baseline import worse_than_proportions
from bayesclf._evaluation.groups import clustered_mean_and_error
from bayesclf._evaluation.splits import Splits
from bayesclf._evaluation.validation import ranking
from bayesclf._evaluation.validation.intervals import Figure
from bayesclf.decision._costs import cost_table
from bayesclf.decision._loss import LossMatrix
from bayesclf.plots._terms import has_formula

PROB, FALSE_ALARM = 0.9, 0.05
CONFIDENCE = 0.95  # of the intervals for scores and savings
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
    results: Any = None  # a `Scored`: its out-of-sample probabilities, under the loss

    @property
    def problem(self) -> Any:
        return self.results.problem

    @property
    def incurred(self) -> Array:
        """What its decision costs on each scored row."""
        return self.problem.incurred(self.results.truth)

    @property
    def log_scores(self) -> Array:
        truth = self.results.truth
        return self.results.log_p[np.arange(len(truth)), truth]

    def auc(self, position: int | None = None) -> Figure:
        """Of that class against the rest; by default, the mean over the classes that have rows."""
        truth = self.results.truth
        positions = np.unique(truth) if position is None else [position]
        return ranking.auc([self.results.event(k) for k in positions], truth, CONFIDENCE)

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
            return other.fit(inputs.train.X, inputs.train.y, inputs.train.weights)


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
    splits: Splits | None
    # These two are scored as the models are, but cannot win.
    boosting: Entry
    one_column: Entry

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
        return self.mean_and_error(self.top_scorer.incurred - entry.incurred)

    @property
    def groups(self) -> Array | None:
        """A code for each scored row's group."""
        return self.splits.groups if self.splits else None

    def mean_and_error(self, values: Array) -> tuple[float, float]:
        """Of a value for each scored row. The error allows for the weights and for any groups."""
        return clustered_mean_and_error(values, self.inputs.weights, self.groups)

    def with_interval(self, mean: float, error: float) -> Figure:
        """A few groups say little of how much groups differ, which Student's t allows for."""
        groups = 0 if self.groups is None else len(np.unique(self.groups))
        law = stats.t(groups - 1) if groups > 1 else stats.norm()
        reach = error * law.ppf((1 + CONFIDENCE) / 2)
        return Figure(mean, error, mean - reach, mean + reach)

    def cheaper_by(self, entry: Entry, other: Entry) -> Figure:
        """What the decisions of `entry` save on a row against those of the other."""
        return self.with_interval(*self.mean_and_error(other.incurred - entry.incurred))

    def worse_than_proportions(self, entry: Entry) -> str | None:
        log_loss, inputs = self.table.loc[entry.name, "log_loss"], self.inputs
        return worse_than_proportions(
            entry.title, entry.classifier, log_loss, inputs.truth, inputs.weights
        )

    @cached_property
    def readable(self) -> Callable[[str], str]:
        return readable_levels(self.inputs.training.schema)

    @cached_property
    def costs(self) -> pd.DataFrame:
        summarise = partial(clustered_mean_and_error, groups=self.groups)
        truth, weights = self.inputs.truth, self.inputs.weights
        return cost_table(self.best.problem, truth, weights, summarise, with_losses_alone=True)

    @property
    def saved(self) -> Figure:
        """What the best model saves on a row, against the best rule that needs no model."""
        return self.with_interval(*self.costs.iloc[0][["saving", "saving_se"]])

    @property
    def has_one_class(self) -> bool:
        """Then one action is always right on the scored rows, so they cannot show a saving."""
        return len(np.unique(self.inputs.truth)) == 1

    @property
    def beats_the_shares(self) -> bool:
        """Whether the best model's log score is clearly above that of the class proportions."""
        baseline = np.log(self.inputs.training.rows.class_proportions)[self.inputs.truth]
        gain, error = self.mean_and_error(self.best.log_scores - baseline)
        return gain > 2 * error

    @property
    def one_column_helps(self) -> bool:
        """Whether the rule on one column costs less than the best that looks at none."""
        if self.one_column.failure:
            return False
        cost, blind = self.mean_and_error(self.one_column.incurred)[0], self.costs["cost"].iloc[2]
        return bool(cost < blind - TIE * abs(blind))

    @cached_property
    def charges(self) -> Array:
        """For each action, the shadow price of any limit; infinite if no row may get it."""
        problem, charges = self.best.problem, np.zeros(len(self.inputs.actions))
        for at, limit in problem.limits.items():
            charges[at] = problem.shadow_prices[problem.actions[at]] if limit else np.inf
        return charges

    def charged(self, losses: Array) -> LossMatrix:
        """Losses (..., action, class) under which each row by itself decides as the limits do."""
        allowed = np.flatnonzero(np.isfinite(self.charges))
        values = losses[..., allowed, :] + self.charges[allowed, None]
        actions = [self.inputs.actions[at] for at in allowed]
        return LossMatrix(values, actions, list(self.inputs.classes))

    @property
    def plotted_loss(self) -> LossMatrix | None:
        """One matrix that gives the actions, or None if there is none but the zero-one loss."""
        losses = self.best.problem.losses
        if losses.ndim == 2 and self.charges.any():
            return self.charged(losses)
        return self.inputs.single_loss

    @cached_property
    def drivers(self) -> Drivers:
        """Of the best model. If they cannot be found there are none, and `how` says why."""
        try:
            return find_drivers(self.best.classifier, self.inputs)
        except FAILURES as error:
            return Drivers([], cause(error))

    @cached_property
    def calibration_faults(self) -> list[str]:
        """Each class's total is tested, since a rare class hardly shows in any average."""
        inputs = self.inputs
        return faults(self.best.results, inputs.event if len(inputs.classes) == 2 else None)

    @cached_property
    def calibration(self) -> metrics.Calibration:
        p, inputs = self.best.problem.table.to_numpy(), self.inputs
        stated, happened = metrics.stated_event(p, inputs.truth, inputs.positive)
        return metrics.calibration(stated, happened, PROB, inputs.weights)

    @cached_property
    def sensitivity(self) -> pd.DataFrame | str:
        """Of the best model's mode, which is quick for any method; or why there is none."""
        inputs = self.inputs
        if zoo.method_of(self.best.classifier) == "mle":
            return "Maximum likelihood uses none."
        # Training rows that are not scored may have no losses of their own.
        are_scored = not (inputs.test or inputs.unscored)
        loss = self.charged(self.best.problem.losses if are_scored else inputs.mean_losses)
        try:
            with quietly():
                mode = self.best.refitted("map", inputs)
                X, y, *_ = inputs.train
                return mode.prior_sensitivity(X, y, loss, sample_weight=inputs.train.weights)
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
