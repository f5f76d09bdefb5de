"""The answer in detail: which model, how good, at what cost, and how trustworthy."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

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
from bayesclf._app.report.findings import CONFIDENCE, Findings, titles
from bayesclf._app.report.inputs import ReportInputs
from bayesclf._app.report.rule import blind_rule
from bayesclf._app.report.units import Units
from bayesclf._evaluation import metrics
from bayesclf._evaluation.validation import intervals, ranking

MISCALIBRATED = 0.05  # the p-value below which calibration is called into question
_MOST_CHANGED, _MOST_REPEATED = 0.05, 0.1
_FEW_ROWS = 10
_RARE = 0.6  # of an equal share of the rows, which for two classes is 30%
_HELD_OUT = {
    "groups": "each predicted by a fit that saw none of its group",
    "later": "each predicted by a fit to earlier periods",
}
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
    return [_model(findings), _quality(findings), _cost(findings), trust(findings)]


def scored_rows(findings: Findings) -> str:
    inputs, size = findings.inputs, len(findings.inputs.truth)
    weighted = "weighted " if (inputs.weights != 1).any() else ""
    if inputs.test:
        return count(size, f"{weighted}test row")
    rows = count(size + inputs.unscored, f"{weighted}row")
    if inputs.unscored:
        rows = f"{size:,} of the {rows}"
    splitter = inputs.request.named_splitter
    how = _HELD_OUT[splitter.kind] if splitter else "each predicted by a fit that left it out"
    return f"{rows}, {how}"


def boosting_gain(findings: Findings) -> intervals.Figure:
    """By how much the yardstick's log loss is below that of the best model."""
    with np.errstate(invalid="ignore"):
        gains = findings.boosting.log_scores - findings.best.log_scores
    return findings.with_interval(*findings.mean_and_error(gains))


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
    inputs, log_loss = findings.inputs, findings.table.loc[findings.best.name, "log_loss"]
    shares = inputs.training.rows.class_proportions
    commonest, weights = shares.argmax(), inputs.weights
    always = percent(np.average(inputs.truth == commonest, weights=weights))
    always = f"answering {quoted(inputs.classes[commonest])} gets {always}"
    scores = (
        f"Its log loss is {number(log_loss)}, against "
        f"{number(-np.average(np.log(shares)[inputs.truth], weights=weights))} from the class "
        "shares alone."
    )
    right = metrics.stated_event(findings.best.problem.table.to_numpy(), inputs.truth, None)[1]
    accuracy = intervals.share(right, weights, CONFIDENCE)
    candidates = [inputs.event, int(shares.argmin())]
    if rare := [k for k in candidates if k is not None and _is_rare(inputs, k)]:
        headline, sentences = _ranking(findings, rare[0])
        sentences.append(f"With a class so rare, accuracy would mislead: always {always}.")
        return Card("How good?", headline, [*sentences, scores], "calibration")
    interval = f"{percent(accuracy.lower)} to {percent(accuracy.upper)}"
    sentences = [
        f"That is on {scored_rows(findings)} ({CONFIDENCE:.0%} interval {interval}).",
        f"Always {always}.",
        scores,
    ]
    if not inputs.test and accuracy.upper < shares.max():
        sentences.insert(2, _LEFT_OUT_BIAS)
    return Card("How good?", f"{percent(accuracy.estimate)} right", sentences, "calibration")


def _is_rare(inputs: ReportInputs, position: int) -> bool:
    """Among the training rows or the scored ones, though a class that those lack is no news."""
    scored = np.average(inputs.truth == position, weights=inputs.weights)
    trained = inputs.training.rows.class_proportions[position]
    return bool(min(trained, scored or trained) < _RARE / len(inputs.classes))


