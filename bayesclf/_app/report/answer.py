"""The answer that opens the report: which model, how good, at what cost, and how trustworthy."""

import textwrap
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from bayesclf._app.report.formatting import (
    count,
    number,
    percent,
    quoted,
    series,
    some_or_none,
    with_error,
)
from bayesclf._app.report.inputs import Question
from bayesclf._app.report.study import Study, titles
from bayesclf._core.numerics import mean_and_error

MISCALIBRATED = 0.05  # the p-value below which calibration is called into question
_MOST_CHANGED, _MOST_REPEATED = 0.05, 0.1
_FEW_ROWS, _MANY_VALUES = 10, 20
_LEFT_OUT_BIAS = (
    "Part of that gap, and of the cost, may be an artefact: leaving a row out makes its class look "
    "rarer, which settles near ties against it."
)
_PASSED = {
    "mcmc": "The chains converged.",
    "laplace": "The approximation to the posterior passed its checks.",
    "exact": "The posterior is exact.",
    "point": "It is a point estimate, so ignores the doubt in its parameters.",
}


class Card(NamedTuple):
    question: str
    headline: str
    sentences: list[str]
    link: str
    tone: str = ""


def cards(study: Study) -> list[Card]:
    return [_model(study), _quality(study), _cost(study), _trust(study)]


def as_text(answer: list[Card]) -> str:
    return "\n".join(
        textwrap.fill(
            f"{card.question} {card.headline}. {' '.join(card.sentences)}",
            96,
            subsequent_indent="  ",
        )
        for card in answer
    )


def scored_rows(study: Study) -> str:
    size = len(study.question.truth)
    if study.question.test:
        return count(size, "test row")
    return f"{count(size, 'row')}, each predicted by a fit that left it out"


def _model(study: Study) -> Card:
    best, ranked, sentences = study.best, study.ranked, []
    tied = [entry.noun for entry in study.tied]
    if best is not study.sharpest:
        sentences.append(
            f"{study.sharpest.title} has the better log score, but this model's decisions cost "
            f"{with_error(*study.saving(best))} less for each row."
        )
    elif best is not ranked[0]:
        sentences.append(f"{ranked[0].title} scores better, but its fit failed its diagnostics.")
    elif len(ranked) == 1:
        sentences.append("It is the only model that was scored.")
    else:
        rest = (
            f"though these rows cannot tell it from {series(tied)}" if tied else "by a clear margin"
        )
        sentences.append(f"Of {len(ranked)} models it gives the best probabilities, {rest}.")
    if failed := [entry for entry in study.entries if entry.failure]:
        sentences.append(f"{titles(failed)} had to be left out; the comparison says why.")
    return Card("Which model?", best.title, sentences, "comparison")


def _quality(study: Study) -> Card:
    question, line = study.question, study.table.loc[study.best.name]
    size, shares = len(question.truth), question.training.rows.class_shares
    low, high = stats.binomtest(round(line["accuracy"] * size), size).proportion_ci(method="wilson")
    commonest, interval = shares.argmax(), f"{percent(low)} to {percent(min(high, 1))}"
    sentences = [
        f"That is on {scored_rows(study)} (95% interval {interval}).",
        f"Always answering {quoted(question.classes[commonest])} gets "
        f"{percent(np.mean(question.truth == commonest))}.",
        f"Its log loss is {number(line['log_loss'])}, against "
        f"{number(-np.log(shares)[question.truth].mean())} from the class shares alone.",
    ]
    if not question.test and high < shares.max():
        sentences.insert(2, _LEFT_OUT_BIAS)
    return Card("How good?", f"{percent(line['accuracy'])} right", sentences, "calibration")


