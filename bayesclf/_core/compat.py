"""Every difference between the stack of PyMC 5 and ArviZ 0 and that of PyMC 6 and ArviZ 1."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesclf._core.numerics import Array, log_normalise, ratio

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

SUMMARY_COLUMNS = ["mean", "sd", "lower", "upper", "mcse_mean", "ess_bulk", "ess_tail", "r_hat"]
_EVEN = 1.5  # the largest weight over the mean
_LEAST_TO_SMOOTH = 25
_WIDTH = 5.2  # of a figure, in inches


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
    table = _arviz().summary(inference_data({"posterior": posterior}), round_to="none", **interval)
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


def bulk_ess(draws: Array) -> Array:
    """The effective sample size of each entry of draws (chain, draw, entry)."""
    import xarray as xr

    standard = ratio(draws - draws.mean(axis=(0, 1)), draws.std(axis=(0, 1)))
    data = xr.Dataset({"entry": (("chain", "draw", "which"), standard)})
    return _arviz().ess(data, method="bulk")["entry"].to_numpy()


def trace_figure(data: Any, colours: Sequence[str]) -> "Figure":
    """ArviZ's trace plot of scalar variables, one above another."""
    line = {"linewidth": 0.4, "alpha": 0.7}
    old = {"compact": False, "chain_prop": {"color": list(colours)}, "trace_kwargs": line}
    new = {"col_wrap": 1, "visuals": {"trace": line}, "color": colours}
    height = 0.4 + 1.15 * len(data["posterior"].data_vars)
    return _figure("plot_trace", data, height, old if _legacy() else new)


def rank_figure(data: Any, colours: Sequence[str]) -> "Figure":
    count = len(data["posterior"].data_vars)
    old, new = {"grid": (count, 1), "colors": colours}, {"col_wrap": 1, "color": colours}
    return _figure("plot_rank", data, 0.4 + 1.15 * count, old if _legacy() else new)


def energy_figure(data: Any, colours: Sequence[str]) -> "Figure":
    old = {"fill_color": colours, "fill_alpha": (0.6, 0.6)}
    return _figure("plot_energy", data, 3.2, old if _legacy() else {"color": colours})


def pair_figure(data: Any, colour: str) -> "Figure":
    dots, diverging = {"color": colour, "alpha": 0.2, "rasterized": True}, "sample_stats" in data
    old = {"scatter_kwargs": dots | {"s": 6}, "divergences": diverging}
    new = {"visuals": {"scatter": dots | {"size": 6}, "divergence": diverging}, "marginal": False}
    side = max(_WIDTH, 1.3 * len(data["posterior"].data_vars))
    return _figure("plot_pair", data, side, old if _legacy() else new, side)


def predictive_figure(data: Any, colour: str, cumulative: bool) -> "Figure":
    """ArviZ's posterior predictive check of each variable's distribution, one above another."""
    predictive = data["posterior_predictive"]
    count, draws = len(predictive.data_vars), predictive.sizes["draw"]
    height = max(3.2, 0.6 + 1.15 * count)
    if _legacy():
        old = {"kind": "cumulative" if cumulative else "kde", "colors": [colour, "black", colour]}
        shown = {"mean": False, "legend": False, "grid": (count, 1)}
        # ArviZ 0 orders the curves by NumPy's global generator, whose state is the user's.
        state = np.random.get_state()  # noqa: NPY002
        try:
            return _figure("plot_ppc", data, height, {**old, **shown, "random_seed": 0})
        finally:
            np.random.set_state(state)  # noqa: NPY002
    visuals = {"predictive_dist": {"color": colour}, "observed_dist": {"color": "black"}}
    new = {"kind": "ecdf" if cumulative else "kde", "num_samples": draws, "visuals": visuals}
    return _figure("plot_ppc_dist", data, height, new | {"col_wrap": 1})


def _figure(plot: str, data: Any, height: float, options: Any, width: float = _WIDTH) -> "Figure":
    size, layout = {"figsize": (width, height)}, {"layout": "constrained"}
    old = {"backend_kwargs": layout, "show": False, **size}
    frame = old if _legacy() else {"figure_kwargs": size | layout}
    with warnings.catch_warnings():
        # Its advice on its own arguments and dependencies is nothing that our users can act on.
        warnings.filterwarnings("ignore", module="arviz")
        drawn = getattr(_arviz(), plot)(data, backend="matplotlib", **frame, **options)
    if not _legacy():
        return drawn.viz["figure"].item()
    return next(ax for ax in np.ravel(drawn) if ax is not None and ax.figure).figure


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
