"""When logistic regression has no maximum-likelihood estimate.

It has one exactly when the features are linearly independent and no linear scores put every row's
own class at least level with every other, and some strictly ahead. Such scores, which are complete
or quasi-complete separation, are sought by linear programming, unless the overlap is plain.
"""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
from scipy import optimize, sparse

from bayesclf._core import limits
from bayesclf._core.blocks import blocks
from bayesclf._core.errors import ConvergenceError, InputError, named, no_mle
from bayesclf._core.numerics import Array, dependent_features
from bayesclf._data.design.design import Design
from bayesclf._data.rows import Rows
from bayesclf._models.logistic.density import LogPosterior
from bayesclf._models.logistic.sampled_newton import SAMPLING_STEP, find_mode
from bayesclf._models.shared.newton import Derivatives

# Margins are measured on rows and scores of size 1.
_LEVEL, _AHEAD = 1e-9, 1e-6
_CONSTRAINTS_AT_ONCE = 1_000
_STEPS_IF_PLAIN = 20
# A smaller sample is too often separated by chance.
_LEAST_ROWS, _ROWS_PER_PARAMETER = 2_000, 10
_FLUNG = 1e100  # where a last step can land if the Hessian is singular; its square would overflow
_ROUNDING = 1e-9  # a generous bound on the error in the gradient, for each row
_ROUNDING_OF_PARTS = 1e-13  # a tight one, where no linear program can settle a doubt


def overlap_is_plain(density: LogPosterior) -> bool:
    """Whether a fit to some of the rows proves that all of them have an estimate.

    More rows can only add overlap. Along a separating direction the curvature is at most the
    gradient times the largest margin, so more curvature than that in every direction rules it out.
    """
    longest = len(density.rows.y) / max(_LEAST_ROWS, _ROWS_PER_PARAMETER * density.size)
    steps = [SAMPLING_STEP**power for power in range(8, 0, -1)]
    samples = (density.sample(step) for step in steps if step <= longest)
    return len(density.penalty) <= limits.HESSIAN.most and any(
        map(_overlaps, chain(samples, [density]))
    )


def _overlaps(density: LogPosterior) -> bool:
    try:
        theta = find_mode(density, steps=_STEPS_IF_PLAIN)
    except (ConvergenceError, np.linalg.LinAlgError):
        return False
    if not np.abs(theta).max() < _FLUNG:
        return False
    slope = np.linalg.norm(density.at(theta).gradient) + _ROUNDING * density.rows.weights.sum()
    bound = 2 * np.linalg.norm(density.extent) * slope
    if density.curvature_floor(theta) > bound:
        return True
    if density.size > limits.HESSIAN.most:
        return False
    return bool(np.linalg.eigvalsh(density.averages(theta.reshape(1, -1))[1])[0] > bound)


def check_overlap(rows: Rows, design: Design) -> None:
    """Refuse dependent features and separated classes."""
    phi = independent_rows(rows, design)
    scores = separating_scores(phi, rows.y, len(rows.classes))
    if scores is not None:
        raise no_mle(_describe(scores, phi, rows, design) + ", so coefficients grow without end")


def independent_rows(rows: Rows, design: Design) -> Array:
    """The rows (1, x) that `balance` gives, unless some features depend on others."""
    if len(rows.y) <= design.width:
        raise no_mle(
            f"{len(rows.y):,} rows are too few for the {design.width:,} features of "
            f"{design.mention(np.arange(design.width))}; expect separation of "
            f"{named('class', rows.classes)}"
        )
    phi = balance(rows.x)[0]
    if dependence := _dependence(phi.T @ phi, design):
        raise no_mle(dependence)
    return phi


def check_proven_overlap(points: Iterable[Derivatives], rows: Rows, design: Design) -> None:
    """The proof of `overlap_is_plain` alone, for rows that no linear program can reach."""
    longest = None
    for point in points:
        longest = longest or _longest_row(rows)
        slope = np.linalg.norm(point.gradient) + _ROUNDING_OF_PARTS * rows.weights.sum()
        if np.linalg.eigvalsh(point.curvature)[0] > 2 * longest * slope:
            return
    raise no_mle(
        f"either there is separation of {named('class', rows.classes)}, or some columns depend "
        "linearly on others. A fit to a sample of the rows, in memory, can name the cause"
    )


def _longest_row(rows: Rows) -> float:
    """The greatest length of (1, x)."""

    def of_partition(own: Rows) -> tuple[Any]:
        each = (np.square(own.cells[at]).sum(axis=1).max() for at in blocks(*own.cells.shape))
        return ([max(each)],)

    # Adding lists joins them.
    return np.sqrt(1 + max(rows.sum_over_partitions(of_partition)[0]))


def check_independent(information: Array, design: Design) -> None:
    width = 1 + design.width
    if dependence := _dependence(information[:width, :width], design):
        raise InputError(
            f"Jeffreys' prior is zero, since {dependence}. Drop one, or use another prior."
        )


