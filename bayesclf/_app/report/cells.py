"""The cells of the generated notebook. A user's text appears only as string literals in code."""

from collections.abc import Iterator
from inspect import signature
from typing import Any

from bayesclf import priors
from bayesclf._app.report.effects import favoured_class
from bayesclf._app.report.findings import Findings
from bayesclf._app.report.fits import plotted_features
from bayesclf._app.report.loading import literal
from bayesclf._app.report.request import MAX_REFITS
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
    inputs = findings.inputs
    lines = [
        f"    {literal(e.name)}: {_source(e.scored)}," for e in findings.entries if not e.failure
    ]
    fit = f"    model.{_fit(findings)}"
    yield "\n".join(["models = {", *lines, "}", "for model in models.values():", fit])
    limits = "# Its cost leaves the limits aside.\n" if inputs.limits else ""
    if inputs.test:
        weights = "" if inputs.test.weights is None else ", sample_weight=weights_test"
        arguments = f"X_test, y_test, loss=loss{weights}, held_out=True"
        yield f"{limits}ranking = bc.compare(models, {arguments})\nranking"
    else:
        settings: dict[str, Any] = {"max_refits": MAX_REFITS, "random_state": findings.seed}
        if findings.splits:
            settings |= {"cv": "cv", "folds": "folds"}
        if inputs.train.groups is not None:
            settings["groups"] = "groups"
        if inputs.train.weights is not None:
            settings["sample_weight"] = "weights"
        validation = ", ".join(f'"{name}": {source}' for name, source in settings.items())
        yield (
            f"validation = {{{validation}}}\n"
            f"{limits}ranking = bc.compare(models, X, y, loss=loss, **validation)\nranking"
        )
    yield "bc.plots.comparison(ranking);"
    if findings.best is findings.ranked[0]:
        yield "choice = ranking.index[0]\nbest = models[choice]\nbest"
    else:
        why = "the report's choice, for its cost or its diagnostics"
        yield f"choice = {literal(findings.best.name)}  # {why}\nbest = models[choice]\nbest"


def _fit(findings: Findings) -> str:
    return "fit(X, y)" if findings.inputs.train.weights is None else "fit(X, y, weights)"


def _positive(label: Any) -> str:
    return "" if label is None else f", positive={literal(label)}"


def _parameters(findings: Findings) -> Iterator[str]:
    if findings.best.classifier is not findings.best.scored:
        yield (
            "from sklearn.base import clone\n\n"
            "# Scores still come from the mode: this posterior is too slow to cross-validate.\n"
            "mode = best\n"
            f'best = models[choice] = clone(mode).set_params(method="laplace").{_fit(findings)}'
        )
    text, features = plotted_features(findings)
    # Under limits that bind, no picture of one row's features can show its action.
    loss = ", loss=loss" if findings.plotted_loss is findings.inputs.loss else ""
    if entry := findings.with_effects:
        positive = _positive(favoured_class(findings, entry))
        yield f"bc.plots.effects(models[{literal(entry.name)}], X, y{positive});"
    if findings.linear:
        yield f"bc.plots.forest(models[{literal(findings.linear.name)}], scale_by=X);"
    elif not findings.best.shows_effects:
        yield "bc.plots.forest(best);"
    if text is not None:
        yield f"bc.plots.posteriors(best, X, y, {literal(text)}{loss});"
    if len(features) == 2:
        yield f"bc.plots.regions(best, X, y, {literal(features)}{loss});"
    if features:
        yield f"bc.plots.posteriors(best, X, y, {literal(features[0])}{loss});"


def _decisions(findings: Findings) -> Iterator[str]:
    inputs = findings.inputs
    weights = "" if inputs.scored.weights is None else ", sample_weight=weights_scored"
    yield "\n".join(_scored_rows(findings))
    yield f"bc.plots.calibration(proba, y_scored{_positive(inputs.request.positive)}{weights});"
    yield f"bc.decision.realised_cost(proba, y_scored, loss_scored{weights}{_capacity(findings)})"
    yield f"bc.plots.cost_curve(proba, y_scored, loss=loss_scored{weights});"
    yield f"bc.plots.reject_curve(proba, y_scored, loss=loss_scored{weights});"


def _scored_rows(findings: Findings) -> Iterator[str]:
    """Lines that define the rows which are scored, their losses, and their probabilities."""
    inputs = findings.inputs
    model = "best" if findings.best.classifier is findings.best.scored else "mode"
    suffix, loss = "_test" if inputs.test else "", "loss"
    if inputs.test:
        yield f"proba = pd.DataFrame({model}.predict_proba(X_test), X_test.index, best.classes_)"
    else:
        yield f"left_out = bc.out_of_sample({model}, X, y, **validation)"
        if len(findings.best.found.predictions.rows) > len(inputs.truth):
            yield "# These are means over the splits, where the report takes each row's first."
        yield 'proba = left_out["probability"].to_pandas()'
    if findings.splits:
        yield 'tested = left_out["position"].to_numpy()'
        suffix = ".iloc[tested]"
        if findings.best.problem.losses.ndim == 3:
            loss = "bc.LossMatrix(loss.values[tested], loss.actions, loss.classes)"
    yield f"X_scored, y_scored = X{suffix}, y{suffix}"
    yield f"loss_scored = {loss}"
    if inputs.scored.weights is not None:
        yield f"weights_scored = weights{suffix}"


def _capacity(findings: Findings) -> str:
    return ", capacity=capacity" if findings.inputs.limits else ""


def _rows(findings: Findings) -> Iterator[str]:
    choose = f'unsure = np.argsort(proba.max(axis=1).to_numpy(), kind="stable")[:{SHOWN}]'
    yield f"{choose}\nbc.decide(proba, loss_scored{_capacity(findings)}).iloc[unsure]"
    if findings.best.has_posterior:
        positive = _positive(findings.inputs.request.positive)
        yield f"bc.plots.intervals(best, X_scored.iloc[unsure], y_scored.iloc[unsure]{positive});"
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
