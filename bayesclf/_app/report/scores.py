"""The sections that rest on out-of-sample predictions: comparison, calibration and decisions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bayesclf import plots
from bayesclf._app.report.answer import MISCALIBRATED, scored_rows
from bayesclf._app.report.blocks import Group, Table, Text, picture, table
from bayesclf._app.report.formatting import count, number, percent, quoted, series, with_error
from bayesclf._app.report.study import PROB, Entry, Study, titles
from bayesclf._core.numerics import TIE, mean_and_error
from bayesclf._data.labels import spelling
from bayesclf._evaluation import zoo

_MOST_ROWS, _MOST_CELLS, _OPEN_CLASSES, _MOST_CLASSES = 500, 5_000, 8, 60


def comparison(study: Study) -> Iterator[Any]:
    ranked, scores = study.ranked, study.table.set_axis([entry.title for entry in study.ranked])
    behind = [entry for entry in ranked[1:] if entry not in study.tied]
    words = f"Models are ranked by the log probability of the true class, on {scored_rows(study)}."
    if len(ranked) > 1:
        words += f" {ranked[0].title} leads {ranked[1].noun} by "
        words += f"{with_error(-scores['elpd_diff'].iloc[1], scores['diff_se'].iloc[1])} nats."
    if behind:
        words += f" {titles(behind)} {'is' if len(behind) == 1 else 'are'} clearly behind."
    names = [entry.name for entry in study.entries]
    if len(study.question.classes) == 2 and names == zoo.default_models(2):
        words += " With two classes, one-vs-rest would be logistic regression again."
    yield Text(words)
    yield from (Text(f"{e.title} {e.failure}", "caution") for e in study.entries if e.failure)
    for entry in ranked:
        if np.isinf(study.table.loc[entry.name, "elpd"]):
            yield Text(
                f"{entry.title} gave a row's true class probability 0. Give it a prior.", "caution"
            )
    size = len(study.question.truth)
    cost, error = zip(
        *(mean_and_error(study.incurred(e), np.ones(size)) for e in ranked), strict=True
    )
    shown = {
        "log loss": scores["log_loss"],
        "accuracy": scores["accuracy"],
        "AUC": [study.auc(entry) for entry in ranked],
        "Brier score": scores["brier"],
        "mean loss": cost,
        "±": error,
    }
    styles = {"": ".3f", "mean loss": number, "±": lambda error: number(error, 2)}
    yield table(pd.DataFrame(shown), "model", styles)
    yield Text(
        "Log loss and the Brier score judge the probabilities, and lower is better. AUC is each "
        "class against the rest, averaged. Mean loss is what the decisions cost. Here and "
        "elsewhere, ± gives one standard error, for the choice of rows."
        + " The best model was chosen on these same rows, which flatters it a little."
        * (len(ranked) > 1),
        "small",
    )
    ways = {"fitted by": [zoo.method_of(entry.scored) for entry in ranked]}
    how = pd.DataFrame(
        ways | {"scored by": scores["validation"], "stacking weight": scores["weight"]}
    )
    gallery: list[Any] = [table(how, "model", {"": ".2f"})]
    if len(ranked) > 1:
        caption = "A bar that reaches zero cannot be told from the best."
        gallery.insert(0, picture(lambda: plots.comparison(scores), caption))
    yield Group(gallery)


def calibration(study: Study) -> Iterator[Any]:
    found, question = study.calibration, study.question
    binary = len(question.classes) == 2
    event = quoted(question.classes[1]) if binary else "the predicted class"
    stated, observed = (np.average(p, weights=found.rows) for p in (found.stated, found.observed))
    if found.p_value < MISCALIBRATED:
        verdict = "so chance does not explain it, and the risks below may be off too"
    else:
        verdict = "so these rows show no miscalibration"
    yield Text(
        f"{study.best.title} gives {event} a mean probability of {percent(stated)}, and it is the "
        f"true class of {percent(observed)} of the rows. Row by row, the stated and the observed "
        f"rates differ by {number(100 * found.gap, 2)} points on average. True probabilities would "
        f"give {number(100 * found.usual_gap, 2)} by chance (p = {number(found.p_value, 2)}), "
        f"{verdict}."
    )
    caption = f"At any one point, true probabilities stay in the band {PROB:.0%} of the time."
    yield Group(
        [picture(lambda: plots.calibration(study.best.problem.table, question.scored.y), caption)]
    )


def decisions(study: Study) -> Iterator[Any]:
    question, best, costs = study.question, study.best, study.costs
    problem, y, loss = best.problem, question.scored.y, question.loss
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
        matrices = [_outcomes(study, best)]
        if loss is not None:
            by_row = problem.losses.ndim == 3
            mean = problem.losses.mean(axis=0) if by_row else problem.losses
            frame = pd.DataFrame(mean, [*map(spelling, problem.actions)], question.classes)
            across = f"{'mean loss' if by_row else 'loss'}, by true class"
            matrices.insert(0, table(frame, "action", {"": ",.6g"}, across=across))
    yield from [Group(matrices)] if len(question.classes) <= _OPEN_CLASSES else matrices
    shown = costs.iloc[:6][["cost", "se", "saving", "saving_se"]]
    errors = dict.fromkeys(["±", "± "], lambda error: number(error, 2))
    yield table(shown.set_axis(["mean loss", "±", "saving", "± "], axis=1), "rule", errors)
    yield Text(
        "The zero-one rule acts as if the most probable class were certain. Savings are against "
        f"the cheapest constant action, {quoted(str(costs.index[2]).removeprefix('always '))}.",
        "small",
    )
    yield Group(
        [
            picture(
                lambda: plots.cost_curve(problem.table, y, loss=loss),
                "What each rule would cost if the losses were not as given, which is the factor 1.",
            ),
            picture(lambda: plots.reject_curve(problem.table, y, loss=loss), _rejection(study)),
        ]
    )
    for entry in study.ranked:
        outcomes = [_outcomes(study, entry)] if matrices and entry is not best else []
        rows = _row_by_row(study, entry)
        which = f"the first {len(rows.rows):,} of " * (len(rows.rows) < len(y))
        yield Group(
            [*outcomes, rows],
            f"{entry.title}: decisions for {which}{count(len(y), 'row')}",
            "details",
        )


def _rejection(study: Study) -> str:
    risk, incurred = study.best.problem.least_risk, study.incurred(study.best)
    threshold = np.quantile(risk, 0.8)
    kept = risk <= threshold + TIE * abs(threshold)
    kept = risk < threshold - TIE * abs(threshold) if kept.all() else kept
    if not kept.any():
        return "The mean loss of the rows that are kept, as the riskiest are set aside."
    return (
        f"Setting aside the riskiest {1 - kept.mean():.0%} of the rows takes the mean loss of the "
        f"rest from {number(incurred.mean())} to {number(incurred[kept].mean())}."
    )


def _outcomes(study: Study, entry: Entry) -> Table:
    problem = entry.problem
    counts = np.zeros(problem.losses.shape[-2:], dtype=int)
    np.add.at(counts, (problem.best, study.question.truth), 1)
    frame = pd.DataFrame(counts, [*map(spelling, problem.actions)], study.question.classes)
    return table(frame, "action", across="rows, by true class")


def _row_by_row(study: Study, entry: Entry) -> Table:
    scored, decided = study.question.scored, entry.problem.decisions()
    decided.insert(0, "true class", [*map(spelling, scored.y)])
    decided["action"] = decided["action"].map(spelling)
    most = min(_MOST_ROWS, max(20, _MOST_CELLS // decided.shape[1]))
    return table(
        decided.set_axis(scored.names)[:most], str(scored.names.name or "row"), {"": ",.3f"}
    )
