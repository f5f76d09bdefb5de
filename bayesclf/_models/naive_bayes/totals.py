"""The likelihood of naive Bayes from each class's totals. Imported only when a model is built.

It is that of the single cells, up to a constant, at a cost that does not grow with the rows.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesclf._core.numerics import Array, Tensor, ratio
from bayesclf._data.moments import Moments
from bayesclf._data.rows import Rows
from bayesclf._models.naive_bayes import families
from bayesclf._models.shared import building


def observe_classes(class_prior: Tensor, rows: Rows) -> None:
    each = np.arange(len(rows.classes))
    building.observe("y", pm.Categorical, class_prior, values=each, weights=rows.class_sizes)


def observe_gaussian(mu: Tensor, tau: Tensor, moments: Moments) -> None:
    """Two cells, a deviation above and below the mean, stand for a class's whole column."""
    classes, deviation = len(moments.counts), np.sqrt(ratio(moments.squares, moments.counts))
    x, y = np.vstack([moments.means - deviation, moments.means + deviation]), np.arange(classes)
    y, weights = np.tile(y, 2), np.tile(moments.counts.ravel() / 2, 2)
    seen = slice(None) if weights.all() else np.flatnonzero(weights)
    building.observe(
        "x",
        pm.Normal,
        building.by_class(mu, y, classes).ravel()[seen],
        sigma=building.by_class(tau**-0.5, y, classes).ravel()[seen],
        values=x.ravel()[seen],
        weights=weights[seen],
    )


def observe_family(family: families.Family, variables: dict[str, Tensor], rows: Rows) -> None:
    occurred, chances = family.sufficient_statistics(rows)
    parameter = variables[family.parameter]
    if isinstance(family, families.Tables):
        for stack in family.stacks:
            p = variables[stack.name]
            whole = _whole_part(stack.name, occurred[:, stack.entries], pt.log(p))
            pm.Multinomial(f"{stack.name}_totals", whole.sum(axis=-1), p, observed=whole)
    elif isinstance(family, families.Bernoulli):
        ones = _whole_part("bernoulli_ones", occurred, pt.log(parameter))
        zeros = _whole_part("bernoulli_zeros", chances - occurred, pt.log1p(-parameter))
        pm.Binomial("bernoulli_totals", ones + zeros, parameter, observed=ones)
    else:
        whole, seen = _whole_part("poisson", occurred, pt.log(parameter)), np.nonzero(chances)
        pm.Poisson("poisson_totals", (chances * parameter)[seen], observed=whole[seen])


def _whole_part(name: str, counts: Array, log_probability: Tensor) -> Array:
    """PyMC observes whole counts; what weights leave over enters as a potential."""
    whole = np.floor(counts)
    if (counts != whole).any():
        building.add_likelihood(f"{name}_fractions", ((counts - whole) * log_probability).sum())
    return whole.astype(np.int64)
