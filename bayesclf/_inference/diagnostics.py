"""Summaries of a posterior, and whether its draws can be trusted."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import compress, product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesclf._core import compat, display
from bayesclf._core.errors import check_share, listing, warn
from bayesclf._core.numerics import Array, ratio
from bayesclf._core.resampling import MOST_PARETO_K
from bayesclf._data.labels import label_to_str
from bayesclf._inference.fit import AnyFit

if TYPE_CHECKING:
    import xarray as xr

MOST_R_HAT = 1.01
LEAST_ESS = 400
LEAST_BFMI = 0.3
_LEAST_DRAWS = 4  # in a chain, for ArviZ to split it


@dataclass(frozen=True)
class Diagnosis:
    """A verdict on the draws of a fit, which is true if they pass every check.

    Each figure is the worst over the parameters and chains, or None if the method has no such
    figure.

    Attributes
    ----------
    reasons : tuple of str
        A sentence for each check that failed, with what to do next.
    r_hat, ess_bulk, ess_tail : float or None
        The largest R-hat, and the least effective sample sizes.
    divergences, bfmi : number or None
        For NUTS, the number of divergent transitions and the least energy diagnostic.
    pareto_k : float or None
        For the Laplace approximation, the Pareto k of the importance weights.
    note : str
        Anything that could not be checked.
    """

    reasons: tuple[str, ...] = ()
    r_hat: float | None = None
    ess_bulk: float | None = None
    ess_tail: float | None = None
    divergences: int | None = None
    bfmi: float | None = None
    pareto_k: float | None = None
    note: str = ""  # on what could not be checked

    @property
    def ok(self) -> bool:
        """Whether every check passed."""
        return not self.reasons

    def __bool__(self) -> bool:
        return self.ok

    def _repr_html_(self) -> str:
        figures = {name: v for name, v in vars(self).items() if isinstance(v, int | float)}
        table = [pd.DataFrame(figures, ["worst"])] if figures else []
        title, _, rest = str(self).partition(": ")
        return display.card(title, *(self.reasons or [rest[:1].upper() + rest[1:]]), *table)

    def __str__(self) -> str:
        if self.reasons:
            return "Not ok: " + " ".join(self.reasons)
        if self.note:
            return f"Ok: bulk ESS {self.ess_bulk:.0f}. {self.note}"
        if self.r_hat is not None:
            return (
                f"Ok: R-hat {self.r_hat:.3f}, bulk ESS {self.ess_bulk:.0f}, no divergences, "
                f"energy (BFMI) {self.bfmi:.2f}."
            )
        if self.pareto_k is not None:
            return (
                f"Ok: the corrected Laplace approximation has Pareto k {self.pareto_k:.2f}, and "
                f"its draws are worth {self.ess_bulk:.0f} independent ones."
            )
        if self.ess_bulk is not None:
            return f"Ok: the exact posterior, with {self.ess_bulk:.0f} independent draws."
        return "Ok: a point estimate, with no chains to check."


def free_entries(posterior: "xr.Dataset", constant: Collection[str]) -> tuple[list[str], Array]:
    """The names and draws (chain, draw, entry) of every parameter that can move.

    That leaves out constant features, and the mirrored half of each covariance matrix.
    """
    names, draws = [], []
    for name, variable in posterior.data_vars.items():
        labels, own = free_entries_of(variable, constant)
        names += [f"{name}[{', '.join(label)}]" if label else str(name) for label in labels]
        draws.append(own)
    return names, np.concatenate(draws, axis=2)


def free_entries_of(
    variable: "xr.DataArray", constant: Collection[str]
) -> tuple[list[tuple[str, ...]], Array]:
    """Those of one parameter, by their labels along its dims."""
    dims = variable.dims[2:]
    free = np.ones(variable.shape[2:], dtype=bool)
    for axis, dim in enumerate(dims):
        if dim in ("feature", "feature_bis"):
            np.moveaxis(free, axis, 0)[variable.indexes[dim].isin(constant)] = False
    if "feature_bis" in dims:
        free = np.triu(free)
    labels = product(*(map(label_to_str, variable.indexes[dim]) for dim in dims))
    return list(compress(labels, free.flat)), variable.to_numpy()[:, :, free]


def summarise_draws(draws: Array, prob: float) -> pd.DataFrame:
    """ArviZ's table for draws (chain, draw, entry)."""
    import xarray as xr

    mean, sd = draws.mean(axis=(0, 1)), draws.std(axis=(0, 1))
    if draws.shape[1] < _LEAST_DRAWS:
        return pd.DataFrame({"mean": mean}).reindex(columns=compat.SUMMARY_COLUMNS)
    # ArviZ takes any spread under 1e-15 for none, so it is shown draws without units.
    standard = xr.Dataset({"entry": (("chain", "draw", "which"), ratio(draws - mean, sd))})
    with np.errstate(invalid="ignore", divide="ignore"):
        table = compat.summary(standard, prob).reset_index(drop=True)
    scaled, shifted = ["mean", "sd", "lower", "upper", "mcse_mean"], ["mean", "lower", "upper"]
    table[scaled] = table[scaled].mul(sd, axis=0)
    table[shifted] = table[shifted].add(mean, axis=0)
    return table


