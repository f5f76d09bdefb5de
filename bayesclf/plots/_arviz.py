"""ArviZ's own plots, on a readable choice of variables."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator

from bayesclf._core import compat
from bayesclf._core.errors import (
    InputError,
    check_count,
    check_option,
    did_you_mean,
    listing,
    quietly,
    quote,
)
from bayesclf._core.numerics import Array, draw_category, ratio
from bayesclf._data.level_labels import readable_levels
from bayesclf._data.source import as_source
from bayesclf._data.training import Observed
from bayesclf._estimators.access import fit_of, with_fewer_draws
from bayesclf._estimators.classifier import Classifier
from bayesclf._estimators.generative import GenerativeMixin
from bayesclf._inference.diagnostics import free_entries
from bayesclf._inference.fit import thinned
from bayesclf._inference.posterior import SAMPLE_DIMS, sample_coords
from bayesclf.plots._canvas import BLUE, RED, colour, literal, short
from bayesclf.plots._inputs import own_classifier
from bayesclf.plots._section import last_step

KINDS = ("trace", "rank", "energy", "pair", "ppc")
_SHARES = ("class_prior", "level_probability")
_MOST_CANDIDATES, _REPLICATES = 300, 40


def diagnostics(
    classifier: Any,
    kind: str = "trace",
    X: Any = None,
    y: Any = None,
    *,
    variables: Any = None,
    most: int = 4,
) -> Figure:
    """Draw one of ArviZ's diagnostic plots of a fit, under either version of ArviZ.

    Parameters
    ----------
    classifier : fitted classifier
        One of bayesclf's, or a pipeline that ends in one.
    kind : {"trace", "rank", "energy", "pair", "ppc"}, default="trace"
        Which plot:

        - "trace", "rank": check the chains of `method="mcmc"` or of `with_posterior`, for the
          parameters of least effective sample size.
        - "energy": checks the energy of the chains of `method="mcmc"`.
        - "pair": shows the most correlated parameters of any posterior.
        - "ppc": a posterior predictive check, which sets simulated data beside the real. It shows
          the features that a generative model fits worst, or for other models the probability that
          each row's class was given.
    X : table of shape (n_rows, n_columns), optional
        For "ppc", the rows to check.
    y : sequence of shape (n_rows,), optional
        For "ppc", their classes.
    variables : str or list of str, optional
        What to show: names in `params_`, or single entries as `summary` names them. For "ppc", they
        are columns of `X`.
    most : int, default=4
        The most variables to show.

    Returns
    -------
    Figure
        The matplotlib figure that holds the panels.

    Examples
    --------
    This draws a panel for each of the two features that LDA fits worst:

    >>> from sklearn.datasets import load_iris
    >>> import bayesclf as bc
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> figure = bc.plots.diagnostics(bc.LDA().fit(X, y), "ppc", X, y, most=2)
    >>> len(figure.axes)
    2
    """
    check_option("kind", kind, KINDS)
    check_count("most", most, least=2 if kind == "pair" else 1)
    fitted = own_classifier(classifier, "diagnostics")
    wanted = None if variables is None else [variables] if np.isscalar(variables) else [*variables]
    if kind == "ppc":
        if X is None or y is None:
            raise InputError('kind="ppc" compares simulated rows with real ones. Give X and y.')
        return _tidy(_predictive(fitted, last_step(classifier, X)[1], y, wanted, most))
    fit = fit_of(fitted)
    has_chains = {"diverging", "energy"} <= fit.posterior.statistics.keys()
    if fit.posterior.method == "imported" and kind != "energy":
        has_chains = True
    if not has_chains and (kind != "pair" or fit.posterior.method == "point"):
        needed = '"mcmc", "laplace" or "exact"' if kind == "pair" else '"mcmc", which runs chains'
        raise InputError(f"This fit has no {kind} plot. Fit with method={needed}.")
    if kind == "rank" and fit.posterior.shape[0] < 2:
        raise InputError("A rank plot compares chains, but there is one. Fit with chains=4.")
    groups = (thinned(fit) if kind == "pair" else fit).groups()
    if kind == "energy":
        return _tidy(_energy(groups["sample_stats"]))
    names, draws = free_entries(groups["posterior"], fit.design.constant_features)
    pool = _matching(wanted, names)
    if kind == "pair":
        # Probabilities sum to 1, so their correlation is no news.
        news = [at for at in pool if wanted or not names[at].startswith(_SHARES)]
        chosen = _most_correlated(draws, news if len(news) > 1 else pool, most)
    else:
        chosen = [pool[at] for at in np.argsort(compat.bulk_ess(draws[..., pool]))[:most]]
    width = 20 if kind == "pair" else 60
    readable = readable_levels(fit.design.schema)
    labels = _labels([readable(names[at]) for at in chosen], width)
    entries = {
        label: (SAMPLE_DIMS, draws[..., at]) for label, at in zip(labels, chosen, strict=True)
    }
    shown = {"posterior": xr.Dataset(entries, sample_coords(draws.shape))}
    if "diverging" in fit.posterior.statistics:
        diverging = groups["sample_stats"]["diverging"]
        diverging = diverging.any("class") if "class" in diverging.dims else diverging
        shown["sample_stats"] = diverging.to_dataset()
    data, chains = compat.inference_data(shown), [*map(colour, range(len(draws)))]
    if kind == "pair":
        return _tidy(compat.pair_figure(data, BLUE))
    return _tidy((compat.trace_figure if kind == "trace" else compat.rank_figure)(data, chains))


def _matching(wanted: list[Any] | None, names: list[str]) -> list[int]:
    if wanted is None:
        return list(range(len(names)))
    stems = [name.partition("[")[0] for name in names]
    for name in wanted or [""]:
        if name not in names and name not in stems:
            raise InputError(
                f"There is no variable {quote(name)}. Give some of "
                f"{listing(dict.fromkeys(stems))}, or entries such as {quote(names[-1])}."
                + did_you_mean(name, names + stems)
            )
    return [at for at in range(len(names)) if names[at] in wanted or stems[at] in wanted]


def _most_correlated(draws: Array, pool: list[int], most: int) -> list[int]:
    if len(pool) < 2:
        raise InputError("A pair plot needs two entries or more. Name more variables.")
    pool = pool[:_MOST_CANDIDATES]
    flat = draws[..., pool].reshape(-1, len(pool))
    standard = ratio(flat - flat.mean(axis=0), flat.std(axis=0))
    strength = np.abs(standard.T @ standard) - np.diag(np.full(len(pool), np.inf))
    chosen = [int(strength.max(axis=1).argmax())]
    while len(chosen) < min(most, len(pool)):
        closeness = strength[chosen].max(axis=0)
        closeness[chosen] = -np.inf
        chosen.append(int(closeness.argmax()))
    return [pool[at] for at in sorted(chosen)]


def _labels(names: list[str], width: int) -> list[str]:
    """Names that survive xarray, which takes a slash for a path, and stay distinct."""
    labels = [_wrapped(name, width).replace("/", "\u2215") for name in names]
    # Trailing spaces also keep a column from clashing with a dim such as "draw".
    return [
        literal(label) + " " * (1 + labels[:at].count(label)) for at, label in enumerate(labels)
    ]


def _wrapped(name: str, width: int) -> str:
    """A long name gives a line to its stem and to each label."""
    stem, bracket, rest = name.partition("[")
    lines = [name] if len(name) <= width else [stem, *(bracket + rest).split(", ", 2)]
    return "\n".join(short(line, width) for line in lines if line)


def _energy(statistics: xr.Dataset) -> Figure:
    energy = statistics["energy"]
    if "class" in energy.dims:  # one-vs-rest: the classifier whose chains do worst
        energy = min(energy.transpose("class", ...), key=lambda own: compat.bfmi(own.values).min())
    data = compat.inference_data({"sample_stats": energy.reset_coords(drop=True).to_dataset()})
    figure = compat.energy_figure(data, [BLUE, RED])
    figure.axes[0].margins(x=0.12)  # ArviZ 1 cuts off the dot of the best chain
    return figure


def _predictive(fitted: Classifier, X: Any, y: Any, wanted: list[Any] | None, most: int) -> Figure:
    fitted = with_fewer_draws(fitted, _REPLICATES)
    pairs = _features(fitted, X, y, wanted) if isinstance(fitted, GenerativeMixin) else {}
    if cumulative := not pairs:
        if wanted is not None:
            raise InputError("This model simulates only the classes. Leave out variables.")
        pairs = {"probability given to each row's class": _own_class(fitted, X, y)}
    observed, replicated = {}, {}
    for at, label in enumerate(_labels([*pairs], 60)[:most]):
        real, simulated = [*pairs.values()][at]
        observed[label] = (f"row{at}",), real
        replicated[label] = (*SAMPLE_DIMS, f"row{at}"), simulated[None, :_REPLICATES]
    groups = {
        "observed_data": xr.Dataset(observed),
        "posterior_predictive": xr.Dataset(replicated, sample_coords(replicated[label][1].shape)),
    }
    figure = compat.predictive_figure(compat.inference_data(groups), BLUE, cumulative)
    figure.suptitle("black: the data; blue: simulated from the fit", fontsize=9, color="0.3")
    return figure


def _own_class(fitted: Classifier, X: Any, y: Any) -> tuple[Array, Array]:
    """The probability of each row's real class (row,), and of simulated ones (draw, row).

    The classes' mere shares would be no check, since any fitted intercept reproduces them.
    """
    truth, p = Observed.read(X, y, None, fitted.classes_).y, fitted.predict_proba(X)
    with quietly():
        draws = fitted.predict_draws(X).to_numpy().reshape(-1, *p.shape)
    simulated = draw_category(np.resize(draws, (_REPLICATES, *p.shape)), np.random.default_rng(0))
    rows = np.arange(len(p))
    return p[rows, truth], p[rows, simulated]


def _features(fitted: Any, X: Any, y: Any, wanted: Any) -> dict[str, tuple[Array, Array]]:
    """The real (row,) and simulated (draw, row) cells of numeric columns, the worst fit first."""
    groups = fitted.to_arviz(X, y, "posterior_predictive", random_state=0)
    real, simulated = (groups[name]["x"] for name in ("observed_data", "posterior_predictive"))
    design, found = fit_of(fitted).design, {}
    names = (design.schema.names is None and as_source(X).names) or real["column"].values
    for column in np.intersect1d(design.modelled, design.schema.numeric):
        own = real.values[:, column]
        draws = simulated.values[..., column].reshape(-1, len(own))[:, ~np.isnan(own)]
        if pd.Series(own).nunique() > 1:
            found[str(names[column])] = own[~np.isnan(own)], draws
    for name in wanted or ():
        if name not in found:
            raise InputError(f"{quote(name)} is none of the numeric columns, {listing(found)}.")

    def misfit(name: str) -> float:
        """The largest gap between the two distribution functions."""
        own, draws = found[name]
        below = np.searchsorted(np.sort(draws, axis=None), np.sort(own)) / draws.size
        return np.abs(below - (np.arange(len(own)) + 0.5) / len(own)).max()

    return {name: found[name] for name in wanted or sorted(found, key=misfit, reverse=True)}


def _tidy(figure: Figure) -> Figure:
    """ArviZ sizes its text for larger figures than these."""
    for ax in figure.axes:
        ax.tick_params(labelsize=8)
        for text in (ax.title, *ax.texts):
            text.set_fontsize(9)
        if ax.get_position().width < 0.5 and type(ax.xaxis.get_major_locator()) is AutoLocator:
            ax.locator_params(axis="x", nbins=3)
        for axis in (ax.xaxis, ax.yaxis):
            axis.label.set_fontsize(9)
            axis.get_offset_text().set_fontsize(8)
    for legend in [*figure.legends, *filter(None, (ax.get_legend() for ax in figure.axes))]:
        for text in (*legend.get_texts(), legend.get_title()):
            text.set_fontsize(8)
    return figure
