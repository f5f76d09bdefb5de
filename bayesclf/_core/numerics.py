"""Small numerical helpers that know nothing of classifiers."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # a dense array or a SciPy CSR array
Tensor: TypeAlias = Any  # a NumPy array or a PyTensor variable

LOG_2PI = float(np.log(2 * np.pi))
TIE = 1e-12  # risks this close, relative to their size, are equal
_BATCH_NUMBERS, _ROWS_AT_ONCE = 1_000_000, 8
# A correlation matrix with an eigenvalue below this leaves an inverse under five good digits.
_SINGULAR = 1e-11


def batches(rows: int, numbers_per_row: int) -> Iterator[slice]:
    """Cut rows into runs whose temporary arrays stay near 8 MB."""
    step = max(1, _BATCH_NUMBERS // max(1, numbers_per_row))
    return (slice(start, start + step) for start in range(0, rows, step))


def batches_of_draws(rows: int, numbers_per_row: int) -> list[slice]:
    """The same in whole numbers of the rows that BLAS multiplies at once, if there is room."""
    step = max(1, _BATCH_NUMBERS // max(1, numbers_per_row))
    step = step - step % _ROWS_AT_ONCE or step
    return [slice(start, start + step) for start in range(0, rows, step)]


def products_with_draws(slopes: Array, intercepts: Array | None = None) -> Callable[[Array], Array]:
    """Gives x . slopes + intercepts as (draw, row, class), for slopes (draw, class, feature).

    In memory the class comes first and the draw last, so that sums over either axis run along
    long stretches. NumPy keeps that order through later steps.
    """
    draws, classes, width = slopes.shape
    if draws == 1:
        added = 0.0 if intercepts is None else intercepts.T
        return lambda x: (slopes[0] @ x.T + added).T[None]
    # As the slopes of a column of ones, the intercepts need no pass over the products.
    matrices = np.empty((classes, 1 + width, draws))
    matrices[:, 0] = 0.0 if intercepts is None else intercepts.T
    matrices[:, 1:] = slopes.transpose(1, 2, 0)
    return lambda x: (np.column_stack([np.ones(len(x)), x]) @ matrices).transpose(2, 1, 0)


def log_sum_exp(values: Array, axis: int) -> Array:
    top = values.max(axis=axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0.0)
    return safe_log(np.exp(values - top).sum(axis=axis)) + top.squeeze(axis)


def log_normalise(scores: Array) -> Array:
    """Turn log scores into log probabilities along the last axis."""
    # Subtracting the top first keeps scores like 1e18 from swallowing the normaliser.
    shifted = scores - scores.max(axis=-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return shifted


def normalise(scores: Array) -> Array:
    """Turn log scores into probabilities along the last axis."""
    p = scores - scores.max(axis=-1, keepdims=True)
    np.exp(p, out=p)
    p /= p.sum(axis=-1, keepdims=True)
    return p


def safe_log(values: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(values)


def ratio(numerator: Array, denominator: Array | float) -> Array:
    """Divide, giving 0 where the denominator is 0."""
    return numerator / np.where(denominator == 0, np.inf, denominator)


def contrasts(size: int) -> Array:
    """An orthonormal basis (size - 1, size) of the vectors that sum to zero."""
    return -linalg.helmert(size)


def from_contrasts(values: Array) -> Array:
    """The last axis times `contrasts`, in time that grows only with its length."""
    over_first = contrasts_over_first(values, values.shape[-1])
    first = -over_first.sum(axis=-1, keepdims=True) / (values.shape[-1] + 1)
    return np.concatenate([first, first + over_first], axis=-1)


def contrasts_over_first(values: Tensor, size: int) -> Tensor:
    """By how much each later entry of `from_contrasts` exceeds the first, for `size` contrasts."""
    rank = np.arange(1.0, 1 + size)
    scaled = values / np.sqrt(rank * (rank + 1))
    return rank * scaled + scaled.cumsum(axis=-1)


def to_contrasts(values: Array) -> Array:
    """The transpose of `from_contrasts`."""
    rank = np.arange(1.0, values.shape[-1])
    earlier = values[..., :-1].cumsum(axis=-1)
    return (rank * values[..., 1:] - earlier) / np.sqrt(rank * (rank + 1))


def symmetric_inverse(matrices: Array) -> Array:
    """Invert positive definite matrices (..., d, d); raise LinAlgError for any others."""
    root = np.linalg.inv(np.linalg.cholesky(matrices))
    return root.mT @ root


def dependent_features(covariance: Array) -> Array:
    """Indices of features that are linearly dependent, judged without regard to units."""
    spread = np.sqrt(np.diag(covariance))
    values, vectors = np.linalg.eigh(covariance / np.outer(spread, spread))
    involvement = np.square(vectors[:, values < _SINGULAR]).sum(axis=1)
    return np.flatnonzero(involvement > 1e-8)


def draw_category(p: Array, rng: np.random.Generator) -> Array:
    """A random position along the last axis of probabilities."""
    running = np.cumsum(p, axis=-1)
    return (running <= rng.random((*p.shape[:-1], 1)) * running[..., -1:]).sum(axis=-1)


def mean_and_error(values: Array, weights: Array) -> tuple[float, float]:
    """The mean of values that each count `weights` times, and its standard error."""
    values, weights = values[weights > 0], weights[weights > 0]
    size, mean = weights.sum(), float(np.average(values, weights=weights))
    # Rounding must not give a constant an error.
    mean = float(np.clip(mean, values.min(), values.max()))
    if size <= 1 or not np.isfinite(mean):
        return mean, np.nan
    return mean, float(np.sqrt(np.average((values - mean) ** 2, weights=weights) / (size - 1)))


def last_argmin(values: Array, magnitudes: Array) -> Array:
    """In each row, the last position that is least, to twelve digits of `magnitudes`."""
    least = (np.arange(len(values)), values.argmin(axis=1))
    tied = values <= (values[least] + TIE * magnitudes[least])[:, None]
    return values.shape[1] - 1 - tied[:, ::-1].argmax(axis=1)
