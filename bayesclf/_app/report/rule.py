"""What to do: the best model's decisions, as a rule in plain words."""

from collections.abc import Iterator
from itertools import combinations, groupby, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesclf._app.pages.blocks import Table, table
from bayesclf._app.pages.cards import Card
from bayesclf._app.pages.formatting import count, series
from bayesclf._app.report.findings import Findings
from bayesclf._app.report.units import PER, Units, chance, in_a_thousand, named
from bayesclf._core.numerics import Array, last_argmin
from bayesclf._data.labels import label_to_str
from bayesclf._evaluation.validation.ranking import gains
from bayesclf.decision._costs import LOSSES_ALONE
from bayesclf.plots._canvas import short

_MOST_BANDS, _MOST_ACTIONS = 4, 5
_QUESTION = "What should we do?"


class Band(NamedTuple):
    """The action that is best from one probability of the event to another."""

    action: int
    low: float
    high: float


def card(findings: Findings) -> Card:
    rule, facts = _rule(findings)
    if findings.has_one_class:
        doubt = "The test rows have only one class, so cannot show whether this rule is any good."
        return Card(_QUESTION, rule, [doubt], "decisions", "caution")
    facts += _limits(findings)
    if (
        findings.one_column_helps
        and findings.cheaper_by(findings.one_column, findings.best).lower > 0
    ):
        facts.append("But a rule on one column, given below, costs clearly less than the model.")
    if findings.saved.estimate > 0:
        return Card(_QUESTION, rule, facts, "decisions")
    inputs = findings.inputs
    if inputs.loss is None and findings.beats_the_shares and (inputs.truth == inputs.event).any():
        return _asking_for_losses(findings)
    sentences = [
        "On these rows the model does no better than that.",
        f"Its own rule is to {rule[0].lower()}{rule[1:]}.",
        *facts,
    ]
    return Card(_QUESTION, f"Keep it simple: {blind_rule(findings)}", sentences, "decisions", "bad")


def blind_rule(findings: Findings, verb: str = "choose") -> str:
    """The cheapest that needs no model, as in: always choose “refer”."""
    name = str(findings.costs.index[2])
    if name == LOSSES_ALONE:
        return f"{verb} by each row's losses alone, with the same chances for all"
    if name in {f"always {label_to_str(action)}" for action in findings.inputs.actions}:
        return f"always {verb} {named(name.removeprefix('always '))}"
    limits = "its limit" if len(findings.inputs.limits) == 1 else "the limits, and others next"
    return f"{verb} {named(name.removesuffix(' at random'))} at random within {limits}"


def action_table(findings: Findings) -> Table | None:
    """How often each action is taken, if the rule is advised and has too many for a sentence."""
    inputs, shares = findings.inputs, _shares(findings)
    is_said = np.count_nonzero(shares) <= 2 and len(inputs.classes) == 2
    if is_said or not findings.saved.estimate > 0:
        return None
    order = np.argsort(-shares, kind="stable")[: min(_MOST_ACTIONS, np.count_nonzero(shares))]
    shown = pd.DataFrame({f"rows in {PER:,}": shares[order]})
    styles = {f"rows in {PER:,}": in_a_thousand, "": ".0%"}
    if inputs.event is not None:
        heading = f"of those, {named(inputs.classes[inputs.event])}"
        shown[heading] = _shares(findings, inputs.truth == inputs.event)[order] / shares[order]
    shown.index = [short(inputs.actions[at], 32) for at in order]
    shown = shown.sort_values(shown.columns[-1], ascending=False, kind="stable")
    is_whole = len(order) == np.count_nonzero(shares)
    return table(shown, "action" if is_whole else f"the {len(order)} commonest actions", styles)


def bands(losses: Array, charges: Array, event: int) -> list[Band]:
    """For losses (action, class) on two classes, from the highest probability down."""
    allowed = np.flatnonzero(np.isfinite(charges))
    without, if_event = (losses[allowed] + charges[allowed, None]).T[[1 - event, event]]
    slopes, ends = if_event - without, {0.0, 1.0}
    for first, second in combinations(range(len(allowed)), 2):
        if slopes[first] != slopes[second]:
            crossing = (without[second] - without[first]) / (slopes[first] - slopes[second])
            ends.add(round(float(np.clip(crossing, 0, 1)), 12))
    pieces = np.array([*pairwise(sorted(ends))])[::-1]
    risks = without + pieces.mean(axis=1)[:, None] * slopes
    best, found = allowed[last_argmin(risks, np.abs(risks))], []
    for action, run in groupby(range(len(pieces)), best.__getitem__):
        own = pieces[[*run]]
        found.append(Band(int(action), own.min(), own.max()))
    return found


def _asking_for_losses(findings: Findings) -> Card:
    """A rare event may never be the likelier class, however well the model picks it out."""
    inputs = findings.inputs
    assert inputs.event is not None
    caught = gains(findings.best.results.event(inputs.event), [0.1])["captured"].iloc[0]
    sentences = [
        "While every mistake costs the same, the model does no better than "
        f"{blind_rule(findings, 'choosing')}.",
        f"But it does pick out {named(inputs.classes[inputs.event])}: the 100 rows in {PER:,} with "
        f"the highest chance hold {caught:.0%} of them.",
        "Give the losses, and this page will say where to draw the line.",
    ]
    headline = "First say what a miss and a false alarm cost"
    return Card(_QUESTION, headline, sentences, "decisions", "caution")


