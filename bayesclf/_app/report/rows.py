"""The sections on single rows: the least certain and the most novel."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from bayesclf import plots
from bayesclf._app.pages.blocks import Group, Text, picture, table
from bayesclf._app.pages.formatting import count, percent, series
from bayesclf._app.report.findings import FALSE_ALARM, Findings
from bayesclf._core.errors import quietly
from bayesclf._data.labels import label_to_str
from bayesclf._data.level_labels import starts_with_sign
from bayesclf._data.source import as_source
from bayesclf._estimators.access import unwrapped
from bayesclf._estimators.generative import GenerativeMixin
from bayesclf._inference.predictive.extrapolation import no_extrapolation_warning
from bayesclf.plots._canvas import short
from bayesclf.plots._rows import unknown_cells

SHOWN = 10
_TOSS_UP, _SURPRISE = 0.6, 0.01


def least_certain(findings: Findings) -> Iterator[Any]:
    inputs, best = findings.inputs, findings.best
    scored, problem = inputs.scored, best.problem
    top = problem.table.to_numpy().max(axis=1)
    rows = np.argsort(top, kind="stable")[:SHOWN]
    words = (
        f"For {(top < _TOSS_UP).sum():,} of the {count(len(top), 'row')}, {best.noun} gives "
        f"no class a probability of {_TOSS_UP:.0%}. The least certain are below."
    )
    X, y = scored.X.iloc[rows].set_axis(scored.names[rows]), scored.y.iloc[rows].to_numpy()
    actions = [label_to_str(problem.actions[at]) for at in problem.best[rows]]
    shown = pd.DataFrame({"true class": [*map(label_to_str, y)], "action": actions}, X.index)
    shown["risk"] = problem.least_risk[rows]
    gallery: list[Any] = []
    if best.has_posterior:
        caption = "More training rows, or a row's own missing cells, would narrow a wide interval."
        if inputs.test:
            losses = problem.losses[rows] if problem.losses.ndim == 3 else problem.losses
            with no_extrapolation_warning():
                decided = best.classifier.decide(X, findings.charged(losses), uncertainty=True)
            shown["stability"] = decided["stability"].to_numpy()
            words += (
                " Stability is the share of the posterior that backs the action, and its lowest is "
                f"{shown['stability'].min():.0%}."
            )
        else:
            caption += " These are from the fit to all the rows, so lean towards the true class."
        with no_extrapolation_warning():
            draw = partial(plots.intervals, best.classifier, X, y, positive=inputs.request.positive)
            gallery.append(picture(draw, caption))
    if (unknown := unknown_cells(best.fit.design.schema, X)).any():
        imputes = not isinstance(unwrapped(best.classifier), GenerativeMixin)
        lacking = [series(map(short, X.columns[own]), 3) for own in unknown]
        shown["imputed cells" if imputes else "missing cells"] = lacking
        fate = "integrated out, so any interval or stability is given the other cells alone"
        if imputes:
            fate = "imputed, or given the effect of an empty cell if the model has one"
        words += (
            f" {count(unknown.any(axis=1).sum(), 'of these rows has', 'of these rows have')} empty "
            f"cells or new levels, which were {fate}. Finding them out may settle such a row."
        )
    yield Text(words)
    yield Group([table(shown, str(X.index.name or "row"), {"stability": ".0%"}), *gallery])


def most_novel(findings: Findings) -> Iterator[Any]:
    if (model := findings.generative) is None:
        yield Text("None of these models describes the features, so none can find unusual rows.")
        return
    inputs, scored = findings.inputs, findings.inputs.scored
    found = model.classifier.novelty(scored.X, FALSE_ALARM).set_axis(scored.names)
    flagged, size = int(found["novel"].sum()), len(found)
    words = (
        f"{model.title} flags {flagged:,} of the {count(size, 'row')} ({percent(flagged / size)}) "
        f"as unlike every class, where {FALSE_ALARM:.0%} is expected."
    )
    if stats.binom.sf(flagged - 1, size, FALSE_ALARM) < _SURPRISE:
        other = "the test rows come from another population" if inputs.test else "hold errors"
        words += f" Chance does not explain that: the features are not as it assumes, or {other}."
    if not inputs.test:
        words += " It was fitted to these rows, which makes each look a little more ordinary."
    yield Text(words)
    rows = np.lexsort((found["log_density"], found["p_value"]))[:SHOWN]
    shown = {
        "true class": [*map(label_to_str, scored.y.iloc[rows])],
        "p-value": found["p_value"].to_numpy()[rows],
        "oddest cell": _oddest_cells(findings, scored.X.iloc[rows]),
    }
    caption = "Points below the sloping line are stranger than the model expects."
    listed = table(
        pd.DataFrame(shown, scored.names[rows]), str(scored.names.name or "row"), {"": ".4f"}
    )
    yield Group([listed, picture(lambda: plots.novelty(found), caption)])
    yield Text(
        "The p-value is the share of simulated rows that are as unlikely. The oddest cell is the "
        "one that is rarest among all the training rows.",
        "small",
    )


def _oddest_cells(findings: Findings, X: pd.DataFrame) -> list[str]:
    schema, known = findings.inputs.training.schema, findings.inputs.training.rows.x
    with quietly():
        cells, unseen = schema.encode(as_source(X), "the report", "")
    rarity = np.full(cells.shape, np.inf)
    for column in schema.used:
        seen, own = pd.Series(known[:, column]).dropna(), cells[:, column]
        if column in schema.levels:
            share = seen.value_counts(normalize=True).reindex(own).to_numpy()
        else:
            ordered = np.sort(seen)
            tails = (
                np.searchsorted(ordered, own, "right"),
                len(seen) - np.searchsorted(ordered, own),
            )
            # Among cells beyond all the training rows, the furthest is the oddest.
            distance = np.abs(own - seen.mean()) / (seen.std() or 1.0)
            share = 2 * np.minimum(*tails) / max(1, len(seen)) + 1e-9 / (1 + distance)
        rarity[:, column] = np.where(np.isnan(share), np.inf, share)
    rarity[tuple(unseen.T)] = 0.0
    return [
        _cell(X.columns[column], X.iat[row, column]) if np.isfinite(rarity[row, column]) else ""
        for row, column in enumerate(rarity.argmin(axis=1))
    ]


def _cell(column: str, cell: Any) -> str:
    value = f"{cell:.6g}" if isinstance(cell, float) else short(cell)
    return f"{short(column)}{':' if starts_with_sign(value) else ' ='} {value}"
