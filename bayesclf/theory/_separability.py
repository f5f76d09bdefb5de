"""Whether linear scores can tell the classes apart without error."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesclf._data.lazy import column_ranges
from bayesclf._models.logistic import separation
from bayesclf.theory._inputs import LabelledRows


@dataclass(frozen=True, eq=False)
class Separability:
    """The result of `separability`, which is true if the separation is complete.

    Attributes
    ----------
    kind : {"complete", "quasi-complete", "none"}
        "complete" means that some weights put every row strictly on its own side. "quasi-complete"
        means that at best no row is on a wrong side and some lie on a boundary, as when only one of
        three classes stands apart. Logistic regression has a maximum-likelihood estimate only under
        "none".
    weights : Series, DataFrame with a row for each class, or None
        Weights that achieve the separation, with the bias first.

    Examples
    --------
    >>> import bayesclf as bc
    >>> X, y = [[1], [2], [3], [4]], [0, 0, 1, 1]
    >>> result = bc.theory.separability(X, y)
    >>> bool(result)
    True
    >>> bc.theory.total_loss(result.weights, X, y, kind="zero-one")
    0.0
    """

    kind: str
    weights: Any = None

    def __bool__(self) -> bool:
        return self.kind == "complete"


def separability(X: Any, y: Any) -> Separability:
    """Test whether a linear classifier can separate the classes without error.

    The test is a linear program, and its answer does not depend on the units of the features.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
        The features, which must be finite numbers.
    y : sequence of shape (n_rows,)
        The true class of each row.

    Returns
    -------
    Separability
        The `kind` of separation, and any `weights` that achieve it.

    Examples
    --------
    AND is linearly separable, and exclusive OR is not:

    >>> import bayesclf as bc
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> bc.theory.separability(X, [0, 0, 0, 1]).kind
    'complete'
    >>> bc.theory.separability(X, [0, 1, 1, 0]).kind
    'none'
    """
    return find_separation(LabelledRows.read(X, y))


def find_separation(data: LabelledRows) -> Separability:
    counted = data.counts > 0
    x, y, classes = data.phi[counted, 1:], data.y[counted], len(data.classes)
    changing = column_ranges(x).varies
    phi, centre, scale = separation.balance(x[:, changing])
    if (loose := separation.separating_scores(phi, y, classes)) is None:
        return Separability("none")
    strict = separation.strictly_separating_scores(phi, y, classes)
    scores = loose if strict is None else strict
    weights = np.zeros((classes, data.phi.shape[1]))
    weights[:, 1:][:, changing] = scores[:, 1:] / scale
    weights[:, 0] = scores[:, 0] - scores[:, 1:] @ (centre / scale)
    weights = weights[1] - weights[0] if classes == 2 else weights - weights.mean(axis=0)
    kind = "quasi-complete" if strict is None else "complete"
    return Separability(kind, data.labelled(weights))
