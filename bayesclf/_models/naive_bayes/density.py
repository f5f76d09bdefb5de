"""The posterior density of each discrete family and its gradient, for NUTS."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._inference.fast_density import FastDensity, independent
from bayesclf._inference.protocol import Parameters
from bayesclf._models.naive_bayes.families import Bernoulli, Family, Tables
from bayesclf._models.shared import conjugate_densities


def of_family(family: Family, posterior: Any) -> FastDensity:
    """`posterior` is the family's `factor`."""
    if isinstance(family, Tables):
        return _of_tables(family, posterior.alpha)
    if isinstance(family, Bernoulli):
        return conjugate_densities.beta(family.parameter, posterior.ones, posterior.zeros)
    return conjugate_densities.gamma(family.parameter, posterior.events, posterior.exposure)


def _of_tables(family: Tables, alpha: Array) -> FastDensity:
    stacks = family.stacks
    joint = independent(
        [conjugate_densities.dirichlet(stack.name, alpha[:, stack.entries]) for stack in stacks]
    )

    def parameters(vectors: Array) -> Parameters:
        by_stack, shares = joint.parameters(vectors), np.empty(vectors.shape[:-1] + alpha.shape)
        for stack in stacks:
            shares[..., stack.entries] = by_stack[stack.name]
        return {family.parameter: shares}

    return replace(joint, parameters=parameters)
