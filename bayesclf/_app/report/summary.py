"""The first page, for the person who decides."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesclf._app.pages.blocks import Text, table
from bayesclf._app.pages.cards import Card
from bayesclf._app.pages.formatting import series
from bayesclf._app.report import answer, rule
from bayesclf._app.report.findings import CONFIDENCE, Findings
from bayesclf._app.report.units import PER, Units, named
from bayesclf._core.numerics import last_argmin
from bayesclf._evaluation.validation.intervals import Figure
from bayesclf.decision._costs import LOSSES_ALONE
from bayesclf.plots._canvas import short

_MOST_DRIVERS, _LEAST_SHARE = 5, 0.03
_MOST_DOUBTS, _FEW_GROUPS = 3, 5
_UNKNOWN = "These rows cannot tell"


class Panel(NamedTuple):
    card: Card
    blocks: list[Any]  # what the page shows below its sentences


class Summary(NamedTuple):
    rule: Panel
    saving: Panel
    certainty: Panel
    trust: Panel
    drivers: Panel
    yardstick: Panel

    @classmethod
    def of(cls, findings: Findings) -> "Summary":
        actions = rule.action_table(findings)
        return cls(
            Panel(rule.card(findings), [actions] if actions else []),
            _saving(findings),
            Panel(_certainty(findings), []),
            Panel(_trust(findings), []),
            _drivers(findings),
            Panel(_yardstick(findings), []),
        )

    @property
    def printed(self) -> list[Card]:
        """Without the verdict, which the answer in detail gives in full."""
        return [panel.card for panel in self if panel is not self.trust]


def _saving(findings: Findings) -> Panel:
    inputs, units, saved = findings.inputs, Units.of(findings.inputs), findings.saved.estimate
    if findings.has_one_class:
        sentences = ["Give test rows of every class."]
        return Panel(Card("What does it save?", _UNKNOWN, sentences, "decisions", "caution"), [])
    unit = "" if units.currency or units.are_mistakes else " units of loss"
    headline = f"{units.per_thousand(saved)}{unit} for every {PER:,} rows"
    if not saved > 0:
        headline = "Nothing"
    blind = rule.blind_rule(findings, "choosing")
    kind = "needs no model" if findings.costs.index[2] == LOSSES_ALONE else "treats all rows alike"
    sentences = [f"That is against the best rule that {kind}: {blind}."]
    if inputs.loss is None and inputs.request.currency:
        sentences.append(f"With no losses, it counts mistakes and not {inputs.request.currency}.")
    costs = {short(findings.costs.index[2], 32): findings.costs["cost"].iloc[2]}
    if not findings.one_column.failure:
        if findings.one_column_helps:
            sentences += _one_column(findings, units)
        else:
            sentences.append("The best rule on one column did no better than that.")
        costs["a rule on one column"] = findings.mean_and_error(findings.one_column.incurred)[0]
    costs["the model"] = findings.costs["cost"].iloc[0]
    heading = f"{'mistakes in' if units.are_mistakes else 'cost of'} {PER:,} rows"
    shown = PER * pd.DataFrame({heading: costs})
    values = shown[heading].to_numpy()
    bars = [*values / values.max()] if values.min() >= 0 and values.any() else []
    blocks: list[Any] = [table(shown, "rule", {"": units.amount}, bars=bars)]
    if values.min() < 0:
        blocks.append(Text("A cost below zero is a gain.", "small"))
    return Panel(Card("What does it save?", headline, sentences, "decisions"), blocks)


def _one_column(findings: Findings, units: Units) -> list[str]:
    inputs, fitted = findings.inputs, findings.one_column.classifier
    risks = fitted.proportions_ @ inputs.mean_losses.T
    actions = last_argmin(risks, np.abs(risks))
    side = 1 if inputs.event is None else int(fitted.proportions_[:, inputs.event].argmax())
    words = f"goes by whether {fitted.condition(side)}"
    if findings.best.problem.losses.ndim == 3:
        words += " for a row's chances, and then by that row's own losses"
    elif actions[0] != actions[1]:
        first, second = (named(inputs.actions[actions[at]]) for at in (side, 1 - side))
        words = f"chooses {first} if {fitted.condition(side)}, or else {second}"
        if inputs.limits:
            words += ", as far as the limits allow"
    further = findings.cheaper_by(findings.best, findings.one_column)
    if further.lower > 0:
        verdict = f"The model beats that too, by {_with_interval(further, units)}."
    elif further.upper < 0:
        verdict = f"That is better than the model, by {_with_interval(_negated(further), units)}."
    else:
        verdict = "These rows do not show that the model beats it."
    return [f"The best rule on one column {words}.", verdict]


def _certainty(findings: Findings) -> Card:
    saved, units = findings.saved, Units.of(findings.inputs)
    question, rows = "How sure is that?", answer.scored_rows(findings)
    if findings.has_one_class:
        return Card(question, _UNKNOWN, ["They have only one class."], "decisions", "caution")
    if not saved.se > 0:
        why = f"On {rows}, the saving does not vary from row to row, so it has no interval."
        return Card(question, _UNKNOWN, [why], "decisions", "caution")
    low, high = units.amount(PER * saved.lower), units.per_thousand(saved.upper)
    source = f"{CONFIDENCE:.0%} interval for the saving on {PER:,} rows"
    condition = "It holds if new rows are like these"
    condition += "." if units.are_mistakes else ", and the losses are right."
    if saved.lower > 0:
        sentences = [f"That is the {source}, from {rows}.", condition]
        return Card(question, f"Between {low} and {high}", sentences, "decisions")
    sentences = [f"The {source} runs from {low} to {high}. It comes from {rows}."]
    if findings.groups is not None and (size := len(np.unique(findings.groups))) < _FEW_GROUPS:
        sentences.append(f"It is wide since they are in only {size} groups or periods.")
    headline = "It may save nothing" if saved.upper > 0 else "It does worse"
    return Card(question, headline, sentences, "decisions", "caution")


def _trust(findings: Findings) -> Card:
    card = answer.trust(findings)
    computation, *reasons = card.sentences
    if card.tone == "bad":
        reasons = ["The computation failed its checks, so every figure here may be off."]
    elif card.tone == "ok":
        reasons = ["The computation passed its checks, and no fault shows in the chances."]
    elif not findings.best.has_posterior:
        reasons.append(computation)
    if len(reasons) > _MOST_DOUBTS:
        reasons[_MOST_DOUBTS:] = ["The answer in detail gives more."]
    return card._replace(sentences=reasons, link="answer")


def _drivers(findings: Findings) -> Panel:
    (ranked, how), classes = findings.drivers, findings.inputs.classes
    question = "What drives it?"
    if not ranked:
        sentences = [how] if findings.best.fit.design.width else ["No column varies."]
        return Panel(Card(question, "No column", sentences, "parameters"), [])
    shown = [ranked[0], *(d for d in ranked[1:_MOST_DRIVERS] if d.share >= _LEAST_SHARE)]
    leading = [driver for driver in shown[:3] if driver.share >= shown[0].share / 3]
    headline = series(named(driver.name) for driver in leading)
    heading, directions = "the chance of", []
    if len({driver.position for driver in shown}) == 1:
        heading += f" {named(classes[shown[0].position])} is"
        directions = [driver.direction for driver in shown]
    else:
        directions = [f"{named(classes[d.position])} is {d.direction}" for d in shown]
    frame = pd.DataFrame(
        {heading: directions, "influence": [driver.share for driver in shown]},
        [short(driver.name, 30) for driver in shown],
    )
    bars = [driver.share / shown[0].share for driver in shown]
    blocks = [table(frame, "column", {"": ".0%"}, bars=bars)]
    sentences = ["These are associations, not causes."]
    if not findings.beats_the_shares:
        sentences.append("With so weak a model, they may be chance.")
    return Panel(Card(question, headline, sentences, "parameters"), blocks)


def _yardstick(findings: Findings) -> Card:
    best, boosting, question = findings.best, findings.boosting, "Would a black box do better?"
    source = f"The chances come from {best.noun}"
    source += f", the best of {len(findings.ranked)} models." if findings.ranked[1:] else "."
    if boosting.failure:
        sentences = [source, f"Gradient boosting is left out. {boosting.failure}"]
        return Card(question, "Not known", sentences, "comparison")
    saved, units = findings.cheaper_by(boosting, best), Units.of(findings.inputs)
    subject = "Gradient boosting, which is more flexible but hard to explain,"
    if saved.lower > 0:
        words = f"{subject} saves a further {_with_interval(saved, units)} in {PER:,} rows."
        return Card(question, "Yes", [source, words], "comparison", "caution")
    if saved.upper < 0:
        words = (
            f"{subject} does worse on the same rows, by {_with_interval(_negated(saved), units)}."
        )
        return Card(question, "No", [source, words], "comparison")
    if answer.boosting_gain(findings).lower > 0:
        words = f"{subject} gives better chances, but its decisions are not clearly cheaper."
        return Card(question, "Perhaps", [source, words], "comparison")
    words = f"{subject} is not clearly better on the same rows."
    return Card(question, "Not that these rows show", [source, words], "comparison")


def _with_interval(figure: Figure, units: Units) -> str:
    low, high = (units.amount(PER * end) for end in (figure.lower, figure.upper))
    return f"{units.per_thousand(figure.estimate)} ({low} to {high})"


def _negated(figure: Figure) -> Figure:
    return Figure(-figure.estimate, figure.se, -figure.upper, -figure.lower)
