"""A logistic model for some training rows, with whatever its prior leaves to them filled in."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesclf import priors
from bayesclf._core.errors import InputError
from bayesclf._data.design.design import Design
from bayesclf._data.design.group_effects import GroupEffects
from bayesclf._data.training import TrainingData
from bayesclf._inference.fitting import rows_under
from bayesclf._models.logistic import existence, random_effects
from bayesclf._models.logistic.links.cumulative import Order
from bayesclf._models.logistic.model import Logistic, model_design
from bayesclf._models.logistic.scales import pooling
from bayesclf._models.logistic.scales.hyperprior import EXPECTANT, SCEPTICAL, Scale, Scales
from bayesclf._models.logistic.scales.learning import Start, learn, unknown_group_sds
from bayesclf._models.logistic.scales.sparse_evidence import learn_scales

# Past this, "auto" does without a whole Hessian, and gives all the numeric columns one scale.
_MOST_PARAMETERS_FOR_AUTO = 2_000


def logistic_model(
    training: TrainingData,
    design: Design,
    prior: Any,
    order: Order | None = None,
    start: Start | None = None,
) -> Logistic:
    """`prior` is the user's setting, or None if it is flat."""
    classes = len(training.classes)
    given = priors.Normal() if isinstance(prior, str) else prior
    model = Logistic(model_design(design, classes, order), classes, given, order=order)
    if isinstance(prior, priors.Jeffreys) and not model.is_plain:
        raise InputError(
            "Jeffreys' prior allows no random effect or offset, nor a curve s() or ordered "
            "classes. Use another."
        )
    model = replace(model, prior=model.coefficient_prior.resolve_prior(training.rows))
    if prior == "weak":
        pooling.warn_of_rare_dummies(training, design)
    if prior == "auto" or any(term.dense for term in design.random_effects):
        pooling.warn_of_inflated_weights(training)
    if isinstance(prior, priors.Horseshoe):
        # It has no mode, so the random effects' scales are learnt under a normal prior.
        stand_in = replace(model, prior=priors.Normal(intercept_scale=prior.intercept_scale))
        model = replace(_with_scales(stand_in, training, prior, start), prior=model.prior)
    else:
        model = _with_scales(model, training, prior, start)
    if all(term.fixed for term in design.random_effects):
        return model
    rows = rows_under(model.design, training)
    return replace(model, centring=random_effects.centring(model.design, rows))


def _with_scales(
    model: Logistic, training: TrainingData, prior: Any, start: Start | None
) -> Logistic:
    design, groups = model.design, unknown_group_sds(model.design)
    is_large = model.link.contrasts * (1 + design.width) > _MOST_PARAMETERS_FOR_AUTO
    is_large = is_large or training.rows.is_sparse
    of_weights: list[Scale] = []
    if prior == "weak":
        of_weights = pooling.of_many_levels(design)
    elif prior == "auto":
        of_weights = pooling.of_every_term(design, numbers_together=is_large)

    if of_weights and model.is_plain and (is_large or prior == "weak"):
        places = [slice(scale.entries[0] - 1, scale.entries[-1]) for scale in of_weights]
        learnt = learn_scales(design, rows_under(design, training), model.prior, places)
        return replace(model, learnt_scales=learnt)
    unknown = [term for term in design.random_effects if np.isnan(term.sd)]
    if unknown and prior is None:
        existence.check_estimate_exists(design, rows_under(design, training), model.link)
    has_slopes = any(isinstance(term, GroupEffects) and term.group_size > 1 for term in unknown)
    if of_weights or has_slopes or len(unknown) > len(groups):
        solver = model.solver(rows_under(design, training))
        # Only a search among a table's terms gives a start.
        scales = Scales.of(solver.layout, of_weights, SCEPTICAL if start else EXPECTANT)
        found = learn(solver, training, scales, start)
        learnt_scales = found.weight_sds if of_weights else None
        model = replace(model, design=found.design, learnt_scales=learnt_scales)
        model = replace(model, near_mode=found.vector)
    if not groups:
        return model
    solver = model.solver(rows_under(model.design, training))
    sds = iter(solver.likeliest_sds(groups))
    design = model.design.map_random_effects(lambda term: replace(term, sd=next(sds)))
    return replace(model, design=design, near_mode=solver.starts[-1])
