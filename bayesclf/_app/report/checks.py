"""The sections on whether the fits can be trusted and repeated."""

import platform
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from typing import Any

import pandas as pd

from bayesclf import plots
from bayesclf._app.pages.blocks import Group, Text, picture, table
from bayesclf._app.pages.formatting import count, number, series, some_or_none
from bayesclf._app.report.findings import Entry, Findings, titles
from bayesclf._core.resampling import MOST_PARETO_K
from bayesclf._evaluation import zoo
from bayesclf._inference.diagnostics import LEAST_BFMI, LEAST_ESS, MOST_R_HAT

_PACKAGES = ("bayesclf", "pymc", "arviz", "nutpie", "numpy", "scipy", "pandas", "scikit-learn")
_FIGURES = {
    "r_hat": ("R-hat", ".3f"),
    "ess_bulk": ("bulk ESS", ",.0f"),
    "ess_tail": ("tail ESS", ",.0f"),
    "divergences": ("divergences", ",.0f"),
    "bfmi": ("BFMI", ".2f"),
    "pareto_k": ("Pareto k", ".2f"),
}
_CAPTIONS = {
    "trace": "the chains of the parameters that mix worst. They should overlap, with no trend.",
    "rank": "the ranks of those parameters, which should be spread evenly in every chain.",
    "energy": "the sampler's energy. The two curves should be alike.",
    "pair": "the parameters that the posterior ties most closely together.",
    "ppc": "data simulated from the fit, among which the real data should not stand out.",
}
_MOST_CHECKED_ROWS = 2_000


def diagnostics(findings: Findings) -> Iterator[Any]:
    ranked = findings.ranked
    verdicts = {entry.title: entry.classifier.diagnose() for entry in ranked}
    drawn = [entry for entry in ranked if entry.has_posterior]
    if failed := [entry for entry in ranked if not verdicts[entry.title].ok]:
        yield Text(f"{titles(failed)} did not pass the sampler diagnostics.")
    elif drawn:
        yield Text(f"{titles(drawn)} passed every check of the computation.")
    else:
        yield Text("These are point estimates, with no chains to check.")
    for entry in ranked:
        reasons = verdicts[entry.title].reasons
        notes = [note for note in entry.notes if not (reasons and reasons[0] in note)]
        for words in (*reasons, *notes):
            yield Text(f"{entry.title}: {findings.readable(words)}", "caution")
    if drawn:
        figures = pd.DataFrame([vars(verdicts[e.title]) for e in drawn], [e.title for e in drawn])
        figures = figures[[*_FIGURES]].astype(float).dropna(axis=1, how="all")
        figures = figures.rename(columns=lambda name: _FIGURES[name][0])
        figures.insert(0, "method", [zoo.method_of(entry.classifier) for entry in drawn])
        yield table(figures, "model", dict(_FIGURES.values()))
        yield Text(
            "Each figure is the worst over the parameters. A fit passes with R-hat at most "
            f"{MOST_R_HAT}, an effective sample size (ESS) of {LEAST_ESS} or more, no divergences, "
            f"BFMI of {LEAST_BFMI} or more, and Pareto k at most {MOST_PARETO_K}.",
            "small",
        )
    sampled = [entry for entry in ranked if entry.fit.posterior.method == "mcmc"]
    shown = findings.best if findings.best in sampled else next(iter(sampled), None)
    kinds = ("trace", "rank", "energy")
    chains = [_picture(findings, shown, kind) for kind in kinds if shown]
    pairs = [_picture(findings, findings.best, "pair")] if findings.best.has_posterior else []
    checked = dict.fromkeys(filter(None, (findings.best, findings.generative)))
    yield Group([*chains, *pairs, *(_picture(findings, entry, "ppc") for entry in checked)])
    for entry in sampled:
        if entry is not shown:
            yield Group(
                [_picture(findings, entry, "trace")], f"{entry.title}: its chains", "details"
            )


def _picture(findings: Findings, entry: Entry, kind: str) -> Any:
    X, y, *_ = findings.inputs.train
    if len(X) > _MOST_CHECKED_ROWS:
        rows = pd.RangeIndex(len(X)).to_series().sample(_MOST_CHECKED_ROWS, random_state=0)
        X, y = X.iloc[rows], y.iloc[rows]
    draw = partial(plots.diagnostics, entry.classifier, kind, X, y, most=3)
    return picture(draw, f"{entry.title}: {_CAPTIONS[kind]}")


def priors(findings: Findings) -> Iterator[Any]:
    best, found = findings.best, findings.sensitivity
    if isinstance(found, str):
        yield Text(f"The prior of {best.noun} was not varied. {found}")
    else:
        yield Text(
            f"With a quarter or four times the prior's information, the mode of {best.noun} moves "
            f"a training row's probability by {number(found['mean_change'].max(), 2)} on average "
            f"and {number(found['max_change'].max(), 2)} at most, and changes "
            f"{some_or_none(findings.changed_by_prior or 0)} of the decisions."
        )
    yield Text(best.title, "heading")
    summary = findings.readable(best.classifier.prior_summary())
    if len(summary) > 2_000:
        yield Group([Text(summary, "code")], "Its prior", "details")
    else:
        yield Text(summary, "code")
    for entry in findings.ranked:
        if entry is not best:
            summary = findings.readable(entry.classifier.prior_summary())
            yield Group([Text(summary, "code")], entry.title, "details")


def versions(findings: Findings) -> Iterator[Any]:
    shapes = {entry.fit.posterior.shape for entry in findings.ranked if entry.has_posterior}
    sizes = series(
        f"{count(chains, 'chain')} of {count(draws, 'draw')}" for chains, draws in sorted(shapes)
    )
    yield Text(f"Seed {findings.seed}; {sizes}." if shapes else f"Seed {findings.seed}.")
    installed = [f"{name} {version(name)}" for name in _PACKAGES]
    yield Text(f"Python {platform.python_version()}, {', '.join(installed)}.", "small")
