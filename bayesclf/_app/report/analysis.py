"""Fitting and scoring a report's models, and the two references beside them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit
from threadpoolctl import threadpool_limits

from bayesclf._app.report.boosting import Boosting
from bayesclf._app.report.findings import Entry, Findings
from bayesclf._app.report.inputs import ReportInputs
from bayesclf._app.report.one_column import OneColumnRule
from bayesclf._app.report.progress_log import ProgressLog
from bayesclf._app.report.request import FOLDS, MAX_REFITS
from bayesclf._core.errors import InputError, collected_warnings, quietly, warn
from bayesclf._estimators.access import unwrapped
from bayesclf._estimators.generative import GenerativeMixin
from bayesclf._evaluation import zoo
from bayesclf._evaluation.inputs import Data, assign_folds
from bayesclf._evaluation.predictions import OutOfSample
from bayesclf._evaluation.study import Study
from bayesclf._evaluation.validation.scored import Scored
from bayesclf.decision._problem import Problem

_SCORED_AT_THE_MODE = (
    "Its scores are those of its mode, and its intervals come from Laplace's method."
)
_WORSE = "predicts worse than the class proportions"
# With fewer rows, boosting's threads cost more than they save, and far more on a busy machine.
_ROWS_FOR_THREADS = 50_000
_MOST_BOOSTED = 200_000_000  # rows x columns x classes


def run(
    inputs: ReportInputs,
    models: Mapping[str, Any],
    settings: dict[str, Any],
    data_notes: list[str],
    log: ProgressLog,
) -> Findings:
    """Fit and score each model: a classifier, or the method for the one of that name.

    One model's failure is reported beside the others; only if all fail is it an error.
    """
    seed, given = settings["random_state"], inputs.candidates
    with log.recording(data_notes):
        study = Study(
            Data.read(given.X, given.y, given.weights),
            inputs.candidates_loss,
            FOLDS,
            MAX_REFITS,
            seed,
            held_out=inputs.test is not None,
            cv=inputs.request.cv,
            groups=given.groups,
        )
    inputs = replace(inputs, positions=np.flatnonzero(study.scored.counted))
    entries = _models(study, inputs, models, settings, log)
    table = _table(study, log)
    if inputs.limits and "cost" in table:  # which must keep to them
        for entry in entries:
            if not entry.failure:
                table.loc[entry.name, ["cost", "cost_se"]] = study.mean_and_error(entry.incurred)
    log.tell("scoring", "gradient boosting and a rule on one column, as yardsticks")
    references = _boosting(study, inputs, seed), _one_column(study, inputs)
    findings = Findings(inputs, entries, table, seed, data_notes, log, study.splits, *references)
    if models[findings.best.name] == "auto":
        _give_posterior(findings.best, inputs, log)
    return findings


def _models(
    study: Study,
    inputs: ReportInputs,
    models: Mapping[str, Any],
    settings: dict[str, Any],
    log: ProgressLog,
) -> list[Entry]:
    (X, y, *_), weights = inputs.train, inputs.train.weights
    entries = {name: Entry(name) for name in models}

    def fit(name: str) -> Any:
        step, note = f"{name} ({[*models].index(name) + 1} of {len(models)})", None
        log.tell("fitting", step)
        if isinstance(method := models[name], str):
            options = {"nuts": True, "sample_weight": weights, **settings}
            classifier, note = zoo.fit_by_name(name, X, y, method, **options)
        else:
            classifier = _seeded(models[name], study.random_state).fit(X, y, weights)
        if note:
            entries[name].notes.append(f"It {note}")
            log.tell("note", f"{name} {note}")
        log.tell("scoring", step)
        return classifier

    study.run(models, fit, lambda name: log.recording(entries[name].notes))
    for name, (stage, reason) in study.failures.items():
        entries[name].failure = f"could not be {stage}. {reason}"
        if not study.found:
            raise InputError(f"No model is left to report on: {name} {entries[name].failure}")
        warn(f"{name} {entries[name].failure}")
    for name, found in study.found.items():
        entry = entries[name]
        entry.classifier = entry.scored = study.fitted[name]
        entry.found, entry.results = found, _results(found, inputs)
    return [*entries.values()]


def _table(study: Study, log: ProgressLog) -> pd.DataFrame:
    """The page says in its own words whatever this warns of."""
    with collected_warnings() as cautions:
        table = study.table()
    with log.recording([]):
        for caution in cautions:
            # A report is meant to try models that may not suit, so that is only news.
            if _WORSE in caution:
                log.tell("note", caution)
            else:
                warn(caution)
    return table


def _results(found: OutOfSample, inputs: ReportInputs) -> Scored:
    """Of a row's several predictions the first, since their mean would be a better model's."""
    log_p, rows = found.predictions
    log_p = log_p[np.unique(rows, return_index=True)[1]]
    p = pd.DataFrame(np.exp(log_p), inputs.scored.X.index, inputs.classes)
    problem = replace(Problem.read(p, inputs.loss, inputs.classes), limits=inputs.limits)
    return Scored(problem.with_fair_ties(), log_p, inputs.truth, inputs.weights)


def _boosting(study: Study, inputs: ReportInputs, seed: int) -> Entry:
    name, rows = "Gradient boosting", len(inputs.train.X)
    if rows * len(inputs.training.schema.used) * len(inputs.classes) > _MOST_BOOSTED:
        return Entry(name, failure="It would take too long on so large a table.")
    if inputs.weights_may_flatter:
        # Trees would learn by heart the copies of a row that stay behind.
        folds = np.full(len(study.data.counted), -1)
        folds[study.data.counted] = assign_folds(study.data, FOLDS, seed)
        try:
            study = replace(study, cv=PredefinedSplit(folds))
        except InputError as error:
            return Entry(name, failure=str(error))
    model = Boosting(inputs.training.schema, inputs.classes, seed)
    with threadpool_limits(1 if rows < _ROWS_FOR_THREADS else None, "openmp"):
        return _reference(name, model, study, inputs, needs_fit=study.held_out)


def _one_column(study: Study, inputs: ReportInputs) -> Entry:
    room = np.full(len(inputs.actions), np.inf)
    for at, limit in inputs.limits.items():
        room[at] = limit / len(inputs.truth)
    rule = OneColumnRule(inputs.training.schema, inputs.classes, inputs.mean_losses, room)
    return _reference("One column", rule, study, inputs, needs_fit=True)


def _reference(name: str, model: Any, study: Study, inputs: ReportInputs, needs_fit: bool) -> Entry:
    """Scored by the models' study, so on the same rows and splits, but kept out of its table."""
    key, (X, y, *_) = object(), inputs.train

    def fit(_: Any) -> Any:
        return model.fit(X, y, inputs.train.weights) if needs_fit else model

    study.run([key], fit, lambda _: quietly())
    study.fitted.pop(key, None)
    if key in study.failures:
        return Entry(name, failure=study.failures.pop(key).cause)
    found = study.found.pop(key)
    return Entry(name, model, model, found=found, results=_results(found, inputs))


def _give_posterior(best: Entry, inputs: ReportInputs, log: ProgressLog) -> None:
    """To a winner that "auto" left at its mode, since its posterior is slow to cross-validate."""
    is_generative = isinstance(best.classifier, GenerativeMixin)
    if best.has_posterior or not (is_generative or best.name == "additive"):
        return
    log.tell("fitting", f"the posterior of {best.name}, which is best")
    X, y, *_ = inputs.train
    if posterior := zoo.posterior_of_winner(best.classifier, X, y, inputs.train.weights):
        best.classifier = posterior
        best.notes = [note for note in best.notes if not note.startswith("It uses map")]
        why = "Missing cells rule out its exact posterior. " if is_generative else ""
        best.notes.append(why + _SCORED_AT_THE_MODE)


def _seeded(classifier: Any, seed: int) -> Any:
    """A copy that takes the report's seed, unless it has a whole number of its own."""
    copy = clone(classifier)
    member = unwrapped(copy)
    if not isinstance(member.random_state, int | np.integer):
        member.set_params(random_state=seed)
    return copy