def _rule(findings: Findings) -> tuple[str, list[str]]:
    """A headline, and the sentences that go with it."""
    inputs, problem = findings.inputs, findings.best.problem
    if len(inputs.classes) == 2 and inputs.event is not None:
        if problem.losses.ndim == 2 or not np.ptp(problem.losses, axis=0).any():
            found = bands(inputs.mean_losses, findings.charges, inputs.event)
            if len(found) <= _MOST_BANDS:
                return _by_bands(findings, found, inputs.event)
        elif len(inputs.actions) == 2 and np.isfinite(findings.charges).all():
            return _by_own_thresholds(findings, inputs.event)
    if inputs.loss is None and not findings.charges.any():
        return "Choose the most probable class for each row", []
    return "Choose the action of least expected cost for each row", [
        "No single threshold gives that, so it is worked out from each row's chances and losses."
    ]


def _by_bands(findings: Findings, found: list[Band], event: int) -> tuple[str, list[str]]:
    inputs = findings.inputs
    names = [named(inputs.actions[band.action]) for band in found]
    subject = f"the chance of {named(inputs.classes[event])}"
    if len(found) == 1:
        return f"Choose {names[0]} for every row", ["No chance would make another action cheaper."]
    if len(found) > 2:
        between = [
            f"{name} from {chance(band.low)} to {chance(band.high)}"
            for name, band in zip(names[1:-1], found[1:-1], strict=True)
        ]
        first = f"Choose {names[0]} when {subject} is above {chance(found[0].low)}"
        return ", ".join([first, *between, f"and {names[-1]} below {chance(found[-1].high)}"]), []
    high, low = (band.action for band in found)
    threshold = chance(found[0].low)
    for action, other, end, side in (
        (high, low, "highest", "above"),
        (low, high, "lowest", "below"),
    ):
        if findings.charges[action] > 0:
            rows = count(inputs.given_limits[action], "row")
            headline = (
                f"Choose {named(inputs.actions[action])} for the {rows} where {subject} is {end}"
            )
            cut = f"Here that means a chance {side} {threshold}."
            return headline, [cut, *_reach(findings, action, other, event)]
    headline = f"Choose {names[0]} when {subject} is above {threshold}"
    return headline, _reach(findings, high, low, event)


def _by_own_thresholds(findings: Findings, event: int) -> tuple[str, list[str]]:
    """For two actions whose losses differ by row."""
    inputs, losses = findings.inputs, findings.best.problem.losses
    high = int((inputs.mean_losses[:, event] - inputs.mean_losses[:, 1 - event]).argmin())
    if findings.charges.any():
        action = int(findings.charges.argmax())
        rows = count(inputs.given_limits[action], "row")
        headline = f"Choose {named(inputs.actions[action])} for the {rows} where it saves most"
        why = "That depends on each row's losses as well as on its chance."
        return headline, [why, *_reach(findings, action, 1 - action, event)]
    dearer = losses[:, high] - losses[:, 1 - high]
    wasted, gained = dearer[:, 1 - event], -dearer[:, event]
    reach, has_threshold = _reach(findings, high, 1 - high, event), wasted + gained > 0
    name, subject = named(inputs.actions[high]), named(inputs.classes[event])
    if not has_threshold.any() or (wasted + gained < 0).any():
        return f"Choose {name} for each row where it is expected to cost less", reach
    thresholds = np.clip(wasted[has_threshold] / (wasted + gained)[has_threshold], 0, 1)
    headline = f"Choose {name} when the chance of {subject} is above"
    if np.ptp(thresholds) < 1e-9:
        return f"{headline} {chance(thresholds[0])}", reach
    low, middle, top = map(chance, np.quantile(thresholds, [0.05, 0.5, 0.95]))
    columns = inputs.given_loss.columns if inputs.given_loss else ()
    source = series(map(named, columns)) or "losses"
    varies = f"It follows from the row's {source}, and is from {low} to {top} for nine rows in ten."
    return f"{headline} the row's own threshold, typically {middle}", [varies, *reach]


def _reach(findings: Findings, action: int, other: int, event: int) -> list[str]:
    inputs = findings.inputs
    share, events = _shares(findings)[action], _shares(findings, inputs.truth == event)
    name, rest = named(inputs.classes[event]), named(inputs.actions[other])
    if not share:
        sentences = [f"No row gets there, so all get {rest}."]
    else:
        sentences = [f"That is {in_a_thousand(share)} of every {PER:,} rows; the rest get {rest}."]
    if share and events.any():
        sentences.append(
            f"Of the rows that get {named(inputs.actions[action])}, {events[action] / share:.0%} "
            f"turned out {name}, which is {events[action] / events.sum():.0%} of all that did."
        )
    if inputs.loss is None:
        sentences.append("If a miss and a false alarm differ in cost, give the losses.")
    return sentences


def _limits(findings: Findings) -> Iterator[str]:
    inputs, units = findings.inputs, Units.of(findings.inputs)
    for at, limit in inputs.given_limits.items():
        name, price = named(inputs.actions[at]), findings.charges[at]
        if not limit:
            yield f"No row may get {name}."
        elif price:
            worth = units.per_thousand(price / PER)
            yield f"The limit of {limit:,} on {name} is reached: one more would save about {worth}."
        else:
            yield f"The limit of {limit:,} on {name} is enough: more would save nothing."
    if inputs.given_limits:
        whole = count(len(inputs.truth) + inputs.unscored, "test row" if inputs.test else "row")
        part = f", so the {len(inputs.truth):,} scored get their share" if inputs.unscored else ""
        yield f"Limits are for all {whole}{part}."


def _shares(findings: Findings, among: Array | bool = True) -> Array:
    """For each action, the share of all the scored rows that get it and are among these."""
    inputs = findings.inputs
    weights = inputs.weights * among / inputs.weights.sum()
    return np.bincount(findings.best.problem.best, weights, len(inputs.actions))
