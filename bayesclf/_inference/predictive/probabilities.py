"""The posterior predictive distribution, for any model."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from bayesclf._core import blocks
from bayesclf._core.errors import InputError, warn
from bayesclf._core.numerics import (
    Array,
    Matrix,
    batches,
    batches_of_draws,
    log_normalise,
    normalise,
    safe_log,
)
from bayesclf._core.resampling import effective_size
from bayesclf._data.design.sparse_features import SparseFeatures, numbers_to_score, rows_to_score
from bayesclf._data.labels import name_rows
from bayesclf._data.lazy import row_numbers
from bayesclf._data.rows import Rows
from bayesclf._data.source import Source
from bayesclf._inference.capabilities import (
    ClosedForm,
    HasLogConstant,
    is_generative,
    numbers_per_row,
)
from bayesclf._inference.fit import AnyFit, Fit
from bayesclf._inference.posterior import Posterior
from bayesclf._inference.predictive.extrapolation import warn_of_extrapolation
from bayesclf._inference.predictive.linear_draws import LinearDraws
from bayesclf._inference.protocol import Model, Scorer
from bayesclf.decision._uncertainty import too_few

_FEW_SCORES = 10_000
_LEAST_ROWS = 256  # in a block


def log_scores(fit: AnyFit, source: Source) -> Array:
    """Log scores (row, class) of new rows, each row up to a constant.

    Those of one-vs-rest are each member's log probability of its own class.
    """
    table, index = checked_table(fit, source), source.index
    if isinstance(fit, Fit):
        return _member_scores(fit, table, index)
    return one_vs_rest_scores([member_log_probabilities(m, table, index) for m in fit.members])


def checked_table(fit: AnyFit, source: Source) -> Matrix:
    table = fit.members[0].table(source)
    warn_of_extrapolation(fit.design, table, source)
    return table


def member_log_probabilities(member: Fit, table: Matrix, index: pd.Index) -> Array:
    scores = _member_scores(member, table, index)
    return class_probabilities(scores, member.class_proportions, index, log=True)


def _member_scores(member: Fit, table: Matrix, index: pd.Index) -> Array:
    x = member.design.matrix(table, index)
    return mean_scores(member.model, member.posterior, x, index, with_common=False)[0]


def one_vs_rest_scores(sides: list[Array]) -> Array:
    """From each member's log probabilities (..., side). Two classes have only one member."""
    return sides[0] if len(sides) == 1 else np.stack([side[..., 1] for side in sides], axis=-1)


def mean_scores(
    model: Model,
    posterior: Posterior,
    x: Matrix,
    index: pd.Index | None = None,
    *,
    with_common: bool = True,
) -> tuple[Array, Array]:
    """The log of the scores averaged over draws, as relative (row, class) and common (row,).

    For a generative model that is the average of p(x, k), which is normalised only afterwards:
    draws that explain x well must count for more. Averaging p(k | x) would miss that. Given the
    rows' `index`, it warns of those whose average rests on a few draws. Unless `with_common`, only
    the differences between a row's classes are right.
    """
    return MeanScorer(model, posterior, with_common=with_common)(x, index)


