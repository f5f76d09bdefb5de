"""Results as one self-contained HTML page."""

import base64
import io
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from bayesclf import _compat
from bayesclf._data.labels import spelling
from bayesclf._diagnostics import LEAST_BFMI, LEAST_ESS, MOST_R_HAT, free_entries
from bayesclf._loss import LossMatrix, losses_for
from bayesclf._report.study import Result, Split, baseline_loss

_TITLES = {
    "qda": "QDA",
    "lda": "LDA",
    "naive-bayes": "Naive Bayes",
    "logistic": "Logistic regression",
    "one-vs-rest": "One-vs-rest logistic",
}
_TRACES, _ESTIMATE_ROWS, _DECISION_ROWS = 4, 500, 500
_FORMATS = {"ess_bulk": ",.0f", "ess_tail": ",.0f", "r_hat": ".3f"}


def render(
    source: str,
    split: Split,
    loss: LossMatrix | None,
    results: Sequence[Result],
    notes: Sequence[str],
    seed: int,
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesclf._report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["cell"] = _cell
    fitted = [result for result in results if not result.failure]
    classes = [spelling(label) for label in split.classes]
    losses, actions = losses_for(loss, split.classes.tolist())
    scores = pd.DataFrame({_TITLES[result.name]: result.scores for result in fitted}).T
    first = fitted[0].classifier
    return environment.get_template("page.html").render(
        source=source,
        split=split,
        classes=classes,
        class_counts=split.y.map(spelling).value_counts().to_dict(),
        settings=getattr(first, "estimator", first).get_params(),
        has_loss=loss is not None,
        losses=pd.DataFrame(losses, [spelling(action) for action in actions], classes),
        scores=scores,
        best=scores["mean loss"].idxmin(),
        baseline=baseline_loss(split, loss),
        sections=[_section(result, split) for result in results],
        notes=notes,
        seed=seed,
        limits={"r_hat": MOST_R_HAT, "ess": LEAST_ESS, "bfmi": LEAST_BFMI},
        versions={name: version(name) for name in ("bayesclf", "pymc", "arviz", "nutpie")},
    )


def _section(result: Result, split: Split) -> dict[str, Any]:
    section = {"title": _TITLES[result.name], "result": result}
    if result.failure:
        return section
    decisions = result.decisions.copy()
    decisions.insert(0, "true class", [spelling(label) for label in split.classes[split.truth]])
    decisions["action"] = decisions["action"].map(spelling)
    return section | {
        "diagnosis": result.classifier.diagnose(),
        "prior": result.classifier.prior_summary(),
        "estimates": result.estimates.head(_ESTIMATE_ROWS),
        "decisions": decisions.head(_DECISION_ROWS),
        "trace": _trace_plot(result),
    }


def _trace_plot(result: Result) -> str | None:
    """The chains of the parameters that mix worst, as a PNG in base 64."""
    if result.classifier._method != "mcmc" or result.estimates["ess_bulk"].isna().all():
        return None
    import matplotlib.pyplot as plt
    import xarray as xr

    plt.switch_backend("agg")
    classifier = result.classifier
    names, draws = free_entries(classifier._groups()["posterior"], classifier._constant_features())
    worst = np.argsort(result.estimates["ess_bulk"].reindex(names).to_numpy())[:_TRACES]
    # xarray would take a slash in a name for a path, and matplotlib dollars for mathematics.
    harmless = str.maketrans({"/": "\u2215", "$": r"\$"})
    chosen = {names[at].translate(harmless): (("chain", "draw"), draws[..., at]) for at in worst}
    coords = {"chain": np.arange(draws.shape[0]), "draw": np.arange(draws.shape[1])}
    image = io.BytesIO()
    with plt.rc_context({"font.size": 9}):
        figure = _compat.trace_figure(xr.Dataset(chosen, coords))
        figure.savefig(image, format="png", dpi=110)
    plt.close(figure)
    return base64.b64encode(image.getvalue()).decode()


def _cell(value: Any, column: str = "", style: str = ".4g") -> str:
    if isinstance(value, float):
        return "\u2013" if np.isnan(value) else format(value, _FORMATS.get(column, style))
    return str(value)
