"""The answer that opens the report: which model, how good, at what cost, and how trustworthy."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from bayesclf._app.pages.cards import Card
from bayesclf._app.pages.formatting import (
    count,
    number,
    percent,
    quoted,
    series,
    some_or_none,
    with_error,
)
from bayesclf._app.report.findings import Findings, titles
from bayesclf._app.report.inputs import ReportInputs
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


def cards(findings: Findings) -> list[Card]:
    return [_model(findings), _quality(findings), _cost(findings), _trust(findings)]


def scored_rows(findings: Findings) -> str:
    size = len(findings.inputs.truth)
    if findings.inputs.test:
        return count(size, "test row")
    return f"{count(size, 'row')}, each predicted by a fit that left it out"


def _model(findings: Findings) -> Card:
    best, ranked, sentences = findings.best, findings.ranked, []
    tied = [entry.noun for entry in findings.tied]
    if best is not findings.top_scorer:
        sentences.append(
            f"{findings.top_scorer.title} has the better log score, but this model's decisions "
            f"cost {with_error(*findings.saving(best))} less for each row."
        )
    elif best is not ranked[0]:
        sentences.append(f"{ranked[0].title} scores better, but its fit failed its diagnostics.")
    elif len(ranked) == 1:
        sentences.append("It is the only model that was scored.")
    else:
        rest = "by a clear margin"
        if tied:
            rest = f"though these rows cannot tell it from {series(tied)}"
        sentences.append(f"Of {len(ranked)} models it gives the best probabilities, {rest}.")
    if failed := [entry for entry in findings.entries if entry.failure]:
        sentences.append(f"{titles(failed)} had to be left out; the comparison says why.")
    return Card("Which model?", best.title, sentences, "comparison")


def _quality(findings: Findings) -> Card:
    inputs, line = findings.inputs, findings.table.loc[findings.best.name]
    size, shares = len(inputs.truth), inputs.training.rows.class_proportions
    low, high = stats.binomtest(round(line["accuracy"] * size), size).proportion_ci(method="wilson")
    commonest, interval = shares.argmax(), f"{percent(low)} to {percent(min(high, 1))}"
    sentences = [
        f"That is on {scored_rows(findings)} (95% interval {interval}).",
        f"Always answering {quoted(inputs.classes[commonest])} gets "
        f"{percent(np.mean(inputs.truth == commonest))}.",
        f"Its log loss is {number(line['log_loss'])}, against "
        f"{number(-np.log(shares)[inputs.truth].mean())} from the class shares alone.",
    ]
    if not inputs.test and high < shares.max():
        sentences.insert(2, _LEFT_OUT_BIAS)
    return Card("How good?", f"{percent(line['accuracy'])} right", sentences, "calibration")


def _cost(findings: Findings) -> Card:
    costs, rule = findings.costs, findings.costs.iloc[0]
    action = quoted(str(costs.index[2]).removeprefix("always "))
    constant = f"Always choosing {action} costs {number(costs['cost'].iloc[2])}"
    if rule["saving"] > 2 * rule["saving_se"]:
        verdict = f"so the model saves {with_error(rule['saving'], rule['saving_se'])}"
    elif rule["saving"] < -2 * rule["saving_se"] and findings.inputs.test:
        verdict = "which is clearly less"
    else:
        verdict = "and these rows do not show that the model does better"
    sentences = [f"{constant}, {verdict}."]
    if findings.inputs.loss is None:
        sentences.insert(0, "No losses were given, so each mistake costs 1.")
    else:
        sentences.append(
            f"Acting on the most probable class costs {number(costs['cost'].iloc[1])}."
        )
    headline = f"{with_error(rule['cost'], rule['se'])} a row"
    return Card("What do its decisions cost?", headline, sentences, "decisions")


def _trust(findings: Findings) -> Card:
    verdict, doubts = findings.best.classifier.diagnose(), [*_doubts(findings)]
    card = partial(Card, "Can the fit be trusted?", link="diagnostics")
    if not verdict.ok:
        return card(
            "Not yet", ["It failed its diagnostics.", *verdict.reasons, *doubts], tone="bad"
        )
    passed = _PASSED[findings.best.fit.posterior.method]
    if doubts or not findings.best.has_posterior:
        return card("With care", [passed, *doubts], tone="caution")
    prior = [] if findings.changed_by_prior is None else [_prior_effect(findings.changed_by_prior)]
    return card("Yes", [passed, "No miscalibration shows.", *prior], tone="ok")


def _prior_effect(changed: float) -> str:
    return f"Another strength of prior changes {some_or_none(changed)} of the decisions."


def _doubts(findings: Findings) -> Iterator[str]:
    inputs, truth = findings.inputs, findings.inputs.truth
    gains = findings.best.found.log_p - np.log(inputs.training.rows.class_proportions)
    gain, error = mean_and_error(gains[np.arange(len(truth)), truth], np.ones(len(truth)))
    if not gain > 2 * error:
        yield "Its probabilities do not clearly beat the class shares alone."
    if findings.calibration.p_value < MISCALIBRATED:
        gap = number(100 * findings.calibration.gap, 2)
        yield f"Its probabilities are off by {gap} points on average, more than chance explains."
    if (changed := findings.changed_by_prior) and changed > _MOST_CHANGED:
        yield _prior_effect(changed)
    rare = inputs.classes[np.bincount(truth, minlength=len(inputs.classes)) < _FEW_ROWS]
    if len(rare):
        yield f"There are under {_FEW_ROWS} scored rows of {series(map(quoted, rare), 3)}."
    if findings.table.loc[findings.best.name, "accuracy"] == 1 and len(truth) >= 5 * _FEW_ROWS:
        yield "It makes no error at all, so check that no column gives the answer away."
    if repeated := _repeated_rows(inputs):
        where = "also stand in the training data" if inputs.test else "repeat an earlier one"
        yield f"{repeated:,} of the scored rows {where}, which may flatter the scores."


def _repeated_rows(inputs: ReportInputs) -> int:
    """Scored rows that the fit has seen after all, if they are far more than chance would give."""
    used = inputs.train.X.iloc[:, inputs.training.schema.used]
    if used.empty:
        return 0
    if inputs.test:
        both = pd.concat([used, inputs.test.X[used.columns]], ignore_index=True)
        groups = both.groupby(list(both), dropna=False, observed=True, sort=False)
        kinds = groups.ngroup().to_numpy()
        repeats = np.isin(kinds[len(used) :], kinds[: len(used)])
        chance = used.duplicated(keep=False)
    else:
        repeats, rng = used.duplicated().to_numpy(), np.random.default_rng(0)
        # Rows of a few related categories repeat by nature, more often than shuffling would show.
        if used.nunique().max() < _MANY_VALUES:
            return 0
        chance = used.apply(lambda cells: rng.permutation(pd.factorize(cells)[0])).duplicated()
    share = chance.mean()
    noise = 3 * np.sqrt(max(share * (1 - share), 1 / len(repeats)) / len(repeats))
    return int(repeats.sum()) if repeats.mean() - share > _MOST_REPEATED + noise else 0
