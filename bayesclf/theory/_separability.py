"""Whether linear scores can tell the classes apart without error."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesclf._data.lazy import column_ranges
from bayesclf._models.logistic import separation
from bayesclf.theory._inputs import LabelledRows


@dataclass(frozen=True, eq=False)
class Separability:
    """True if the classes are linearly separable.

    Attributes
    ----------
    kind : {"complete", "quasi-complete", "none"}
        "complete": some weights put every row strictly on its own side. "quasi-complete": at best
        none is on a wrong side, and some lie on a boundary, as when only one of three classes
        stands apart. Only under "none" has logistic regression a maximum-likelihood estimate.
    weights : Series, DataFrame by class, or None
        Such weights, bias first.
    """

    kind: str
    weights: Any = None

    def __bool__(self) -> bool:
        return self.kind == "complete"


def separability(X: Any, y: Any) -> Separability:
    """Test linear separability by linear programming. The answer does not depend on units."""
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
