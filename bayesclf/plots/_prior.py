"""What a prior implies, before any fit."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayesclf._core.errors import InputError
from bayesclf._data.source import as_source
from bayesclf._estimators.classifier import Classifier
from bayesclf._evaluation.validation.scored import event_position
from bayesclf.plots._canvas import Canvas, line_style, short

_BINS, _NEAR_CERTAIN = 20, 0.99
_NUMBERS, _LEAST_DRAWS, _MOST_DRAWS = 2_000_000, 20, 500


def prior_predictive(
    classifier: Any,
    X: Any,
    y: Any,
    *,
    positive: Any = None,
    random_state: Any = 0,
    ax: Axes | None = None,
) -> Axes:
    """Plot a histogram of the class probabilities that the prior alone gives to the rows.

    Peaks at 0 and 1 mean that the prior expects the classes to be almost separable. One narrow peak
    means that it expects the features to say little.

    Parameters
    ----------
    classifier : one of bayesclf's classifiers
        The classifier whose prior is shown. It need not be fitted.
    X : table of shape (n_rows, n_columns)
        The training rows, from which the prior takes its scale.
    y : sequence of shape (n_rows,)
        The true class of each row.
    positive : class, optional
        The class to show. By default it is the second of two classes, or else every class.
    random_state : int or NumPy generator, default=0
        The seed of the simulation.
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
    >>> prior = bc.priors.Normal(scale=1, intercept_scale=1)
    >>> clf = bc.LogisticRegression(prior=prior)
    >>> bc.plots.prior_predictive(clf, X, y).get_xlabel()
    'probability of malignant under the prior'
    """
    if not isinstance(classifier, Classifier):
        raise InputError(
            f"plots.prior_predictive needs one of bayesclf's classifiers, not a "
            f"{type(classifier).__name__}. For a pipeline, give its last step the transformed rows."
        )
    source = as_source(X)
    draws = int(np.clip(_NUMBERS // (len(source.index) * source.width), _LEAST_DRAWS, _MOST_DRAWS))
    groups = classifier.prior_predictive(X, y, draws=draws, random_state=random_state)
    p = groups["prior_predictive"]["class_probability"]
    classes = p["class"].to_numpy()
    position = event_position(positive, classes)

    canvas = Canvas(ax, height=3.2)
    for k in range(len(classes)) if position is None else [position]:
        counts, edges = np.histogram(p.isel({"class": k}), _BINS, (0, 1))
        style = line_style(k) if position is None else {**line_style(0), "fill": True, "alpha": 0.6}
        steps = canvas.ax.stairs(counts / counts.sum(), edges, linewidth=1.5, **style)
        if position is None:
            canvas.key(steps, short(classes[k]))
    canvas.ax.set(xlim=(-0.02, 1.02), ylim=(0, None))
    certain = float((p.max("class") > _NEAR_CERTAIN).mean())
    event = "each class" if position is None else short(classes[position], 18)
    note = f"{certain:.0%} of rows and draws give some class over {_NEAR_CERTAIN:.0%}"
    return canvas.finish(f"probability of {event} under the prior", "share of rows and draws", note)
