"""A validation as one self-contained HTML page."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._app.pages import rendering
from bayesclf._app.pages.blocks import Group, Section, Table, Text, picture, table
from bayesclf._app.pages.formatting import count, number, percent, quoted, rows_of
from bayesclf._app.validation import answer
from bayesclf._app.validation.evidence import Evidence
from bayesclf._data.labels import label_to_str
from bayesclf._evaluation.baseline import log_loss_of_proportions
from bayesclf._evaluation.validation import ranking
from bayesclf._evaluation.validation.intervals import Figure
from bayesclf.plots import _curves

_MOST_DRAWN_CLASSES, _MOST_ROWS, _MOST_NOTES = 6, 60, 30
_NAMES = {
    "auc": "AUC",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
    "observed_over_expected": "Observed over expected",
    "prevalence": "Prevalence",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "net_benefit": "Net benefit",
    "accuracy": "Accuracy",
    "cost": "Cost for each row",
    "saving": "Saving for each row",
}
_SHARES = {"prevalence", "sensitivity", "specificity", "ppv", "npv", "accuracy"}
# Each of these makes a table that fits a printed page.
_PANELS = (
    ("auc", "log_loss", "brier", "accuracy"),
    ("calibration_slope", "calibration_intercept", "observed_over_expected", "prevalence"),
    ("sensitivity", "specificity", "ppv", "npv"),
    ("net_benefit", "cost", "saving"),
)


def render(evidence: Evidence, cautions: list[str], title: str | None) -> str:
    makers = {"metrics": ("Metrics", _metrics), "curves": ("Curves", _pictures)}
    makers["decisions"] = ("Decisions", _decisions)
    if evidence.position is None:
        makers["classes"] = ("Each class against the rest", _classes)
    if evidence.parts:
        makers["subgroups"] = ("Subgroups", _subgroups)
    if evidence.model:
        makers["shift"] = ("Shift since training", _shift)
    with rendering.drawing():
        sections = [Section(at, name, [*make(evidence)]) for at, (name, make) in makers.items()]
    if gaps := [*answer.gaps(evidence)]:
        notes = [Text(gap, "small") for gap in gaps[:_MOST_NOTES]]
        if len(gaps) > _MOST_NOTES:
            notes.append(Text(f"There are {len(gaps) - _MOST_NOTES:,} more.", "small"))
        sections.append(Section("gaps", "Gaps and notes", notes))
    scored = evidence.scored
    sizes = [rows_of(evidence.size), count(len(scored.classes), "class", "classes")]
    if evidence.position is not None:
        events = scored.event(evidence.position).events
        sizes[1] = f"{rows_of(events)} of {quoted(scored.classes[evidence.position])}"
    return rendering.render(
        "validation/page.html",
        title=title or answer.title(evidence),
        subtitle=" · ".join([*sizes, f"{100 * evidence.prob:g}% confidence intervals"]),
        cautions=cautions,
        cards=answer.cards(evidence),
        sections=sections,
    )


def _shown(name: str, figure: Figure) -> tuple[str, str]:
    """The estimate and the interval."""
    style = percent if name in _SHARES else number
    if np.isnan(figure.estimate):
        return number(np.nan), number(np.nan)
    return style(figure.estimate), number(np.nan) if figure.gap else answer.interval(figure, style)


def _metrics(evidence: Evidence) -> Iterator[Any]:
    rows = [[_NAMES[name], *_shown(name, own)] for name, own in evidence.figures.items()]
    yield Table(["", "estimate", "interval"], rows, [False, True, True])
    scored, position = evidence.scored, evidence.position
    truth = scored.truth if position is None else (scored.truth == position).astype(int)
    words = (
        "The class proportions alone have a log loss of "
        f"{number(log_loss_of_proportions(truth, scored.weights))}. "
    )
    if position is None:
        words += "The AUC is the mean of each class's against the rest. "
    else:
        action = quoted(scored.problem.actions[evidence.positives.actions[position]])
        words += (
            "Calibrated probabilities have a slope of 1, an intercept of 0, and as many events as "
            f"they expect. A row counts as positive if the decision is {action}"
        )
        if not np.isnan(threshold := evidence.positives.thresholds[position]):
            words += f", which it is from a probability of {number(threshold)}"
        words += ". "
    yield Text(words + "The saving is against the best rule that needs no model.", "small")


def _pictures(evidence: Evidence) -> Iterator[Any]:
    scored, position = evidence.scored, evidence.position
    positions = [*range(len(scored.classes))] if position is None else [position]
    if len(positions) > _MOST_DRAWN_CLASSES:
        yield Text(f"These are for the {_MOST_DRAWN_CLASSES} commonest classes.", "small")
        sizes = np.bincount(scored.truth, scored.weights, len(positions))
        positions = sorted(np.argsort(-sizes, kind="stable")[:_MOST_DRAWN_CLASSES])
    threshold = None if position is None else evidence.positives.thresholds[position]
    drawings = {
        "ROC curve: what each threshold catches, against its false alarms.": partial(
            _curves.draw_roc, scored, positions
        ),
        "Calibration: how often the event happens at each stated probability.": partial(
            _curves.draw_calibration, scored, position, evidence.prob
        ),
        "Decision curve: the worth of acting on the model at each threshold.": partial(
            _curves.draw_decision_curve, scored, positions, threshold
        ),
        "Gains: the events caught by taking the most probable rows first.": partial(
            _curves.draw_gains, scored, positions
        ),
    }
    yield Group([picture(draw, caption) for caption, draw in drawings.items()])


def _decisions(evidence: Evidence) -> Iterator[Any]:
    if evidence.counts.size <= 400:
        yield table(evidence.counts, "action", across="true class")
    costs = evidence.costs.iloc[:8].rename(columns={"se": "± se", "saving_se": "± se "})
    yield Text("Cost for each row", "heading")
    yield table(costs, "rule")
    yield Text(
        "“Zero-one” acts as if the most probable class were certain. “Expected” is the cost that "
        "the probabilities foretold.",
        "small",
    )
    if evidence.position is not None and (event := evidence.scored.event(evidence.position)).events:
        gains = ranking.gains(event, [0.01, 0.05, 0.1, 0.2, 0.3, 0.5])
        gains = gains[gains["rows"] >= 1].rename(index="top {:.0%}".format)
        yield Text("If only some rows can be acted on", "heading")
        yield table(gains, "rows taken", {"rows": ",.0f", "events": ",.0f", "captured": percent})


def _classes(evidence: Evidence) -> Iterator[Any]:
    scored = evidence.scored
    sizes = np.bincount(scored.truth, scored.weights, len(scored.classes))
    yield from _side_by_side(evidence.by_class, sizes, "class")


def _subgroups(evidence: Evidence) -> Iterator[Any]:
    assert evidence.subgroups
    sizes = np.array([part.size if part else 0 for part in evidence.parts.values()])
    yield from _side_by_side(evidence.by_subgroup, sizes, str(evidence.subgroups[0].name))


def _side_by_side(
    parts: Mapping[Any, Mapping[str, Figure]], sizes: Any, corner: str
) -> Iterator[Any]:
    shown, labels = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_ROWS]), [*parts]
    if len(shown) < len(parts):
        yield Text(f"These are the {len(shown)} largest of {len(parts):,}.", "small")
    for panel in _PANELS:
        if not (names := [name for name in panel if name in parts[labels[0]]]):
            continue
        rows = [
            [label_to_str(labels[at]), rows_of(sizes[at]).partition(" ")[0]]
            + [_with_interval(name, parts[labels[at]][name]) for name in names]
            for at in shown
        ]
        head = [corner, "rows", *(_NAMES[name] for name in names)]
        yield Table(head, rows, [False, *[True] * (len(head) - 1)])


def _with_interval(name: str, figure: Figure) -> str:
    estimate, interval = _shown(name, figure)
    return estimate if figure.gap else f"{estimate}\n{interval}"


def _shift(evidence: Evidence) -> Iterator[Any]:
    shift, schema = evidence.shift, evidence.schema
    if shift is None or schema is None:
        yield Text(answer.why_no_shift(evidence))
        return
    positions = {schema.name(column): column for column in schema.used}

    def typical(name: Any, row: pd.Series, when: str) -> str:
        if pd.isna(row[when]):
            return number(np.nan)
        if (column := positions[name]) in schema.levels:
            return f"{percent(row[when])} {label_to_str(row['level'])}"
        is_time = column in (*schema.dates, *schema.durations)
        return schema.value_to_str(column, row[when], 3) if is_time else number(row[when], 4)

    rows = [
        [
            str(name),
            row["reason"] or "no",
            typical(name, row, "training"),
            typical(name, row, "new"),
            number(row["difference"], 2),
            number(np.nan) if pd.isna(row["outside"]) else percent(row["outside"]),
            f"{percent(row['missing_training'])} → {percent(row['missing_new'])}",
        ]
        for name, row in shift.iloc[:_MOST_ROWS].iterrows()
    ]
    head = ["column", "shifted", "training", "new", "difference", "never seen", "missing"]
    yield Table(head, rows, [False, False, False, False, True, True, True])
    words = (
        "A number shows its mean, and text the level whose share changed most. The difference is "
        "in training standard deviations, or for text Cohen's h. “Never seen” counts new levels "
        "and values beyond the training range."
    )
    if len(shift) > _MOST_ROWS:
        words += f" These are the {_MOST_ROWS} most changed of {len(shift):,} columns."
    yield Text(words, "small")
