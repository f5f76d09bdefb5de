"""The sections that rest on out-of-sample predictions: comparison, calibration and decisions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bayesclf import plots
from bayesclf._app.pages.blocks import Group, Table, Text, picture, table
from bayesclf._app.pages.formatting import count, number, percent, quoted, series, with_error
from bayesclf._app.report.answer import MISCALIBRATED, scored_rows
from bayesclf._app.report.findings import PROB, Entry, Findings, titles
from bayesclf._core.numerics import TIE, mean_and_error
from bayesclf._data.labels import label_to_str
from bayesclf._evaluation import metrics, zoo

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
    if len(findings.inputs.classes) == 2 and names == zoo.default_models(2):
        words += " With two classes, one-vs-rest would be logistic regression again."
    yield Text(words)
    yield from (Text(f"{e.title} {e.failure}", "caution") for e in findings.entries if e.failure)
    for entry in ranked:
        if np.isinf(findings.table.loc[entry.name, "elpd"]):
            yield Text(
                f"{entry.title} gave a row's true class probability 0. Give it a prior.", "caution"
            )
    size = len(findings.inputs.truth)
    cost, error = zip(
        *(mean_and_error(findings.incurred(e), np.ones(size)) for e in ranked), strict=True
    )
    shown = {
        "log loss": scores["log_loss"],
        "accuracy": scores["accuracy"],
        "AUC": [metrics.auc(entry.found.log_p, findings.inputs.truth) for entry in ranked],
        "Brier score": scores["brier"],
        "mean loss": cost,
        "±": error,
    }
    styles = {"": ".3f", "mean loss": number, "±": lambda error: number(error, 2)}
    yield table(pd.DataFrame(shown), "model", styles)
    note = (
        "Log loss and the Brier score judge the probabilities, and lower is better. AUC is each "
        "class against the rest, averaged. Mean loss is what the decisions cost. Here and "
        "elsewhere, ± gives one standard error, for the choice of rows."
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


def calibration(findings: Findings) -> Iterator[Any]:
    found, inputs = findings.calibration, findings.inputs
    binary = len(inputs.classes) == 2
    event = quoted(inputs.classes[1]) if binary else "the predicted class"
    stated, observed = (np.average(p, weights=found.rows) for p in (found.stated, found.observed))
    if found.p_value < MISCALIBRATED:
        verdict = "so chance does not explain it, and the risks below may be off too"
    else:
        verdict = "so these rows show no miscalibration"
    yield Text(
        f"{findings.best.title} gives {event} a mean probability of {percent(stated)}, and it is "
        f"the true class of {percent(observed)} of the rows. Row by row, the stated and the "
        f"observed rates differ by {number(100 * found.gap, 2)} points on average. True "
        f"probabilities would give {number(100 * found.usual_gap, 2)} by chance "
        f"(p = {number(found.p_value, 2)}), {verdict}."
    )
    caption = f"At any one point, true probabilities stay in the band {PROB:.0%} of the time."
    yield Group(
        [picture(lambda: plots.calibration(findings.best.problem.table, inputs.scored.y), caption)]
    )


def decisions(findings: Findings) -> Iterator[Any]:
    inputs, best, costs = findings.inputs, findings.best, findings.costs
    problem, y, loss = best.problem, inputs.scored.y, inputs.loss
    taken = np.bincount(problem.best, minlength=len(problem.actions))
    order = [at for at in np.argsort(-taken, kind="stable") if taken[at]]
    shares = [f"{quoted(problem.actions[at])} for {percent(taken[at] / len(y))}" for at in order]
    shares = shares if len(shares) <= 4 else [*shares[:3], "others for the rest"]
    rule = costs.iloc[0]
    yield Text(
        f"Each row gets the action of least expected loss. Of the rows, {best.noun} chooses "
        f"{series(shares)}. It expected that to cost {number(rule['expected'])} a row, and it cost "
        f"{with_error(rule['cost'], rule['se'])}."
    )
    matrices: list[Any] = []
    if max(problem.losses.shape[-2:]) <= _MOST_CLASSES:
        matrices = [_outcomes(findings, best)]
        if loss is not None:
            by_row = problem.losses.ndim == 3
            mean = problem.losses.mean(axis=0) if by_row else problem.losses
            frame = pd.DataFrame(mean, [*map(label_to_str, problem.actions)], inputs.classes)
            across = f"{'mean loss' if by_row else 'loss'}, by true class"
            matrices.insert(0, table(frame, "action", {"": ",.6g"}, across=across))
    yield from [Group(matrices)] if len(inputs.classes) <= _OPEN_CLASSES else matrices
    shown = costs.iloc[:6][["cost", "se", "saving", "saving_se"]]
    errors = dict.fromkeys(["±", "± "], lambda error: number(error, 2))
    yield table(shown.set_axis(["mean loss", "±", "saving", "± "], axis=1), "rule", errors)
    yield Text(
        "The zero-one rule acts as if the most probable class were certain. Savings are against "
        f"the cheapest constant action, {quoted(str(costs.index[2]).removeprefix('always '))}.",
        "small",
    )
    caption = "What each rule would cost if the losses were not as given, which is the factor 1."
    by_cost = picture(lambda: plots.cost_curve(problem.table, y, loss=loss), caption)
    by_risk = picture(lambda: plots.reject_curve(problem.table, y, loss=loss), _rejection(findings))
    yield Group([by_cost, by_risk])
    for entry in findings.ranked:
        outcomes = [_outcomes(findings, entry)] if matrices and entry is not best else []
        rows = _row_by_row(findings, entry)
        which = f"the first {len(rows.rows):,} of " if len(rows.rows) < len(y) else ""
        title = f"{entry.title}: decisions for {which}{count(len(y), 'row')}"
        yield Group([*outcomes, rows], title, "details")


def _rejection(findings: Findings) -> str:
    risk, incurred = findings.best.problem.least_risk, findings.incurred(findings.best)
    threshold = np.quantile(risk, 0.8)
    kept = risk <= threshold + TIE * abs(threshold)
    kept = risk < threshold - TIE * abs(threshold) if kept.all() else kept
    if not kept.any():
        return "The mean loss of the rows that are kept, as the riskiest are set aside."
    return (
        f"Setting aside the riskiest {1 - kept.mean():.0%} of the rows takes the mean loss of the "
        f"rest from {number(incurred.mean())} to {number(incurred[kept].mean())}."
    )


def _outcomes(findings: Findings, entry: Entry) -> Table:
    problem = entry.problem
    counts = np.zeros(problem.losses.shape[-2:], dtype=int)
    np.add.at(counts, (problem.best, findings.inputs.truth), 1)
    frame = pd.DataFrame(counts, [*map(label_to_str, problem.actions)], findings.inputs.classes)
    return table(frame, "action", across="rows, by true class")


def _row_by_row(findings: Findings, entry: Entry) -> Table:
    scored, decided = findings.inputs.scored, entry.problem.decisions()
    decided.insert(0, "true class", [*map(label_to_str, scored.y)])
    decided["action"] = decided["action"].map(label_to_str)
    most = min(_MOST_ROWS, max(20, _MOST_CELLS // decided.shape[1]))
    return table(
        decided.set_axis(scored.names)[:most], str(scored.names.name or "row"), {"": ",.3f"}
    )