def _ranking(findings: Findings, position: int) -> tuple[str, list[str]]:
    """How well a rare class is picked out: a headline, and its sentences."""
    auc, name = findings.best.auc(position), quoted(findings.inputs.classes[position])
    if np.isnan(auc.estimate):
        return "These rows cannot tell", [f"The scored rows do not have both {name} and others."]
    interval = "" if auc.gap else f" ({CONFIDENCE:.0%} interval {auc.lower:.2f} to {auc.upper:.2f})"
    caught = ranking.gains(findings.best.results.event(position), [0.1])["captured"].iloc[0]
    return f"AUC {auc.estimate:.2f}", [
        f"That is the chance that a row of {name} ranks above another, where guessing gets 0.5. "
        f"It is on {scored_rows(findings)}{interval}.",
        f"The tenth of the rows that rank highest hold {caught:.0%} of that class.",
    ]


def _cost(findings: Findings) -> Card:
    costs, rule = findings.costs, findings.costs.iloc[0]
    blind = blind_rule(findings, "choosing")
    constant = f"{blind[0].upper()}{blind[1:]} costs {number(costs['cost'].iloc[2])}"
    if findings.saved.lower > 0:
        verdict = f"so the model saves {with_error(rule['saving'], rule['saving_se'])}"
    elif findings.saved.upper < 0 and findings.inputs.test:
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
    if currency := Units.of(findings.inputs).currency:
        sentences.append(f"These are in {currency}.")
    headline = f"{with_error(rule['cost'], rule['se'])} a row"
    return Card("What do its decisions cost?", headline, sentences, "decisions")


def trust(findings: Findings) -> Card:
    verdict, doubts = findings.best.classifier.diagnose(), [*_doubts(findings)]
    card = partial(Card, "Can the fit be trusted?", link="diagnostics")
    if not verdict.ok:
        reasons = map(findings.readable, verdict.reasons)
        return card("Not yet", ["It failed its diagnostics.", *reasons, *doubts], tone="bad")
    passed = _PASSED[findings.best.fit.posterior.method]
    if doubts or not findings.best.has_posterior:
        return card("With care", [passed, *doubts], tone="caution")
    prior = [] if findings.changed_by_prior is None else [_prior_effect(findings.changed_by_prior)]
    return card("Yes", [passed, "No miscalibration shows.", *prior], tone="ok")


def _prior_effect(changed: float) -> str:
    return f"Another strength of prior changes {some_or_none(changed)} of the decisions."


def _doubts(findings: Findings) -> Iterator[str]:
    inputs, truth = findings.inputs, findings.inputs.truth
    if not findings.beats_the_shares:
        worse = " Here they do worse." if findings.worse_than_proportions(findings.best) else ""
        yield f"Its probabilities do not clearly beat the class shares alone.{worse}"
    elif findings.worse_than_proportions(findings.best):
        yield "It predicts worse than the scored rows' own class proportions would."
    yield from findings.calibration_faults
    if findings.calibration.p_value < MISCALIBRATED:
        gap = number(100 * findings.calibration.gap, 2)
        yield f"Its probabilities are off by {gap} points on average, more than chance explains."
    if findings.best.found.fault:
        yield "The fits that it was scored by failed their diagnostics."
    if (changed := findings.changed_by_prior) and changed > _MOST_CHANGED:
        yield _prior_effect(changed)
    rare = inputs.classes[np.bincount(truth, minlength=len(inputs.classes)) < _FEW_ROWS]
    if len(rare):
        yield f"There are under {_FEW_ROWS} scored rows of {series(map(quoted, rare), 3)}."
    if findings.table.loc[findings.best.name, "accuracy"] == 1 and len(truth) >= 5 * _FEW_ROWS:
        yield "It makes no error at all, so check that no column gives the answer away."
    if inputs.weights_may_flatter:
        yield (
            "A row that counts several times was left out only once, which may flatter the scores. "
            "Test rows, or cv=10, would leave it out whole."
        )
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
        if inputs.rows_repeat_by_nature:
            return 0
        chance = used.apply(lambda cells: rng.permutation(pd.factorize(cells)[0])).duplicated()
    share = chance.mean()
    noise = 3 * np.sqrt(max(share * (1 - share), 1 / len(repeats)) / len(repeats))
    return int(repeats.sum()) if repeats.mean() - share > _MOST_REPEATED + noise else 0