def summarise(
    groups: Mapping[str, "xr.Dataset"],
    constant: Collection[str],
    prob: float,
    most: int | None = None,
) -> pd.DataFrame:
    """The table of all the free entries, or of the first `most`."""
    check_share("prob", prob)
    names, draws = free_entries(groups["posterior"], constant)
    table = summarise_draws(draws[..., :most], prob).set_axis(names[:most])
    if "proposal" in groups.get("sample_stats", ()):
        # Resampled draws have no chains to compare, and are worth no more than their repeats allow.
        sizes = ["ess_bulk", "ess_tail"]
        table[sizes] = table[sizes].clip(upper=float(groups["sample_stats"]["ess"].min()))
        table["mcse_mean"] = np.fmax(table["mcse_mean"], table["sd"] / table["ess_bulk"] ** 0.5)
        table["r_hat"] = np.nan
    return table


def diagnose(fit: AnyFit) -> Diagnosis:
    if fit.posterior.method == "point":
        return Diagnosis()
    if fit.posterior.method == "exact":
        return _diagnose_exact(fit.posterior.size)
    return diagnose_draws(fit.groups(), fit.design.constant_features)


def warn_of_bad_draws(estimator: str, verdict: Diagnosis) -> None:
    if not verdict.ok:
        warn(f"The draws of {estimator} may mislead. {' '.join(verdict.reasons)}")


def diagnose_draws(groups: Mapping[str, "xr.Dataset"], constant: Collection[str]) -> Diagnosis:
    posterior, statistics = groups["posterior"], groups["sample_stats"]
    if "proposal" in statistics:
        return diagnose_resampling(statistics)
    table, draws = summarise(groups, constant, 0.9), free_entries(posterior, constant)[1]
    by_nuts = "energy" in statistics and "diverging" in statistics
    # ArviZ gives a frozen chain an R-hat of NaN and a full effective sample size.
    stuck = (np.ptp(draws, axis=1) == 0).any(axis=0)
    if "imported" in statistics:
        # What has one value in every chain was fixed by the user, unless nothing moves at all.
        fixed = np.ptp(draws, axis=(0, 1)) == 0
        if not fixed.all():
            table, stuck = table[~fixed], stuck[~fixed]
    elif "term" in posterior.dims:
        # A member of one-vs-rest may lack a pair that another has.
        present = draws.any(axis=(0, 1))
        table, stuck = table[present], stuck[present]
    reasons = []
    # An approximation gives independent draws, as one chain.
    if posterior.sizes["draw"] < _LEAST_DRAWS or (by_nuts and posterior.sizes["chain"] < 2):
        reasons.append("There are too few chains or draws for R-hat; use the defaults, 4 and 1000.")
    elif stuck.any():
        reasons.append(f"A chain is stuck in {listing(table.index[stuck])}; use a stronger prior.")
    r_hat, bulk, tail = table["r_hat"].max(), table["ess_bulk"].min(), table["ess_tail"].min()
    if r_hat > MOST_R_HAT:
        reasons.append(
            f"R-hat is {r_hat:.3f} for {table['r_hat'].idxmax()}, above {MOST_R_HAT}; "
            "ask for more draws."
        )
    if min(bulk, tail) < LEAST_ESS:
        reasons.append(
            f"The effective sample size is {min(bulk, tail):.0f}, below {LEAST_ESS}; "
            "ask for more draws."
        )
    verdict = Diagnosis(tuple(reasons), float(r_hat), float(bulk), float(tail))
    if by_nuts:
        return _with_checks_of_nuts(verdict, statistics)
    note = "Draws alone cannot show how near an approximation, such as ADVI, is to the posterior."
    return replace(verdict, r_hat=None if np.isnan(r_hat) else float(r_hat), note=note)


def _with_checks_of_nuts(verdict: Diagnosis, statistics: "xr.Dataset") -> Diagnosis:
    divergences, reasons = int(statistics["diverging"].sum()), [*verdict.reasons]
    energy = statistics["energy"].transpose(..., "draw").to_numpy()
    with np.errstate(invalid="ignore", divide="ignore"):
        enough = energy.shape[-1] >= _LEAST_DRAWS
        bfmi = compat.bfmi(energy.reshape(-1, energy.shape[-1])).min() if enough else np.nan
    if divergences:
        reasons.append(
            f"{divergences} transitions diverged; use a stronger prior, or a higher target_accept "
            "in sample_kwargs."
        )
    if bfmi < LEAST_BFMI:
        reasons.append(
            f"The chains explore the energy slowly (BFMI {bfmi:.2f}, below {LEAST_BFMI}), so may "
            "miss the tails; use a stronger prior."
        )
    return replace(verdict, reasons=tuple(reasons), divergences=divergences, bfmi=float(bfmi))


def diagnose_resampling(statistics: Mapping[Any, Any]) -> Diagnosis:
    k, size = float(statistics["pareto_k"].max()), float(statistics["ess"].min())
    reasons = []
    if k > MOST_PARETO_K:
        reasons.append(
            f"Pareto k is {k:.2f}, above {MOST_PARETO_K}: the posterior is too far from normal for "
            'the Laplace approximation; use method="mcmc".'
        )
    elif size < LEAST_ESS:
        reasons.append(
            f"The effective sample size is {size:.0f}, below {LEAST_ESS}; ask for more draws, or "
            'use method="mcmc".'
        )
    return Diagnosis(tuple(reasons), ess_bulk=size, ess_tail=size, pareto_k=k)


def _diagnose_exact(size: int) -> Diagnosis:
    reason = (
        f"Predictions are exact, but intervals and summaries rest on only {size} draws, below "
        f"{LEAST_ESS}; ask for more draws."
    )
    reasons = (reason,) if size < LEAST_ESS else ()
    return Diagnosis(reasons, ess_bulk=float(size), ess_tail=float(size))
