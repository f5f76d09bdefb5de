"""Parameters with their intervals."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from bayesclf._core.errors import (
    InputError,
    check_count,
    check_option,
    check_share,
    listing,
    quietly,
)
from bayesclf._core.numerics import Array, ratio
from bayesclf._data.level_labels import readable_levels
from bayesclf._data.source import as_source
from bayesclf._estimators.access import fit_of
from bayesclf._inference.diagnostics import free_entries_of, summarise_draws
from bayesclf._inference.fit import AnyFit, thinned
from bayesclf._models.logistic.random_effects import summarised_terms
from bayesclf.plots._canvas import BLUE, GREY, Canvas, short
from bayesclf.plots._inputs import own_classifier
from bayesclf.plots._section import last_step
from bayesclf.plots._terms import further_terms, order_of, product_terms, score_name


def forest(
    classifier: Any,
    parameter: str | None = None,
    *,
    scale_by: Any = None,
    prob: float = 0.9,
    most: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """Plot the estimates of a parameter, each with its highest-density interval.

    Parameters
    ----------
    classifier : fitted classifier
        One of bayesclf's, or a pipeline that ends in one.
    parameter : str, optional
        A name in `params_`. The default is "coef" if the model has it; or else "term_sd", the size
        of each term of an additive model; or else the first after "class_prior".
    scale_by : table, optional
        Rows whose standard deviations rescale the coefficients of numeric features, which makes
        them comparable. By default a coefficient is per unit of its feature.
    prob : float, default=0.9
        The posterior probability that each interval holds.
    most : int, default=20
        The most entries to show. If there are more coefficients, it takes those that lie furthest
        from zero in posterior standard deviations, or for a point estimate the largest.
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that hold the plot.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> import bayesclf as bc
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> X = X[["mean radius", "mean texture"]]
    >>> y = y.map({0: "malignant", 1: "benign"})
    >>> clf = bc.LogisticRegression(method="laplace", random_state=0).fit(X, y)
    >>> ax = bc.plots.forest(clf, scale_by=X)
    >>> ax.get_xlabel()
    'log-odds of malignant, per SD'
    """
    check_share("prob", prob)
    check_count("most", most)
    fit = thinned(fit_of(own_classifier(classifier, "forest")))
    posterior = fit.groups()["posterior"]
    names = [str(name) for name in posterior.data_vars]
    if parameter is None:
        likeliest = [name for name in ("coef", "term_sd") if name in names]
        parameter = next((n for n in (*likeliest, *names) if n != "class_prior"), names[0])
    check_option("parameter", parameter, names)
    variable = posterior[parameter]
    slopes = parameter == "coef" and "feature" in variable.dims
    if scale_by is not None:
        if not slopes:
            raise InputError(
                'Only "coef" in your own units can be shown per standard deviation. Leave out '
                "scale_by."
            )
        if products := product_terms(fit):
            raise InputError(
                f"The coefficients of {listing(products)} are not those of a column, so have no "
                "standard deviation to go by. Leave out scale_by, or use plots.effects."
            )
        variable = variable * _deviations(fit, last_step(classifier, scale_by)[1])
    signed = parameter in ("coef", "intercept")
    if not signed and "class" in variable.dims and "feature_bis" not in variable.dims:
        # What matters of a mean or a rate is how it differs between the classes.
        variable = variable.transpose(..., "class")
    labels, draws = free_entries_of(variable, fit.design.constant_features)
    # A member of one-vs-rest has no entry for a pair that only the others have.
    exists = ~np.isnan(draws).all(axis=(0, 1))
    labels, draws = [*compress(labels, exists)], draws[..., exists]
    if not labels:
        raise InputError(f"No feature varied in training, so {parameter!r} has nothing to show.")
    mean, sd = draws.mean(axis=(0, 1)), draws.std(axis=(0, 1))
    clearness = ratio(np.abs(mean), sd) if sd.any() else np.abs(mean)
    shown = np.sort(np.argsort(-clearness * signed, kind="stable")[:most])
    if is_size := parameter == "term_sd" and bool(further_terms(fit)):
        shown = np.argsort(-mean, kind="stable")[:most]
    table = summarise_draws(draws[..., shown], prob)

    canvas = Canvas(ax, height=1.3 + 0.23 * len(shown))
    _draw(canvas.ax, table)
    if signed or is_size:
        canvas.ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    readable = readable_levels(fit.design.schema)
    canvas.rows([_label([*map(readable, labels[at])]) or parameter for at in shown])
    notes = [f"{100 * prob:g}% intervals" if table["lower"].notna().any() else "point estimates"]
    if scale_by is not None and fit.design.schema.levels:
        notes.append("a level is set against its column's first")
    if len(shown) < len(labels):
        which = "first" if not signed else "clearest" if sd.any() else "largest"
        notes.append(f"the {'largest' if is_size else which} {most} of {len(labels):,}")
    meaning = parameter.replace("_", " ")
    if slopes:
        meaning = f"{_linear_score(fit)}, per {'unit' if scale_by is None else 'SD'}"
        notes += _beyond_coefficients(fit)
    elif is_size:
        meaning = "size of each term: the SD of its part of the log-odds"
        notes.append("plots.effects shows their shapes")
    return canvas.finish(meaning, note="; ".join(notes))


def _draw(ax: Axes, table: pd.DataFrame) -> None:
    rows = np.arange(len(table))
    ax.hlines(rows, table["lower"], table["upper"], color=BLUE, linewidth=1.8)
    ax.plot(table["mean"], rows, "o", color=BLUE, markersize=5)
    ax.grid(axis="y", color="0.92")
    ax.set_axisbelow(True)
    ax.locator_params(axis="x", nbins=5)


def _label(parts: list[str]) -> str:
    """Shorten the longest parts, until all fit."""
    most = next(n for n in range(28, 0, -1) if sum(min(n, len(part)) for part in parts) <= 30)
    return ", ".join(short(part, most) for part in parts)


def _deviations(fit: AnyFit, X: Any) -> Array:
    """The standard deviation of each numeric feature in X, and 1 for each dummy."""
    schema, features = fit.design.schema, fit.design.features
    with quietly():
        table = schema.encode(as_source(X), fit.estimator, "")[0]
    if sparse.issparse(table):
        deviations = np.sqrt(mean_variance_axis(table, axis=0)[1])
    else:
        deviations = pd.DataFrame(table).std(ddof=0).to_numpy()
    by_name = {schema.name(column): deviations[column] for column in schema.numeric}
    return np.nan_to_num([by_name.get(feature, 1.0) for feature in features])


def _linear_score(fit: AnyFit) -> str:
    is_softmax = len(fit.classes) > 2 and len(fit.members) == 1 and not order_of(fit)
    if is_softmax and fit.members[0].settings.kind != "custom":
        return "class score"
    return score_name(fit)


def _beyond_coefficients(fit: AnyFit) -> list[str]:
    """Notes for a model that its coefficients alone would make look simpler than it is."""
    notes = []
    if unseen := [term.label for term in summarised_terms(fit.design)]:
        more = f" and {len(unseen) - 3:,} more" if len(unseen) > 3 else ""
        notes.append(f"not shown: {', '.join(map(short, unseen[:3]))}{more}")
    if unseen or product_terms(fit):
        notes.append("plots.effects shows each column's whole effect")
    return notes
