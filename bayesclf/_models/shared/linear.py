"""Linear class scores in the user's units."""

from typing import Any

from bayesclf._core.numerics import Tensor
from bayesclf._inference.protocol import Estimates, Model


def linear_estimates(model: Model, slopes: Tensor, intercepts: Tensor, xp: Any) -> Estimates:
    """From slopes (..., class, d) and intercepts (..., class) on the standardised features.

    They are given as log-odds for two classes, and as scores that sum to 0 for more.
    """
    dims: tuple[str, ...] = ()
    if model.classes == 2:
        slopes = slopes[..., 1, :] - slopes[..., 0, :]
        intercepts = intercepts[..., 1] - intercepts[..., 0]
    else:
        dims = ("class",)
        slopes = slopes - slopes.mean(axis=-2, keepdims=True)
        intercepts = intercepts - intercepts.mean(axis=-1, keepdims=True)
    coef, intercept = model.design.linear_score(slopes, intercepts, xp)
    return {"coef": ((*dims, "feature"), coef), "intercept": (dims, intercept)}
