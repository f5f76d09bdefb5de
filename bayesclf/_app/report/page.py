"""A study as one self-contained HTML page."""

from bayesclf._app.pages import rendering
from bayesclf._app.pages.blocks import Section, Text
from bayesclf._app.pages.cards import Card
from bayesclf._app.pages.formatting import count
from bayesclf._app.report import checks, data, fits, rows, scores
from bayesclf._app.report.findings import Findings
from bayesclf._app.report.summary import Summary
from bayesclf._core.errors import FAILURES, cause

# By anchor: the title, what a reader will find there, and what makes it
_SECTIONS = {
    "data": ("Data", "the rows, columns and classes", data.describe),
    "comparison": ("Comparison", "each model's scores, and the yardstick's", scores.comparison),
    "parameters": ("Parameters", "effects, coefficients and boundaries", fits.parameters),
    "calibration": ("Calibration", "whether the chances come true", scores.calibration),
    "decisions": ("Decisions", "the losses, and each rule's cost", scores.decisions),
    "uncertain": ("Least certain rows", "the closest calls", rows.least_certain),
    "novel": ("Most novel rows", "those unlike any class", rows.most_novel),
    "diagnostics": ("Diagnostics", "checks of the computation", checks.diagnostics),
    "priors": ("Priors", "what was assumed, and whether it matters", checks.priors),
    "versions": ("Versions and seed", "to repeat this", checks.versions),
}


def render(findings: Findings, summary: Summary, cards: list[Card]) -> str:
    with rendering.drawing():
        sections = [(_section(findings, anchor), own[1]) for anchor, own in _SECTIONS.items()]
    inputs = findings.inputs
    X, y = inputs.train[:2]
    sizes = [
        count(len(X), "row"),
        count(X.shape[1], "column"),
        count(len(inputs.classes), "class", "classes"),
    ]
    subject = f"Classifying {y.name}" + (f" in {inputs.source}" if inputs.source else "")
    title = (inputs.request.title or "").strip()
    return rendering.render(
        "report/page.html",
        title=title or subject,
        subtitle=" · ".join([subject, *sizes] if title else sizes),
        summary=summary,
        cards=cards,
        data_notes=count(len(findings.data_notes), "note") if findings.data_notes else "",
        sections=sections,
    )


def _section(findings: Findings, anchor: str) -> Section:
    title, _, make = _SECTIONS[anchor]
    findings.log.tell("writing", title.lower())
    cautions: list[str] = []
    try:
        with findings.log.recording(cautions):
            blocks = list(make(findings))
    except FAILURES as error:
        blocks = [Text(f"This could not be worked out. {cause(error)}", "caution")]
    return Section(anchor, title, [*blocks, *(Text(words, "caution") for words in cautions)])
