"""The priors of QDA and LDA that take more from the data than a centre and a scale."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesclf._data.rows import Rows
from bayesclf._models.shared import auto_prior
from bayesclf._models.shared.covariances import products
from bayesclf._models.shared.missing_cells import missing_counts

# The correlation and own_variance that "auto" tries: a diagonal, LDA, naive Bayes and between
_SHAPES = ((0.0, 0.0), (1.0, 0.0), (0.0, 1.0), (0.5, 0.0), (0.5, 0.5), (1.0, 1.0))


def best_prior(model: Any, rows: Rows, *, at_mode: bool) -> Any:
    """The model under the prior that "auto" chooses, but for any guess from the data."""
    candidates = [
        replace(model, conjugate_prior=prior)
        for c, v in (_SHAPES[:1] if model.shared else _SHAPES)
        for prior in model.conjugate_prior.variants(rows, correlation=c, own_variance=v)
    ]
    return auto_prior.choose(model, candidates, _complete(rows), at_mode, with_guess_from)


def with_guess_from(model: Any, rows: Rows) -> Any:
    """With any correlations and variances that its prior takes from these rows."""
    if not model.conjugate_prior.follows_data:
        return model
    rows, identity = _complete(rows), np.eye(model.design.width)
    moments = rows.moments(products(model.shared))
    assert moments.scatter is not None
    # One more row, of unit variances, keeps each estimate positive definite.
    pooled = (moments.scatter.sum(axis=0) + identity) / (rows.class_sizes.sum() + 1)
    guess = (identity + model.prior.correlation * (pooled - identity))[None]
    if not model.shared:
        # A column's contrasts share one variance, so that no level is special.
        members, variances = model.design.membership, (moments.squares + 1) / (moments.counts + 1)
        own = variances @ (members / members.sum(axis=0)) @ members.T
        sds = np.sqrt(1 + model.prior.own_variance * (own - 1))
        guess = guess * sds[:, :, None] * sds[:, None]
    return replace(model, conjugate_prior=replace(model.conjugate_prior, given_guess=guess))


def _complete(rows: Rows) -> Rows:
    return rows.subset(missing_counts(rows.cells) == 0) if rows.has_missing else rows
