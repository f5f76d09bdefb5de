"""Whether a maximum-likelihood estimate exists, with random effects, offsets or ordered classes.

Neither an offset nor a random effect can cause or cure separation, so only the fixed terms count.
Ordered classes are separated only if one direction puts them all in order: at each cut, the class
above it is then at least level with the class below. That is separation of two classes, among rows
that each pair a training row with a cut beside its class.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from bayesclf._core.errors import ConvergenceError, named, no_mle
from bayesclf._data.design.design import Design
from bayesclf._data.lazy import mapped
from bayesclf._data.rows import Rows
from bayesclf._data.streaming.summarised_rows import SummarisedRows
from bayesclf._models.logistic import separation
from bayesclf._models.logistic.fixed_mode import STEPS_IF_FLAT, FixedEffectsSolver
from bayesclf._models.logistic.links.cumulative import Cumulative
from bayesclf._models.logistic.links.link import Link
from bayesclf._models.logistic.mixed_mode import MixedEffectsSolver
from bayesclf._models.logistic.priors.normal import CoefficientPrior

# Of a log-odds for one sd of a feature. With separated classes, Newton's method ends far above.
_MOST_VARIANCE = 1e6


def check_estimate_exists(design: Design, rows: Rows, link: Link) -> None:
    if not design.width:
        return
    fixed, rows = replace(design, terms=tuple(design.fixed)), _of_fixed_terms(design.width, rows)
    flat = CoefficientPrior(None, fixed, link.contrasts)
    if not (isinstance(link, Cumulative) and link.size):
        FixedEffectsSolver(fixed, rows, flat).check_data()
    elif not _is_well_determined(MixedEffectsSolver(fixed, rows, flat, link)):
        if not rows.in_memory:
            separation.check_proven_overlap((), rows, fixed)
        _check_overlap_in_order(fixed, rows, link)


def _of_fixed_terms(width: int, rows: Rows) -> Rows:
    fixed = replace(rows, cells=mapped(rows.cells, lambda block: block[:, :width], width))
    if isinstance(fixed, SummarisedRows) and (visit := fixed.visit):
        narrowed = partial(_of_fixed_terms, width)
        fixed.visit = lambda work: visit(lambda own: work(narrowed(own)))
        fixed.pilot = fixed.pilot and narrowed(fixed.pilot)
    return fixed


def _is_well_determined(solver: MixedEffectsSolver) -> bool:
    try:
        variances = solver.near(solver.mode([], STEPS_IF_FLAT), []).curvature.variances
    except ConvergenceError:
        return False
    return bool(variances.max() * solver.rows.weights.mean() < _MOST_VARIANCE)


def _check_overlap_in_order(design: Design, rows: Rows, link: Cumulative) -> None:
    phi, ranks = separation.independent_rows(rows, design), link.ranks[rows.y]
    is_above, is_below = ranks > 0, ranks <= link.size
    cuts = np.concatenate([ranks[is_above] - 1, ranks[is_below]])
    paired = np.vstack([phi[is_above], phi[is_below]])
    paired = np.hstack([paired[:, 1:], paired[:, :1] * np.eye(link.size + 1)[cuts]])
    sides = np.repeat([1, 0], [is_above.sum(), is_below.sum()])
    if (scores := separation.separating_scores(paired, sides, 2)) is not None:
        used = np.abs(scores[1] - scores[0])[: design.width]
        raise no_mle(
            f"there is separation of the ordered {named('class', rows.classes)} by "
            f"{design.mention(used > 1e-6 * used.max())}, so coefficients grow without end"
        )
