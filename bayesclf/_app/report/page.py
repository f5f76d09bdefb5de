"""A study as one self-contained HTML page."""

from bayesclf._app.pages import rendering
from bayesclf._app.pages.blocks import Section, Text
from bayesclf._app.pages.cards import Card
from bayesclf._app.pages.formatting import count
from bayesclf._app.report import checks, data, fits, rows, scores
from bayesclf._app.report.findings import Findings
from bayesclf._core.errors import FAILURES, cause

_SECTIONS = {
    "data": ("Data", data.describe),
    "comparison": ("Comparison", scores.comparison),
    "parameters": ("Parameters", fits.parameters),
    "calibration": ("Calibration", scores.calibration),
    "decisions": ("Decisions", scores.decisions),
    "uncertain": ("Least certain rows", rows.least_certain),
    "novel": ("Most novel rows", rows.most_novel),
    "diagnostics": ("Diagnostics", checks.diagnostics),
    "priors": ("Priors", checks.priors),
    "versions": ("Versions and seed", checks.versions),
}


def render(findings: Findings, cards: list[Card]) -> str:
    with rendering.drawing():
        sections = [_section(findings, anchor) for anchor in _SECTIONS]
    inputs = findings.inputs
    X, y = inputs.train[:2]
    sizes = [
        count(len(X), "row"),
        count(X.shape[1], "column"),
        count(len(inputs.classes), "class", "classes"),
    ]
    return rendering.render(
        "report/page.html",
        title=f"Classifying {y.name}" + (f" in {inputs.source}" if inputs.source else ""),
        subtitle=" · ".join(sizes),
        cards=cards,
        data_notes=count(len(findings.data_notes), "note") if findings.data_notes else "",
        sections=sections,
    )


def _section(findings: Findings, anchor: str) -> Section:
    title, make = _SECTIONS[anchor]
    findings.log.tell("writing", title.lower())
    cautions: list[str] = []
    try:
        with findings.log.recording(cautions):
            blocks = list(make(findings))
    except FAILURES as error:
        blocks = [Text(f"This could not be worked out. {cause(error)}", "caution")]
    return Section(anchor, title, [*blocks, *(Text(words, "caution") for words in cautions)])
