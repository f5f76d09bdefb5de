"""The sections that rest on out-of-sample predictions: comparison, calibration and decisions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bayesclf import plots
from bayesclf._app.pages.blocks import Group, Table, Text, picture, table
from bayesclf._app.pages.formatting import count, number, percent, quoted, series, with_error
from bayesclf._app.report.answer import MISCALIBRATED, boosting_gain, scored_rows
from bayesclf._app.report.findings import PROB, Entry, Findings, titles
from bayesclf._app.report.rule import blind_rule
from bayesclf._core.numerics import TIE
from bayesclf._data.labels import label_to_str
from bayesclf._evaluation import metrics, zoo
from bayesclf.plots._curves import draw_calibration

_MOST_ROWS, _MOST_CELLS, _OPEN_CLASSES, _MOST_CLASSES = 500, 5_000, 8, 60


def comparison(findings: Findings) -> Iterator[Any]:
    ranked = findings.ranked
    scores = findings.table.set_axis([entry.title for entry in findings.ranked])
    behind = [entry for entry in ranked[1:] if entry not in findings.tied]
    words = (
        f"Models are ranked by the log probability of the true class, on {scored_rows(findings)}."
    )
    if len(ranked) > 1:
        words += f" {ranked[0].title} leads {ranked[1].noun} by "
        words += f"{with_error(-scores['elpd_diff'].iloc[1], scores['diff_se'].iloc[1])} nats."
    if behind:
        words += f" {titles(behind)} {'is' if len(behind) == 1 else 'are'} clearly behind."
    names = [entry.name for entry in findings.entries]
    if len(findings.inputs.classes) == 2 and names[:4] == zoo.default_models(2):
        words += " With two classes, one-vs-rest would be logistic regression again."
    yield Text(words)
    yield Text(_yardstick(findings))
    yield from (Text(f"{e.title} {e.failure}", "caution") for e in findings.entries if e.failure)
    for entry in ranked:
        if np.isinf(findings.table.loc[entry.name, "elpd"]):
            yield Text(
                f"{entry.title} gave a row's true class probability 0. Give it a prior.", "caution"
            )
        elif worse := findings.worse_than_proportions(entry):
            yield Text(worse, "caution")
    shown = {entry.title: _scores(findings, entry) for entry in ranked}
    if not findings.boosting.failure:
        shown[f"{findings.boosting.title} (yardstick)"] = _scores(findings, findings.boosting)
    styles = {"": ".3f", "mean loss": number, "±": lambda error: number(error, 2)}
    yield table(pd.DataFrame(shown).T, "model", styles)
    note = (
        "Log loss and the Brier score judge the probabilities, and lower is better. AUC is each "
        "class against the rest, averaged. Mean loss is what the decisions cost. Here and "
        "elsewhere, ± gives one standard error, for the choice of rows."
    )
    if findings.groups is not None:
        note += " It allows for rows of one group being alike."
    if len(findings.best.found.predictions.rows) > len(findings.inputs.truth):
        note += (
            " Some rows are tested in several splits. Log loss, accuracy and the Brier score are "
            "means over those; the rest of this page takes each row's first prediction."
        )
    if len(ranked) > 1:
        note += " The best model was chosen on these same rows, which flatters it a little."
    yield Text(note, "small")
    ways = {"fitted by": [zoo.method_of(entry.scored) for entry in ranked]}
    how = pd.DataFrame(
        ways | {"scored by": scores["validation"], "stacking weight": scores["weight"]}
    )
    gallery: list[Any] = [table(how, "model", {"": ".2f"})]
    if len(ranked) > 1:
        caption = "A bar that reaches zero cannot be told from the best."
        gallery.insert(0, picture(lambda: plots.comparison(scores), caption))
    yield Group(gallery)


def _yardstick(findings: Findings) -> str:
    boosting = findings.boosting
    if boosting.failure:
        return f"Gradient boosting, the yardstick, is left out. {boosting.failure}"
    gain, scheme = boosting_gain(findings), boosting.found.scheme
    if findings.inputs.weights_may_flatter:
        scheme = "cross-validation, with each row left out whole"
    return (
        "The yardstick is scikit-learn's histogram gradient boosting, stopped early and not tuned. "
        f"It is scored on the same rows ({scheme}), and cannot win. Its log loss is "
        f"{with_error(abs(gain.estimate), gain.se)} {'lower' if gain.estimate > 0 else 'higher'} "
        f"than that of {findings.best.noun}."
    )


def _scores(findings: Findings, entry: Entry) -> dict[str, float]:
    inputs, each = findings.inputs, entry.found.predictions
    weights = inputs.weights[each.rows] * each.shares
    found = metrics.compute_metrics(each.log_p, inputs.truth[each.rows], weights)
    cost, error = findings.mean_and_error(entry.incurred)
    return {
        "log loss": found["log_loss"],
        "accuracy": found["accuracy"],
        "AUC": entry.auc().estimate,
        "Brier score": found["brier"],
        "mean loss": cost,
        "±": error,
    }


def calibration(findings: Findings) -> Iterator[Any]:
    found, inputs = findings.calibration, findings.inputs
    position, faults = inputs.positive, findings.calibration_faults
    event = "the predicted class" if position is None else quoted(inputs.classes[position])
    stated, observed = (np.average(p, weights=found.rows) for p in (found.stated, found.observed))
    if found.p_value < MISCALIBRATED:
        verdict = "so chance does not explain it, and the risks below may be off too"
    elif faults:
        verdict = "but that average hides a fault"
    else:
        verdict = "so these rows show no miscalibration"
    yield Text(
        f"{findings.best.title} gives {event} a mean probability of {percent(stated)}, and it is "
        f"the true class of {percent(observed)} of the rows. Row by row, the stated and the "
        f"observed rates differ by {number(100 * found.gap, 2)} points on average. True "
        f"probabilities would give {number(100 * found.usual_gap, 2)} by chance "
        f"(p = {number(found.p_value, 2)}), {verdict}."
    )
    if faults:
        yield Text(" ".join(faults), "caution")
    caption = f"At any one point, true probabilities stay in the band {PROB:.0%} of the time."
    gallery: list[Any] = [
        picture(lambda: draw_calibration(findings.best.results, position, PROB), caption)
    ]
    if len(inputs.classes) <= _MOST_CLASSES:
        totals = {
            "observed": np.bincount(inputs.truth, inputs.weights, len(inputs.classes)),
            "expected": inputs.weights @ findings.best.problem.table.to_numpy(),
        }
        styles = {"observed": ",.1f" if (totals["observed"] % 1).any() else ",.0f", "": ",.1f"}
        gallery.append(table(pd.DataFrame(totals, inputs.classes), "rows of the class", styles))
    yield Group(gallery)


def decisions(findings: Findings) -> Iterator[Any]:
    inputs, best, costs = findings.inputs, findings.best, findings.costs
    problem, y, loss = best.problem, inputs.scored.y, inputs.loss
    weights = inputs.weights
    taken = np.bincount(problem.best, weights, len(problem.actions)) / weights.sum()
    order = [at for at in np.argsort(-taken, kind="stable") if taken[at]]
    shares = [f"{quoted(problem.actions[at])} for {percent(min(1, taken[at]))}" for at in order]
    shares = shares if len(shares) <= 4 else [*shares[:3], "others for the rest"]
    rule = costs.iloc[0]
    within = ", within the limits on all the rows together" if inputs.limits else ""
    yield Text(
        f"Each row gets the action of least expected loss{within}. Of the rows, {best.noun} "
        f"chooses {series(shares)}. It expected that to cost {number(rule['expected'])} a row, and "
        f"it cost {with_error(rule['cost'], rule['se'])}."
    )
    matrices: list[Any] = []
    if max(problem.losses.shape[-2:]) <= _MOST_CLASSES:
        matrices = [_outcomes(findings, best)]
        if loss is not None:
            by_row = problem.losses.ndim == 3
            actions = [*map(label_to_str, problem.actions)]
            frame = pd.DataFrame(inputs.mean_losses, actions, inputs.classes)
            across = f"{'mean loss' if by_row else 'loss'}, by true class"
            matrices.insert(0, table(frame, "action", {"": ",.6g"}, across=across))
    yield from [Group(matrices)] if len(inputs.classes) <= _OPEN_CLASSES else matrices
    shown = costs.iloc[:6][["cost", "se", "saving", "saving_se"]]
    errors = dict.fromkeys(["±", "± "], lambda error: number(error, 2))
    yield table(shown.set_axis(["mean loss", "±", "saving", "± "], axis=1), "rule", errors)
    yield Text(
        "The zero-one rule acts as if the most probable class were certain. Savings are against "
        f"the cheapest rule that looks at no column, {blind_rule(findings, 'choosing')}.",
        "small",
    )
    caption = "What each rule would cost if the losses were not as given, which is the factor 1."
    if findings.charges.any():
        caption += " This leaves the limits aside."
    given: dict[str, Any] = {"loss": loss, "sample_weight": weights}
    curves = [picture(lambda: plots.cost_curve(problem.table, y, **given), caption)]
    if not findings.charges.any():  # rows that are set aside would free places for others
        caption = _rejection(findings)
        curves.append(picture(lambda: plots.reject_curve(problem.table, y, **given), caption))
    yield Group(curves)
    for entry in findings.ranked:
        outcomes = [_outcomes(findings, entry)] if matrices and entry is not best else []
        rows = _row_by_row(findings, entry)
        which = f"the first {len(rows.rows):,} of " if len(rows.rows) < len(y) else ""
        title = f"{entry.title}: decisions for {which}{count(len(y), 'row')}"
        yield Group([*outcomes, rows], title, "details")


def _rejection(findings: Findings) -> str:
    risk, incurred = findings.best.problem.least_risk, findings.best.incurred
    weights = findings.inputs.weights
    threshold = np.quantile(risk, 0.8)
    kept = risk <= threshold + TIE * abs(threshold)
    kept = risk < threshold - TIE * abs(threshold) if kept.all() else kept
    if not kept.any():
        return "The mean loss of the rows that are kept, as the riskiest are set aside."
    before, after = (np.average(incurred, weights=own) for own in (weights, weights * kept))
    return (
        f"Setting aside the riskiest {np.average(~kept, weights=weights):.0%} of the rows takes "
        f"the mean loss of the rest from {number(before)} to {number(after)}."
    )


def _outcomes(findings: Findings, entry: Entry) -> Table:
    problem = entry.problem
    counts = np.zeros(problem.losses.shape[-2:])
    np.add.at(counts, (problem.best, findings.inputs.truth), findings.inputs.weights)
    frame = pd.DataFrame(counts, [*map(label_to_str, problem.actions)], findings.inputs.classes)
    return table(
        frame,
        "action",
        {"": ",.1f" if (counts % 1).any() else ",.0f"},
        across="rows, by true class",
    )


def _row_by_row(findings: Findings, entry: Entry) -> Table:
    scored, decided = findings.inputs.scored, entry.problem.decisions()
    decided.insert(0, "true class", [*map(label_to_str, scored.y)])
    decided["action"] = decided["action"].map(label_to_str)
    most = min(_MOST_ROWS, max(20, _MOST_CELLS // decided.shape[1]))
    return table(
        decided.set_axis(scored.names)[:most], str(scored.names.name or "row"), {"": ",.3f"}
    )
