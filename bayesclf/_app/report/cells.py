"""The cells of the generated notebook. A user's text appears only as string literals in code."""

from collections.abc import Iterator
from inspect import signature
from typing import Any

from bayesclf import priors
from bayesclf._app.report.findings import MAX_REFITS, Findings
from bayesclf._app.report.fits import plotted_features
from bayesclf._app.report.loading import literal
from bayesclf._app.report.rows import SHOWN
from bayesclf._estimators.classifier import Classifier

Cell = tuple[str, str]  # its kind and its text

_OPENING = """# A classification report, step by step

These cells repeat the report's analysis through bayesclf's public interface. Change the data, the
losses or the models, and run them again."""
_IMPORTS = """import numpy as np
import pandas as pd

import bayesclf as bc

pd.set_option("display.html.use_mathjax", False)  # a dollar sign in the data is not mathematics"""
_SVG = """# matplotlib's font lacks some of this table's letters, so let the browser draw them.
import warnings

import matplotlib.pyplot as plt
from matplotlib_inline.backend_inline import set_matplotlib_formats

plt.close(plt.figure())
plt.rcParams["svg.fonttype"] = "none"
set_matplotlib_formats("svg")
warnings.filterwarnings("ignore", "Glyph .* missing")"""


def cells(findings: Findings, loading: str, svg: bool) -> list[Cell]:
    """With `svg`, figures leave their letters to the browser."""
    parts = [
        ("Data", _data(loading)),
        ("Comparison", _comparison(findings)),
        ("Parameters", _parameters(findings)),
        ("Calibration and decisions", _decisions(findings)),
        ("Least certain and most novel rows", _rows(findings)),
        ("Diagnostics and priors", _checks(findings)),
    ]
    made = [("markdown", _OPENING), ("code", _IMPORTS)]
    if svg:
        made.append(("code", _SVG))
    for title, codes in parts:
        made += [("markdown", f"## {title}"), *(("code", code) for code in codes)]
    return made


def _data(loading: str) -> Iterator[str]:
    yield loading
    yield "y.value_counts().to_frame()"
    yield 'pd.DataFrame({"type": X.dtypes.astype(str), "missing": X.isna().sum()})'


def _comparison(findings: Findings) -> Iterator[str]:
    lines = [
        f"    {literal(e.name)}: {_source(e.scored)}," for e in findings.entries if not e.failure
    ]
    yield "\n".join(
        ["models = {", *lines, "}", "for model in models.values():", "    model.fit(X, y)"]
    )
    if findings.inputs.test:
        yield (
            "X_scored, y_scored = X_test, y_test\n"
            "ranking = bc.compare(models, X_test, y_test, loss=loss, held_out=True)\nranking"
        )
    else:
        yield (
            "X_scored, y_scored = X, y\n"
            f'validation = {{"max_refits": {MAX_REFITS}, "random_state": {findings.seed}}}\n'
            "ranking = bc.compare(models, X, y, loss=loss, **validation)\nranking"
        )
    yield "bc.plots.comparison(ranking);"
    if findings.best is findings.ranked[0]:
        yield "choice = ranking.index[0]\nbest = models[choice]\nbest"
    else:
        why = "the report's choice, for its cost or its diagnostics"
        yield f"choice = {literal(findings.best.name)}  # {why}\nbest = models[choice]\nbest"


def _parameters(findings: Findings) -> Iterator[str]:
    if findings.best.classifier is not findings.best.scored:
        yield (
            "from sklearn.base import clone\n\n"
            "# Scores still come from the mode: this posterior is too slow to cross-validate.\n"
            "mode = best\n"
            'best = models[choice] = clone(mode).set_params(method="laplace").fit(X, y)'
        )
    features = plotted_features(findings)
    loss = ", loss=loss" if findings.inputs.single_loss is findings.inputs.loss else ""
    if findings.with_effects:
        yield f"bc.plots.effects(models[{literal(findings.with_effects.name)}], X, y);"
    if findings.linear:
        yield f"bc.plots.forest(models[{literal(findings.linear.name)}], scale_by=X);"
    elif not findings.best.shows_effects:
        yield "bc.plots.forest(best);"
    if len(features) == 2:
        yield f"bc.plots.regions(best, X, y, {literal(features)}{loss});"
    if features:
        yield f"bc.plots.posteriors(best, X, y, {literal(features[0])}{loss});"


def _decisions(findings: Findings) -> Iterator[str]:
    scored = "best" if findings.best.classifier is findings.best.scored else "mode"
    if findings.inputs.test:
        proba = f"pd.DataFrame({scored}.predict_proba(X_test), X_test.index, best.classes_)"
    else:
        proba = f'bc.out_of_sample({scored}, X, y, **validation)["probability"].to_pandas()'
    yield f"proba = {proba}\nbc.plots.calibration(proba, y_scored);"
    yield "bc.decision.realised_cost(proba, y_scored, loss)"
    yield "bc.plots.cost_curve(proba, y_scored, loss=loss);"
    yield "bc.plots.reject_curve(proba, y_scored, loss=loss);"


def _rows(findings: Findings) -> Iterator[str]:
    choose = f'unsure = np.argsort(proba.max(axis=1).to_numpy(), kind="stable")[:{SHOWN}]'
    yield f"{choose}\nbc.decide(proba, loss).iloc[unsure]"
    if findings.best.has_posterior:
        yield "bc.plots.intervals(best, X_scored.iloc[unsure], y_scored.iloc[unsure]);"
    if findings.generative:
        yield (
            f"novelty = models[{literal(findings.generative.name)}].novelty(X_scored)\n"
            "bc.plots.novelty(novelty)\n"
            f'novelty.sort_values(["p_value", "log_density"]).head({SHOWN})'
        )


def _checks(findings: Findings) -> Iterator[str]:
    yield 'for name, model in models.items():\n    print(f"{name}: {model.diagnose()}")'
    for entry in findings.ranked:
        if entry.fit.posterior.method == "mcmc":
            yield f'bc.plots.diagnostics(models[{literal(entry.name)}], "trace");'
    yield 'bc.plots.diagnostics(best, "ppc", X, y);'
    yield "print(best.prior_summary())"


def _source(value: Any) -> str:
    """Source for a classifier, with the settings that are not its defaults, or for a setting."""
    kind = type(value)
    if kind.__name__ in priors.__all__:
        fields = ", ".join(f"{name}={_source(given)}" for name, given in value._given().items())
        return f"bc.priors.{kind.__name__}({fields})"
    if isinstance(value, tuple):
        return literal(list(value))
    if not isinstance(value, Classifier):
        return literal(dict(value) if hasattr(value, "keys") else value)
    defaults, settings = signature(kind).parameters, value.get_params(deep=False)
    if "progress" in settings:
        settings["progress"] = value.method != "mcmc"  # a saved bar is only clutter
    given = (f"{k}={_source(v)}" for k, v in settings.items() if v != defaults[k].default)
    return f"bc.{kind.__name__}({', '.join(given)})"