def _cost(study: Study) -> Card:
    costs, rule = study.costs, study.costs.iloc[0]
    action = quoted(str(costs.index[2]).removeprefix("always "))
    constant = f"Always choosing {action} costs {number(costs['cost'].iloc[2])}"
    if rule["saving"] > 2 * rule["saving_se"]:
        verdict = f"so the model saves {with_error(rule['saving'], rule['saving_se'])}"
    elif rule["saving"] < -2 * rule["saving_se"] and study.question.test:
        verdict = "which is clearly less"
    else:
        verdict = "and these rows do not show that the model does better"
    sentences = [f"{constant}, {verdict}."]
    if study.question.loss is None:
        sentences.insert(0, "No losses were given, so each mistake costs 1.")
    else:
        sentences.append(
            f"Acting on the most probable class costs {number(costs['cost'].iloc[1])}."
        )
    headline = f"{with_error(rule['cost'], rule['se'])} a row"
    return Card("What do its decisions cost?", headline, sentences, "decisions")


def _trust(study: Study) -> Card:
    verdict, doubts = study.best.classifier.diagnose(), [*_doubts(study)]
    card = partial(Card, "Can the fit be trusted?", link="diagnostics")
    if not verdict.ok:
        return card(
            "Not yet", ["It failed its diagnostics.", *verdict.reasons, *doubts], tone="bad"
        )
    passed = _PASSED[study.best.classifier._method]
    if doubts or not study.best.has_posterior:
        return card("With care", [passed, *doubts], tone="caution")
    prior = [] if study.changed_by_prior is None else [_prior_effect(study.changed_by_prior)]
    return card("Yes", [passed, "No miscalibration shows.", *prior], tone="ok")


def _prior_effect(changed: float) -> str:
    return f"Another strength of prior changes {some_or_none(changed)} of the decisions."


def _doubts(study: Study) -> Iterator[str]:
    question, truth = study.question, study.question.truth
    gains = study.best.found.log_p - np.log(question.training.rows.class_shares)
    gain, error = mean_and_error(gains[np.arange(len(truth)), truth], np.ones(len(truth)))
    if not gain > 2 * error:
        yield "Its probabilities do not clearly beat the class shares alone."
    if study.calibration.p_value < MISCALIBRATED:
        gap = number(100 * study.calibration.gap, 2)
        yield f"Its probabilities are off by {gap} points on average, more than chance explains."
    if (changed := study.changed_by_prior) and changed > _MOST_CHANGED:
        yield _prior_effect(changed)
    rare = question.classes[np.bincount(truth, minlength=len(question.classes)) < _FEW_ROWS]
    if len(rare):
        yield f"There are under {_FEW_ROWS} scored rows of {series(map(quoted, rare), 3)}."
    if study.table.loc[study.best.name, "accuracy"] == 1 and len(truth) >= 5 * _FEW_ROWS:
        yield "It makes no error at all, so check that no column gives the answer away."
    if repeated := _repeated_rows(question):
        where = "also stand in the training data" if question.test else "repeat an earlier one"
        yield f"{repeated:,} of the scored rows {where}, which may flatter the scores."


def _repeated_rows(question: Question) -> int:
    """Scored rows that the fit has seen after all, if they are far more than chance would give."""
    used = question.train.X.iloc[:, question.training.schema.used]
    if used.empty:
        return 0
    if question.test:
        both = pd.concat([used, question.test.X[used.columns]], ignore_index=True)
        kinds = (
            both.groupby(list(both), dropna=False, observed=True, sort=False).ngroup().to_numpy()
        )
        repeats, chance = (
            np.isin(kinds[len(used) :], kinds[: len(used)]),
            used.duplicated(keep=False),
        )
    else:
        repeats, rng = used.duplicated().to_numpy(), np.random.default_rng(0)
        # Rows of a few related categories repeat by nature, more often than shuffling would show.
        if used.nunique().max() < _MANY_VALUES:
            return 0
        chance = used.apply(lambda cells: rng.permutation(pd.factorize(cells)[0])).duplicated()
    share = chance.mean()
    noise = 3 * np.sqrt(max(share * (1 - share), 1 / len(repeats)) / len(repeats))
    return int(repeats.sum()) if repeats.mean() - share > _MOST_REPEATED + noise else 0
