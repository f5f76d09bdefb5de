"""The answer that opens a validation, and the reasons for its gaps."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from bayesclf._app.pages.calibration import faults
from bayesclf._app.pages.cards import Card
from bayesclf._app.pages.formatting import count, number, percent, quoted, rows_of, series
from bayesclf._app.validation.evidence import Evidence
from bayesclf._evaluation.validation.intervals import Figure
from bayesclf.decision._costs import LOSSES_ALONE

# With fewer events than this, studies of sample size find calibration too uncertain to judge.
ENOUGH_EVENTS = 100
MENDED_ON_THEM = (
    "The model was recalibrated on these very rows, so fits them by construction. Judge its "
    "calibration on others."
)
_UNKNOWN = "These rows cannot tell"


def title(evidence: Evidence) -> str:
    return f"Validation of {evidence.model or 'the probabilities'}"


def cards(evidence: Evidence) -> list[Card]:
    found = [_ranking(evidence), _calibration(evidence), _decisions(evidence)]
    if evidence.model:
        found.append(_shift(evidence))
    if len(evidence.parts) > 1:
        found.append(_subgroups(evidence))
    return found


def interval(figure: Figure, style: Callable[[float], str] = number) -> str:
    return f"{style(figure.lower)} to {style(figure.upper)}"


def two_decimals(value: float) -> str:
    return f"{value:.2f}"


def gaps(evidence: Evidence) -> Iterator[str]:
    if evidence.is_mended_on_them:
        yield MENDED_ON_THEM
    yield from _gaps(evidence.figures, "")
    if evidence.position is None:
        for label, figures in evidence.by_class.items():
            yield from _gaps(figures, f" for the class {quoted(label)}")
    for label, figures in evidence.by_subgroup.items():
        if evidence.parts[label] is None:
            yield f"The subgroup {quoted(label)} has no rows."
        else:
            yield from _gaps(figures, f" in the subgroup {quoted(label)}")


def _gaps(figures: Mapping[str, Figure], where: str) -> Iterator[str]:
    names: dict[tuple[str, str], list[str]] = {}
    for name, figure in figures.items():
        if figure.gap:
            lacking = "estimate" if np.isnan(figure.estimate) else "interval"
            names.setdefault((lacking, figure.gap), []).append(name)
    for (lacking, reason), own in names.items():
        yield f"There is no {lacking} of {series(own, 12)}{where}, since {reason}."


def _ranking(evidence: Evidence) -> Card:
    auc, question = evidence.figures["auc"], "Does it rank the rows well?"
    if np.isnan(auc.estimate):
        return Card(question, _UNKNOWN, ["A class has no rows."], "metrics", "caution")
    which = "a row of one class"
    if evidence.position is not None:
        which = f"a row that is {quoted(evidence.scored.classes[evidence.position])}"
    sentences = [f"That is the chance that {which} ranks above one that is not; guessing gets 0.5."]
    if not auc.gap:
        sentences.append(f"The {evidence.prob:.0%} interval is {interval(auc, two_decimals)}.")
    tone = "bad" if auc.upper < 0.5 else "caution" if auc.lower <= 0.5 else ""
    return Card(question, f"AUC {auc.estimate:.2f}", sentences, "curves", tone)


def _calibration(evidence: Evidence) -> Card:
    scored, position, question = evidence.scored, evidence.position, "Are the probabilities right?"
    if evidence.is_mended_on_them:
        return Card(question, _UNKNOWN, [MENDED_ON_THEM], "curves", "caution")
    if evidence.has_one_class:
        return Card(question, _UNKNOWN, ["They have only one class."], "curves", "caution")
    if found := faults(scored, position):
        if evidence.figures["calibration_slope"].estimate > 0:
            found.append("Recalibrate before acting on them.")
        return Card(question, "No", found, "curves", "bad")
    sizes, sentences = np.bincount(scored.truth, scored.weights, len(scored.classes)), []
    if position is not None:
        event = scored.event(position)
        sizes = np.array([event.events, event.others])
        sentences.append(
            f"{quoted(scored.classes[position])} has {rows_of(event.events)}, and the "
            f"probabilities expect {number(event.expected)}."
        )
    slope = evidence.figures["calibration_slope"]
    if np.isinf(evidence.figures["log_loss"].estimate):
        sentences.append("Some row's true class was given a probability of 0.")
        return Card(question, "No", sentences, "curves", "bad")
    if slope.gap:
        sentences.append(f"There is no calibration slope, since {slope.gap}.")
    else:
        sentences.append(
            f"The calibration slope is {slope.estimate:.2f} ({interval(slope, two_decimals)}); 1 "
            "is right."
        )
    if sizes.min() < ENOUGH_EVENTS:
        sentences.append(f"It takes about {ENOUGH_EVENTS} rows of each class to be fairly sure.")
        return Card(question, "Too few rows to say", sentences, "curves", "caution")
    return Card(question, "No fault shows", sentences, "curves", "ok")


def _decisions(evidence: Evidence) -> Card:
    figures, costs = evidence.figures, evidence.costs
    saving, cost, tone = figures["saving"], figures["cost"], "caution"
    verdict = "and these rows do not show that the model does better"
    if saving.lower > 0:
        verdict, tone = f"so the model saves {number(saving.estimate)} ({interval(saving)})", ""
    elif saving.upper < 0:
        verdict, tone = "which is clearly less", "bad"
    sentences = [f"{_rule(str(costs.index[2]))} costs {number(costs['cost'].iloc[2])}, {verdict}."]
    if evidence.has_one_class:
        sentences, tone = ["Rows of one class cannot show what it saves."], "caution"
    if evidence.scored.problem.zero_one:
        sentences.insert(0, "No losses were given, so each mistake costs 1.")
    if evidence.position is not None:
        found, spared = figures["sensitivity"], figures["specificity"]
        taken = evidence.scored.problem.actions[evidence.positives.actions[evidence.position]]
        if not (found.gap or spared.gap):
            sentences.append(
                f"It chooses {quoted(taken)} for {percent(found.estimate)} of the rows that are "
                f"{quoted(evidence.scored.classes[evidence.position])}, and for "
                f"{percent(1 - spared.estimate)} of the others."
            )
    headline = f"{number(cost.estimate)} a row"
    return Card("What do its decisions cost?", headline, sentences, "decisions", tone)


def _rule(name: str) -> str:
    """One that needs no model, from its name among the costs."""
    if name == LOSSES_ALONE:
        return "Going by each row's losses alone"
    if name.startswith("always "):
        return f"Always choosing {quoted(name.removeprefix('always '))}"
    return f"Choosing {quoted(name.removesuffix(' at random'))} at random, within the limits,"


def _shift(evidence: Evidence) -> Card:
    shift, question = evidence.shift, "Are the rows like the training rows?"
    if shift is None:
        return Card(question, "Not known", [why_no_shift(evidence)], "shift")
    if not len(shifted := shift.index[shift["shifted"]]):
        sentence = f"None of {count(len(shift), 'column')} has clearly changed."
        return Card(question, "Yes", [sentence], "shift", "ok")
    headline = f"{len(shifted):,} of {count(len(shift), 'column')} shifted"
    sentence = f"{series(map(quoted, shifted))} changed by more than chance explains."
    return Card(question, headline, [sentence], "shift", "caution")


def why_no_shift(evidence: Evidence) -> str:
    if evidence.schema is None:
        return "Only bayesclf's own classifiers, outside any pipeline, know their training columns."
    return "Neither a fit to a sparse table nor an older model file describes its training rows."


def _subgroups(evidence: Evidence) -> Card:
    parts = {label: part for label, part in evidence.parts.items() if part}
    # One level for all the subgroups together, or many would always show some fault.
    off = [
        label
        for label, part in parts.items()
        if faults(part.scored, part.position, 0.05 / len(parts))
    ]
    areas = {label: part.figures["auc"].estimate for label, part in parts.items()}
    areas = {label: area for label, area in areas.items() if not np.isnan(area)}
    assert evidence.subgroups
    sentences, name = [], evidence.subgroups[0].name
    if len(areas) > 1:
        worst, best = min(areas, key=areas.__getitem__), max(areas, key=areas.__getitem__)
        sentences.append(
            f"By {name}, the AUC runs from {areas[worst]:.2f} for {quoted(worst)} to "
            f"{areas[best]:.2f} for {quoted(best)}."
        )
    question = "Does it hold in every subgroup?"
    if off:
        sentences.insert(0, f"The probabilities are off for {name} {series(map(quoted, off))}.")
        return Card(question, "No", sentences, "subgroups", "bad")
    sentences.append("A small subgroup can hide a fault, so read the intervals.")
    return Card(question, "No miscalibration shows", sentences, "subgroups")
