"""The least loss that any rule can reach, when the class densities are known."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from bayesclf._core.errors import InputError, check_count, quote
from bayesclf._core.numerics import Array, log_normalise, safe_log
from bayesclf._core.seeds import generator
from bayesclf._data.probabilities import read_proportions
from bayesclf.decision._loss import losses_for
from bayesclf.decision._rules import keys_of

# Quantiles of each class, dense in the tails, at which the line is cut into cells
_LEVELS = ndtr(np.linspace(-8, 8, 20_001))


class Estimate(NamedTuple):
    """A number that was found by simulation or integration, with the size of its error.

    Attributes
    ----------
    value : float
        The number, which `float(estimate)` also gives.
    se : float
        Its Monte Carlo standard error or, for an integral, the size of its numerical error.
    """

    value: float
    se: float

    def __float__(self) -> float:
        return self.value


def bayes_risk(
    densities: Any, prior: Any, loss: Any = None, *, rows: int = 200_000, random_state: Any = 0
) -> Estimate:
    """Compute the least expected loss that any rule can reach, for known class densities.

    Under the default zero-one loss this is the Bayes error. Distributions that have `cdf` and `ppf`
    are integrated numerically, and others are simulated.

    Parameters
    ----------
    densities : mapping or sequence
        For each class a frozen SciPy distribution, such as `norm(0, 1)`, `poisson(3)` or
        `multivariate_normal(mean, cov)`, or any object with `rvs` and `logpdf` or `logpmf`.
    prior : mapping or sequence
        The prior probability p(k) of each class. They must sum to 1.
    loss : LossMatrix, optional
        The loss of each action (row) for each true class (column). The default is the zero-one
        loss, under which every mistake costs 1.
    rows : int, default=200_000
        How many rows to simulate from each class, if the densities cannot be integrated.
    random_state : int or NumPy generator, default=0
        The seed of the simulation.

    Returns
    -------
    Estimate
        A named tuple of the `value` and `se`, which is its standard error or, for an integral, the
        size of its numerical error.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> import bayesclf as bc
    >>> densities = [norm(0, 1), norm(2, 1)]
    >>> round(bc.decision.bayes_risk(densities, prior=[0.5, 0.5]).value, 4)
    0.1587
    """
    if not isinstance(densities, Mapping | Sequence) or len(densities) < 2:
        raise InputError("Give a density for each of two classes or more, as a list or a mapping.")
    check_count("rows", rows, least=2)
    parts = list(densities.values() if isinstance(densities, Mapping) else densities)
    classes = keys_of(densities) or keys_of(prior) or list(range(len(parts)))
    if len(classes) != len(parts):
        raise InputError(f"The prior has {len(classes)} classes. Give a density for each.")
    shares = read_proportions(prior, classes, "The prior")
    losses, _ = losses_for(loss, classes)
    if len({hasattr(part, "logpmf") and not hasattr(part, "logpdf") for part in parts}) > 1:
        raise InputError("Some densities are continuous and some are not. Give all of one kind.")
    try:
        if all(hasattr(part, "cdf") and hasattr(part, "ppf") for part in parts):
            found = _integrate(parts, shares, losses)
        else:
            found = _simulate(parts, shares, losses, rows, generator(random_state))
    except InputError:
        raise
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"The densities cannot be used ({quote(str(error))}). Give frozen SciPy distributions, "
            "such as norm(0, 1), all over the same features."
        ) from error
    if np.isnan(found.value):
        raise InputError("A density gives NaN. Check its parameters, such as a scale above 0.")
    return found


def mean_least_risk(p: Array, losses: Array) -> Estimate:
    """From the probabilities (row, class) of simulated rows."""
    least = (p @ losses.T).min(axis=1)
    return Estimate(float(least.mean()), float(least.std(ddof=1) / np.sqrt(len(least))))


def _integrate(densities: list[Any], shares: Array, losses: Array) -> Estimate:
    """Take the best action in each narrow cell. Only a cell that holds a boundary is in error."""
    quantiles = [density.ppf(_LEVELS) for density in densities]
    if any(np.isnan(cuts).any() for cuts in quantiles):
        return Estimate(np.nan, np.nan)

    def risk(stride: int) -> float:
        cuts = np.unique([own[::stride] for own in quantiles])
        # A cut just below each other one gives a discrete value a cell to itself.
        cuts = np.union1d(cuts, np.nextafter(cuts, -np.inf))
        masses = np.diff([density.cdf(cuts) for density in densities], prepend=0.0, append=1.0)
        return float((losses * shares @ masses).min(axis=0).sum())

    fine = risk(1)
    return Estimate(fine, abs(risk(2) - fine))


def _simulate(
    densities: list[Any], shares: Array, losses: Array, rows: int, rng: np.random.Generator
) -> Estimate:
    samples = [density.rvs(size=rows, random_state=rng) for density in densities]
    if len({np.shape(sample) for sample in samples}) > 1:
        raise InputError("The densities differ in their number of features. Give them the same.")
    kind, by_class = "logpdf" if hasattr(densities[0], "logpdf") else "logpmf", []
    for k in np.flatnonzero(shares):
        scores = np.column_stack([getattr(density, kind)(samples[k]) for density in densities])
        by_class.append(mean_least_risk(np.exp(log_normalise(scores + safe_log(shares))), losses))
    values, errors = np.array(by_class).T * shares[shares > 0]
    return Estimate(float(values.sum()), float(np.linalg.norm(errors)))
