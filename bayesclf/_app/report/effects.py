"""The effects of an additive model or a formula, which take the place of coefficients."""

from collections.abc import Iterator
from typing import Any

from bayesclf._app.pages.blocks import Group, Text, picture
from bayesclf._app.pages.formatting import quoted, series
from bayesclf._app.report.findings import PROB, Entry, Findings
from bayesclf.plots._effects import Sheet
from bayesclf.plots._terms import order_of

_MOST_NAMED = 3


def favoured_class(findings: Findings, entry: Entry) -> Any:
    """The `positive` of its plots. An ordinal model always favours the higher classes."""
    return None if order_of(entry.fit) else findings.inputs.request.positive


def describe(findings: Findings, entry: Entry) -> Iterator[Any]:
    (X, y, *_), position = findings.inputs.train, findings.inputs.positive
    classes, sheet = (
        findings.inputs.classes,
        Sheet.of(entry.classifier, X, y, positive=favoured_class(findings, entry), prob=PROB),
    )
    if order := order_of(entry.fit):
        favoured = f"the higher classes, up to {quoted(classes[order.ranks.argmax()])}"
    else:
        favoured = "the class that is shown" if position is None else quoted(classes[position])
    words = (
        f"In {entry.noun}, each term has the effect on the log-odds that is drawn below. A value "
        f"above zero favours {favoured}."
    )
    if len(names := [*dict.fromkeys(panel.name for panel in sheet.panels)]) > _MOST_NAMED:
        words += f" The largest are those of {series(map(quoted, names[:_MOST_NAMED]))}."
    yield Text(f"{words} These are associations, not causes.")
    # A figure for each panel, so that they can flow to the width of the screen
    pictures = [
        picture(own.figure, f"{entry.title}: the effect of {quoted(own.panels[0].name)}.")
        for own in sheet.one_by_one()
    ]
    yield Group(pictures, kind="panels")
    yield Text(" ".join(sheet.notes), "small")
