"""Each family's cells given the class, in PyMC. Imported only when a model is built.

A density takes the cells x (row, column), the classes y, the marks of missing cells, and the
family's parameters (class, entry). With y (row,) it gives each row's log density under its own
class, and with y (class, 1) under every class. Counts need not be whole.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import logpow

from bayesclf._core.numerics import LOG_2PI, Array, Tensor
from bayesclf._models.naive_bayes import families
from bayesclf._models.shared import building


class Cells(NamedTuple):
    family: str
    log_density: Callable[..., Tensor]
    simulate: Callable[..., Tensor]


def observe_gaussian(y: Tensor, mu: Tensor, tau: Tensor, data: Mapping[str, Tensor]) -> Tensor:
    """Observe the Gaussian columns, and give their log density (row, class) under each class."""
    cells = Cells("Normal", _normal, _simulate_normal)
    return _observe("x", cells, "feature", y, [mu, tau], data)[1]


def observe_family(
    family: families.Family, y: Tensor, parameter: Tensor, data: Mapping[str, Tensor]
) -> Tensor:
    """The same for a discrete family."""
    parameters = [parameter]
    match family:
        case families.Bernoulli():
            cells = Cells("Bernoulli", _bernoulli, _simulate_bernoulli)
        case families.Poisson():
            cells = Cells("Poisson", _poisson, _simulate_poisson)
        case families.Categorical(sizes=sizes):
            simulate = partial(_simulate_categorical, sizes)
            cells = Cells("Categorical", partial(_categorical, sizes), simulate)
        case _:
            cells = Cells("Multinomial", _multinomial, _simulate_multinomial)
            parameters.append(data[f"{family.observed}_data"].sum(axis=1))
    x, scores = _observe(family.observed, cells, family.column_dim, y, parameters, data)
    _name_totals(family, x, y, data[f"{family.observed}_missing"], parameter.type.shape[0])
    return scores


def _observe(
    name: str, cells: Cells, dim: str, y: Tensor, parameters: list[Tensor], data: Mapping
) -> tuple[Tensor, Tensor]:
    x = building.observe_features(name, y, parameters, data, dim=dim, **cells._asdict())
    every_class = pt.arange(parameters[0].shape[0])[:, None]
    given = data[f"{name}_data"], every_class, data[f"{name}_missing"]
    return x, cells.log_density(*given, *parameters).T


def _name_totals(
    family: families.Family, x: Tensor, y: Tensor, missing: Tensor, classes: int
) -> None:
    """The totals of each class, under the names that `totals` observes."""
    by_entry = pt.zeros((classes, len(family.entry_columns)))
    if isinstance(family, families.Categorical):
        by_entry = pt.inc_subtensor(by_entry[y[:, None], _entries(family.sizes, x)], 1 - missing)
    else:
        by_entry = pt.inc_subtensor(by_entry[y], x * (1 - missing))
    if not isinstance(family, families.Tables):
        building.on_request(f"{family.name}_totals", by_entry, ("class", family.dim))
        return
    for stack in family.stacks:
        building.on_request(f"{stack.name}_totals", by_entry[:, stack.entries], stack.dims)


def _over_seen(by_cell: Tensor, missing: Tensor) -> Tensor:
    return pt.switch(missing, 0.0, by_cell).sum(axis=-1)


def _normal(x: Tensor, y: Tensor, missing: Tensor, mu: Tensor, tau: Tensor) -> Tensor:
    return _over_seen((pt.log(tau)[y] - LOG_2PI - tau[y] * (x - mu[y]) ** 2) / 2, missing)


def _simulate_normal(y: Tensor, missing: Tensor, mu: Tensor, tau: Tensor) -> Tensor:
    return pm.Normal.dist(mu[y], tau[y] ** -0.5)


def _bernoulli(x: Tensor, y: Tensor, missing: Tensor, p: Tensor) -> Tensor:
    return _over_seen(pt.log(pt.switch(x, p[y], 1 - p[y])), missing)


def _simulate_bernoulli(y: Tensor, missing: Tensor, p: Tensor) -> Tensor:
    return pm.Bernoulli.dist(p[y]).astype(p.dtype)


def _poisson(x: Tensor, y: Tensor, missing: Tensor, rate: Tensor) -> Tensor:
    return _over_seen(logpow(rate[y], x) - rate[y] - pt.gammaln(1 + x), missing)


def _simulate_poisson(y: Tensor, missing: Tensor, rate: Tensor) -> Tensor:
    return pm.Poisson.dist(rate[y]).astype(rate.dtype)


def _multinomial(x: Tensor, y: Tensor, missing: Tensor, p: Tensor, total: Tensor) -> Tensor:
    return pt.gammaln(1 + total) + _over_seen(logpow(p[y], x) - pt.gammaln(1 + x), missing)


def _simulate_multinomial(y: Tensor, missing: Tensor, p: Tensor, total: Tensor) -> Tensor:
    return pm.Multinomial.dist(pt.round(total).astype("int64"), p[y]).astype(p.dtype)


def _categorical(sizes: Array, x: Tensor, y: Tensor, missing: Tensor, p: Tensor) -> Tensor:
    return _over_seen(pt.log(p)[y[..., None], _entries(sizes, x)], missing)


def _simulate_categorical(sizes: Array, y: Tensor, missing: Tensor, p: Tensor) -> Tensor:
    """By inversion. Every table sums to 1, so one running sum over all of them serves each."""
    tables_before = y[:, None] * len(sizes) + np.arange(len(sizes))
    heights = tables_before + pm.Uniform.dist(shape=missing.shape)
    found = pt.searchsorted(p.ravel().cumsum(), heights.ravel()).reshape(missing.shape)
    level = found - y[:, None] * sizes.sum() - (np.cumsum(sizes) - sizes)
    return pt.clip(level, 0, sizes - 1).astype(p.dtype)


def _entries(sizes: Array, levels: Tensor) -> Tensor:
    """From positions among each column's levels to positions among all the family's entries."""
    return levels.astype("int64") + (np.cumsum(sizes) - sizes)
