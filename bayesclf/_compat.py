"""Every difference between the stack of PyMC 5 and ArviZ 0 and that of PyMC 6 and ArviZ 1."""

import warnings
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesclf._numerics import Array, log_normalise

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

SUMMARY_COLUMNS = ["mean", "sd", "lower", "upper", "mcse_mean", "ess_bulk", "ess_tail", "r_hat"]
_EVEN = 1.5  # the largest weight over the mean
_LEAST_TO_SMOOTH = 25


@cache
def _arviz() -> Any:
    with warnings.catch_warnings():
        # ArviZ 0.23 announces its successor on import, which our users cannot act on.
        warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
        import arviz

    return arviz


@cache
def _legacy() -> bool:
    return version("arviz").startswith("0.")


def before_importing_pymc() -> None:
    """Import ArviZ quietly, before PyMC 5 imports it aloud."""
    if _legacy():
        _arviz()


def inference_data(groups: Mapping[str, "xr.Dataset"]) -> Any:
    """The installed ArviZ's own container."""
    import xarray as xr

    return _arviz().InferenceData(**groups) if _legacy() else xr.DataTree.from_dict(dict(groups))


def summary(posterior: "xr.Dataset", prob: float) -> "pd.DataFrame":
    """ArviZ's unrounded table, with highest-density intervals and the same columns everywhere."""
    interval = {"hdi_prob": prob} if _legacy() else {"ci_prob": prob, "ci_kind": "hdi"}
    table = _arviz().summary(
        inference_data({"posterior": posterior}),
        round_to="none",
        **interval,
    )
    bounds = [column for column in table.columns if column.startswith("hdi")]
    table = table.rename(columns=dict(zip(bounds, ["lower", "upper"], strict=True)))
    return table[SUMMARY_COLUMNS].astype(float)


def pareto_smooth(log_ratios: Array) -> tuple[Array, Array]:
    """Normalised log weights from log importance ratios (row, draw), and their Pareto k (row,).

    Ratios that hardly vary get k = 0: k is blind to scale, and would condemn a harmless tail.
    Otherwise k is infinite if the tail cannot be fitted, as when one draw has all the weight.
    """
    weights = log_normalise(log_ratios)
    uneven = weights.max(axis=1) + np.log(weights.shape[1]) > np.log(_EVEN)
    k = np.where(uneven, np.inf, 0.0)
    if uneven.any() and weights.shape[1] >= _LEAST_TO_SMOOTH:
        smoothed, shapes = _psis(weights[uneven])
        good = np.isfinite(shapes) & ~np.isnan(smoothed).any(axis=1)
        rows = np.flatnonzero(uneven)[good]
        weights[rows], k[rows] = smoothed[good], shapes[good]
    return weights, k


def _psis(log_ratios: Array) -> tuple[Array, Array]:
    import xarray as xr

    arviz = _arviz()
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if _legacy():
                return arviz.psislw(log_ratios)
            # ArviZ 1 expects log-likelihoods, which are minus the ratios of leave-one-out.
            smoothed, k = xr.DataArray(-log_ratios, dims=("row", "draw")).azstats.psislw(dim="draw")
            return smoothed.to_numpy(), k.to_numpy()
    except (ValueError, IndexError):  # some row's tail is all one value
        if len(log_ratios) == 1:
            return log_ratios, np.array([np.inf])
        halves = [_psis(half) for half in np.array_split(log_ratios, 2)]
        return np.vstack([half[0] for half in halves]), np.hstack([half[1] for half in halves])


def bfmi(energy: Array) -> Array:
    """The energy fraction of missing information of each chain, from energy (chain, draw)."""
    return np.asarray(_arviz().bfmi(energy))


def trace_figure(posterior: "xr.Dataset") -> "Figure":
    """ArviZ's trace plot of scalar variables."""
    data = inference_data({"posterior": posterior})
    if _legacy():
        axes = _arviz().plot_trace(
            data,
            compact=False,
            figsize=(10, 1.4 * len(posterior)),
            backend_kwargs={"layout": "constrained"},
        )
        return axes.flat[0].figure
    size = (10, 1.9 * ((len(posterior) + 1) // 2))
    collection = _arviz().plot_trace(
        data,
        backend="matplotlib",
        col_wrap=2,
        visuals={"trace": {"linewidth": 0.4, "alpha": 0.7}},
        figure_kwargs={"figsize": size, "layout": "constrained"},
    )
    return collection.viz["figure"].item()


def low_rank_adaptation() -> dict[str, Any]:
    """nutpie's option for a mass matrix that learns correlations between parameters."""
    import inspect

    import nutpie

    if "adaptation" in inspect.signature(nutpie.sample).parameters:
        return {"adaptation": "low_rank"}
    return {"low_rank_modified_mass_matrix": True}


def inner_graph(op: Any) -> tuple[list[Any], list[Any]]:
    """The inputs and outputs inside a composite operation, which PyTensor 3 keeps frozen."""
    graph = op.fgraph.unfreeze() if hasattr(op.fgraph, "unfreeze") else op.fgraph
    return graph.inputs, graph.outputs


def split_axis(op: Any, arguments: tuple[Any, ...]) -> int:
    """The axis of a Split, which is an argument in PyTensor 2 and an attribute in PyTensor 3."""
    return op.axis if hasattr(op, "axis") else int(arguments[0])