def _dependence(products: Array, design: Design) -> str | None:
    """Which columns depend on each other, from the products of rows (1, x)."""
    if not len(dependent := dependent_features(products)):
        return None
    columns = design.mention(dependent[dependent > 0] - 1)
    return f"there is a linear dependence (a duplicate or a sum) among {columns}"


def balance(x: Array) -> tuple[Array, Array, Array]:
    """Rows (1, x), scaled so that neither units nor outliers shrink a real overlap to nothing.

    They come with each column's centre and scale.
    """
    centre = np.median(x, axis=0)
    scale = np.array([np.median(size[size > 1e-14 * size.max()]) for size in abs(x - centre).T])
    phi = np.column_stack([np.ones(len(x)), (x - centre) / scale])
    return phi / np.abs(phi).max(axis=1, keepdims=True), centre, scale


def _margins(scores: Array, phi: Array, y: Array) -> Array:
    """How far each row's own class is ahead of each class (row, class)."""
    by_class = phi @ scores.T
    return by_class[np.arange(len(y)), y, None] - by_class


def separating_scores(phi: Array, y: Array, classes: int) -> Array | None:
    """Scores (class, 1 + feature) that leave no row behind and put some ahead, if there are any."""
    total = (classes * np.eye(classes)[y] - 1).T @ phi
    gain = np.append(total / np.abs(total).max(initial=1.0), 0.0)
    scores, margins = _maximise(gain, phi, y, classes)
    return scores if margins.max() > _AHEAD else None


def strictly_separating_scores(phi: Array, y: Array, classes: int) -> Array | None:
    """Scores that put every row's own class ahead of every other, if there are any."""
    scores, margins = _maximise(np.append(np.zeros(classes * phi.shape[1]), 1.0), phi, y, classes)
    return scores if margins.min() > _LEVEL else None


def _maximise(gain: Array, phi: Array, y: Array, classes: int) -> tuple[Array, Array]:
    """The scores, and their margins, that gain most while no margin is below a floor of 0 or more.

    `gain` has an entry for each score and a last for the floor. Constraints join as they break.
    """
    rivals = np.flatnonzero(np.eye(classes)[y] == 0)
    active = rivals[:: max(1, len(rivals) // _CONSTRAINTS_AT_ONCE)]
    while True:
        floor = np.ones((len(active), 1))
        result = optimize.linprog(
            -gain,
            A_ub=sparse.hstack([-_margin_matrix(phi, y, classes, active), floor]),
            b_ub=np.zeros(len(active)),
            bounds=[(-1, 1)] * (len(gain) - 1) + [(0, gain[-1])],
            options={"primal_feasibility_tolerance": _LEVEL / 10},
        )
        if not result.success:
            raise ConvergenceError(
                f"The test for separation failed: {result.message} Use a prior, as the defaults do."
            )
        scores = result.x[:-1].reshape(classes, -1)
        margins = _margins(scores, phi, y).ravel()
        broken = np.setdiff1d(rivals[margins[rivals] < result.x[-1] - _LEVEL], active)
        if not len(broken):
            return scores, margins[rivals]
        active = np.append(active, broken[np.argsort(margins[broken])[:_CONSTRAINTS_AT_ONCE]])


def _margin_matrix(phi: Array, y: Array, classes: int, pairs: Array) -> sparse.csr_array:
    row, rival = np.divmod(pairs, classes)
    width = phi.shape[1]
    columns = np.column_stack([y[row], rival])[:, :, None] * width + np.arange(width)
    values = np.hstack([phi[row], -phi[row]])
    starts = np.arange(len(pairs) + 1) * 2 * width
    shape = (len(pairs), classes * width)
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=shape)


def _describe(scores: Array, phi: Array, rows: Rows, design: Design) -> str:
    """The simplest account: one class and one column if they suffice, else what the scores use."""
    # Last class first: of two, that is the one that the coefficients speak of.
    for k, name in reversed(list(enumerate(rows.classes))):
        inside, outside = rows.x[rows.y == k], rows.x[rows.y != k]
        gap = np.maximum(outside.min(0) - inside.max(0), inside.min(0) - outside.max(0))
        if gap.max() >= 0:
            kind = "complete" if gap.max() > 0 else "quasi-complete"
            column = design.mention([gap.argmax()])
            rest = named("class", [other for other in rows.classes if other != name])
            return f"{column} gives {kind} separation of {named('class', [name])} from {rest}"
    margins = _margins(scores, phi, rows.y)
    apart = np.array([(margins[rows.y == k] > _AHEAD).any(axis=0) for k in range(len(scores))])
    apart |= apart.T
    k = len(apart) - 1 - int(apart.sum(axis=1)[::-1].argmax())
    used = np.abs(scores[apart[k], 1:] - scores[k, 1:]).max(axis=0)
    return (
        f"there is separation of {named('class', [rows.classes[k]])} from "
        f"{named('class', np.array(rows.classes)[apart[k]])} by "
        f"{design.mention(used > _AHEAD * used.max())}"
    )