@dataclass(frozen=True)
class MeanScorer:
    """`mean_scores`, with what does not depend on the rows kept for later calls."""

    model: Model
    posterior: Posterior
    with_common: bool = field(kw_only=True)
    shows_progress: bool = field(default=False, kw_only=True)

    def __call__(self, x: Matrix, index: pd.Index | None) -> tuple[Array, Array]:
        model, rows = self.model, x.shape[0]
        if self.posterior.conjugate:
            relative = closed_form_scores(model, self.posterior.conjugate, x)
            if self.with_common and isinstance(model, HasLogConstant):
                return relative, model.log_constant(x)
            return relative, np.zeros(rows)
        if self._size == 1 and rows <= _LEAST_ROWS and isinstance(x, np.ndarray):
            found = self._scorer(x)
            return found.relative[0], found.common if self.with_common else np.zeros(rows)
        relative, common = _by_class(rows, model.classes), np.zeros(rows)
        if self._size == 1:
            self._at_the_point(x, relative, common)
        elif (poor := self._average(x, relative, common, index is not None)).any():
            warn(
                f"The prediction for {name_rows(index, poor)} rests on only a few draws, since no "
                'other explains such features, and may be far off. method="exact", where a model '
                "has it, needs no draws."
            )
        return relative, common

    def _at_the_point(self, x: Matrix, relative: Array, common: Array) -> None:
        score = self._scorer

        def some_rows(at: slice) -> None:
            found = score(rows_to_score(x, at))
            relative[at] = found.relative[0]
            if self.with_common:
                common[at] = found.common

        numbers = max(numbers_to_score(x), self.model.classes)
        blocks.run(some_rows, blocks.blocks(len(common), numbers, _LEAST_ROWS))

    def _average(self, x: Matrix, relative: Array, common: Array, judge: bool) -> Array:
        """Fill in the scores, and if asked to `judge`, mark rows that rest on too few draws."""
        model, size, poor = self.model, self._size, np.zeros(len(common), bool)
        linear = None if isinstance(x, SparseFeatures) else self._linear
        score = None if linear else self._scorer  # before threads would each make their own

        def some_rows(at: slice) -> None:
            block = rows_to_score(x, at)
            if linear and (mean := linear.mean(block)) is not None:
                relative[at] = np.log(mean)
                return
            by_draw, common[at] = (score or self._scorer)(block)
            top = np.nan_to_num(by_draw.max(axis=0), neginf=0.0)
            scaled = np.exp(by_draw - top)
            relative[at] = safe_log(scaled.mean(axis=0)) + top
            if judge and is_generative(model):
                peaks = np.where(np.isneginf(relative[at]), -np.inf, top)
                scaled *= np.exp(peaks - peaks.max(axis=1, keepdims=True))
                poor[at] = too_few(effective_size(scaled.sum(axis=2).T), size)

        numbers = size * model.classes + int(numbers_to_score(x))
        parts = batches_of_draws(len(common), numbers)
        blocks.run_with_bar(some_rows, parts, "Predicting", wanted=self.shows_progress)
        return poor

    @cached_property
    def _size(self) -> int:
        return self.posterior.size

    @cached_property
    def _scorer(self) -> Scorer:
        return self.model.scorer(self.posterior.pooled, with_common=self.with_common)

    @cached_property
    def _linear(self) -> LinearDraws | None:
        return LinearDraws.of(self.model, self.posterior)


def closed_form_scores(
    model: Model, conjugate: ClosedForm, x: Matrix, removed: Array | None = None
) -> Array:
    """`Conjugate.log_predictive`, a batch at a time."""
    scores = _by_class(x.shape[0], model.classes)

    def score(at: slice) -> None:
        block, out = x[at], scores[at]
        for batch in batches(len(out), numbers_per_row(model, block)):
            part = None if removed is None else removed[at][batch]
            out[batch] = conjugate.log_predictive(block[batch], part)

    # A sparse block must hold enough rows to be worth the work that is done for every column.
    least = int(x.shape[1] / max(1.0, row_numbers(x))) * 4
    blocks.run(score, blocks.blocks(len(scores), row_numbers(x), least))
    return scores


def left_out_weights(weights: Array) -> Array:
    """A row that counts w times is left out once, or wholly if w < 1."""
    return np.minimum(weights, 1.0)


def left_out_scores(model: Model, conjugate: ClosedForm, rows: Rows) -> Array:
    """Log scores (row, class) of training rows, each taken out of the conjugate posterior."""
    removed = np.eye(model.classes)[rows.y] * left_out_weights(rows.weights)[:, None]
    return closed_form_scores(model, conjugate, rows.x, removed)


def class_probabilities(
    scores: Array, prior: Array, index: pd.Index, *, log: bool = False
) -> Array:
    """Normalise log scores (row, class); a row that every class rules out gets `prior`."""
    if scores.size <= _FEW_SCORES and np.isfinite(scores).all():
        return np.ascontiguousarray(log_normalise(scores) if log else normalise(scores))
    found, impossible = np.empty(scores.shape), np.empty(len(scores), dtype=bool)

    def some_rows(at: slice) -> None:
        block = np.asfortranarray(scores[at])
        impossible[at] = ruled_out = block.max(axis=1) == -np.inf
        if ruled_out.any():
            block = np.where(ruled_out[:, None], np.log(prior), block)
        found[at] = log_normalise(block) if log else normalise(block)

    blocks.run(some_rows, blocks.blocks(len(scores), 2 * scores.shape[1]))
    if impossible.any():
        warn(
            f"Every class gives probability zero to {name_rows(index, impossible)}, so the class "
            "prior is used there. Fit with a prior or with smoothing to score such rows."
        )
    return found


def shifted(log_p: Array, shift: Array, index: pd.Index) -> Array:
    """Log probabilities under another prevalence, from its `prevalence_shift`."""
    log_p = log_p + shift
    if (impossible := np.isneginf(log_p).all(axis=1)).any():
        raise InputError(
            f"The prevalence is zero for every class that allows "
            f"{name_rows(index, impossible)}. Give every class a positive share."
        )
    return log_normalise(log_p)


def _by_class(rows: int, classes: int) -> Array:
    """Room for (row, class), laid out so that NumPy is quick to sum over few classes."""
    return np.empty((classes, rows)).T
