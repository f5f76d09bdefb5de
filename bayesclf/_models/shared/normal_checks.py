"""When Gaussian classes have no maximum-likelihood estimate. No test depends on units."""

import operator
from collections.abc import Sequence

import numpy as np

from bayesclf._core import blocks
from bayesclf._core.errors import named, no_mle
from bayesclf._core.numerics import Array, dependent_features, ratio
from bayesclf._data.design.design import Design
from bayesclf._data.rows import Rows


def check_spread(rows: Rows, design: Design, *, pooled: bool) -> None:
    """Refuse features that are absent from a class, or constant where a variance is needed."""
    moments = rows.moments()
    counts, means, variance = moments.counts, moments.means, ratio(moments.squares, moments.counts)
    constant = np.sqrt(variance) <= 1e-13 * np.maximum(1.0, np.abs(means))
    for k, name in enumerate(rows.classes):
        where = named("class", [name])
        if (counts[k] == 0).any():
            raise no_mle(f"{where} has no value in {design.mention(counts[k] == 0)}")
        if not pooled and constant[k].any():
            why = "has only one row" if rows.class_rows[k] == 1 else "is constant"
            raise no_mle(f"{where} {why}, so has zero variance, in {design.mention(constant[k])}")
    if constant.all(axis=0).any():
        raise no_mle(
            f"{named('class', rows.classes)} are each constant, so have zero variance, in "
            f"{design.mention(constant.all(axis=0))}"
        )


def check_enough_rows(rows: Rows, design: Design) -> None:
    """Refuse classes that are too small or too empty to determine their one covariance matrix."""
    check_size(len(rows.y), rows.classes, design)

    def pairs(at: slice) -> Array:
        seen = (~np.isnan(rows.cells[at])).astype(float)
        return seen.T @ seen

    if rows.has_missing:
        together = blocks.fold(pairs, blocks.blocks(*rows.cells.shape), operator.add)
        if together.min() < 3:
            pair = list(np.unravel_index(together.argmin(), together.shape))
            raise no_mle(
                f"fewer than three rows of {named('class', rows.classes)} have values in all of "
                f"{design.mention(pair)}"
            )


def check_size(rows: int, classes: Sequence[str], design: Design) -> None:
    if rows < (needed := design.width + len(classes)):
        raise no_mle(
            f"the covariance of {design.mention(np.arange(design.width))} is singular in "
            f"{named('class', classes)}, with {rows:,} rows where {needed:,} are needed"
        )


def check_full_rank(covariance: Array, classes: Sequence[str], design: Design) -> None:
    dependent = np.flatnonzero(np.diag(covariance) <= 0)
    if not len(dependent):
        dependent = dependent_features(covariance)
    if len(dependent):
        raise no_mle(
            f"the covariance in {named('class', classes)} is singular, because of a linear "
            f"dependence (a duplicate, a sum, an absent level) in {design.mention(dependent)}"
        )
