"""The section on what the models learnt."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesclf import plots
from bayesclf._app.pages.blocks import Group, Text, picture, table
from bayesclf._app.pages.formatting import count, number, quoted, series
from bayesclf._app.report import effects
from bayesclf._app.report.findings import PROB, Entry, Findings
from bayesclf._core.errors import FAILURES, cause
from bayesclf._core.numerics import ratio
from bayesclf._estimators.access import fit_of, methods_of, unwrapped
from bayesclf._estimators.custom import CustomClassifier
from bayesclf._evaluation import zoo
from bayesclf._inference.diagnostics import free_entries, summarise
from bayesclf._inference.fit import summary_groups, thinned
from bayesclf.plots._section import continuous, most_telling, with_levels
from bayesclf.plots._terms import order_of

_MOST_ROWS, _OPEN_ROWS, _MOST_NAMED, _MOST_CURVES = 200, 40, 3, 8
_TELLING = 0.25  # of the influence of the strongest feature


def plotted_features(findings: Findings) -> tuple[str | None, list[str]]:
    """The strongest feature if it is text, and up to two numbers that tell the classes apart."""
    X, classifier = findings.inputs.train.X, findings.best.classifier
    numeric, text = continuous(classifier, X), None
    drivers = [driver for driver in findings.drivers.ranked if driver.column is not None]
    if drivers and drivers[0].column not in numeric:
        if drivers[0].column in with_levels(classifier, X):
            text = drivers[0].column
        # Beside that feature, the best of the numbers may still say nothing.
        telling = {own.column for own in drivers if own.share >= _TELLING * drivers[0].share}
        numeric = [name for name in numeric if name in telling]
    return text, most_telling(X[numeric], findings.inputs.training.rows.y, min(2, len(numeric)))


def parameters(findings: Findings) -> Iterator[Any]:
    inputs, best, linear = findings.inputs, findings.best, findings.linear
    X, y, *_ = inputs.train
    gallery = []
    if findings.drivers.ranked:
        yield Text(
            f"On the first page, a column's influence is how far it moves the log-odds of "
            f"{best.noun} on average, as a share of that of all. {findings.drivers.how}"
        )
    if findings.with_effects:
        yield from effects.describe(findings, findings.with_effects)
    if linear:
        yield Text(_coefficients(findings, linear))
        caption = (
            f"{linear.title}: the effect of one standard deviation (SD) of a number, or of a level "
            "against its column's first, with the other features held fixed."
        )
        gallery.append(picture(lambda: plots.forest(linear.classifier, scale_by=X), caption))
    elif not best.shows_effects:
        gallery.append(picture(lambda: plots.forest(best.classifier), f"{best.title}: estimates."))
    (text, features), loss = plotted_features(findings), findings.plotted_loss
    chooses = "the most probable class" if loss is None else "its action"
    if text is not None and len(inputs.classes) <= _MOST_CURVES:
        caption = f"{best.title}: each class's probability at each level of {quoted(text)}."
        gallery.append(
            picture(partial(plots.posteriors, best.classifier, X, y, text, loss=loss), caption)
        )
    if len(features) == 2:
        caption = (
            f"{best.title}: {chooses} across {series(map(quoted, features))}, with the training "
            "rows."
        )
        if X.shape[1] > 2:
            caption += " The other features may decide a row otherwise."
        regions = partial(plots.regions, best.classifier, X, y, features, loss=loss)
        gallery.append(picture(regions, caption))
    if features and len(inputs.classes) <= _MOST_CURVES:
        along, model = quoted(features[0]), findings.generative
        if model and features[0] in continuous(model.classifier, X):
            caption = f"{model.title}: how {along} is spread in each class."
            densities = partial(plots.densities, model.classifier, X, y, features[0])
            gallery.append(picture(densities, caption))
        caption = (
            f"{best.title}: each class's probability along {along}, and where {chooses} changes."
        )
        posteriors = partial(plots.posteriors, best.classifier, X, y, features[0], loss=loss)
        gallery.append(picture(posteriors, caption))
    yield Group(gallery)
    yield from (_estimates(findings, entry) for entry in findings.ranked)


def _coefficients(findings: Findings, entry: Entry) -> str:
    fit, classes = thinned(entry.fit), findings.inputs.classes
    if not entry.has_posterior:
        return f"{entry.title} is a point estimate, so its coefficients have no intervals."
    groups, constant = fit.groups(), fit.design.constant_features
    if not fit.design.width:
        return "No feature varies, so there are no coefficients."
    coef = groups["posterior"]["coef"]
    coef = coef.drop_sel(feature=constant) if constant else coef
    ends = summarise(groups | {"posterior": coef.to_dataset()}, (), PROB)
    clear = (ends["lower"] > 0) | (ends["upper"] < 0)
    words = (
        f"In {entry.noun}, the {PROB:.0%} interval excludes zero for {clear.sum():,} of "
        f"{count(len(ends), 'coefficient')}."
    )
    raising = 1  # the sign of a coefficient that makes the event likelier
    if order := order_of(fit):
        event = f"the higher classes, up to {quoted(classes[order.ranks.argmax()])},"
    elif len(classes) == 2:
        raising = 1 if findings.inputs.positive else -1
        event = quoted(classes[findings.inputs.positive])
    else:
        return words
    ends = ends.assign(feature=coef["feature"].values, z=ratio(ends["mean"].abs(), ends["sd"]))
    clearest = ends[clear].sort_values("z", ascending=False)
    for verb, sign in (("rises", raising), ("falls", -raising)):
        if len(names := clearest["feature"][np.sign(clearest["mean"]) == sign]):
            features = series(map(quoted, map(findings.readable, names)), _MOST_NAMED)
            words += f" The chance of {event} {verb} with {features}."
    return f"{words} These are associations, not causes." if clear.any() else words


def _estimates(findings: Findings, entry: Entry) -> Group:
    """The two point estimates and any posterior summary, in the user's units."""
    own, constant = entry.classifier, entry.fit.design.constant_features
    points, notes = {}, []
    for method in ("mle", "map") if zoo.method_of(own) != "mle" else ("mle",):
        if method not in methods_of(own):
            continue
        try:
            point = own if zoo.method_of(own) == method else entry.refitted(method, findings.inputs)
        except FAILURES as error:
            why = cause(error).partition(" Use a prior")[0]
            notes.append(f"The {method.upper()} column is left out. {findings.readable(why)}")
        else:
            point_groups = _reordered(summary_groups(fit_of(point)))
            own_names, values = free_entries(point_groups["posterior"], constant)
            points[method.upper()] = pd.Series(values[0, 0], own_names)
    fit = thinned(entry.fit)
    groups = _reordered(summary_groups(fit))
    names = free_entries(groups["posterior"].isel(chain=[0], draw=[0]), constant)[0]
    columns = [_aligned(values, names).rename(method) for method, values in points.items()]
    if entry.has_posterior:
        chains = ["ess_bulk", "ess_tail", "r_hat"] if fit.posterior.method == "mcmc" else []
        summary = summarise(groups, constant, PROB, _MOST_ROWS).reset_index(drop=True)
        columns = [summary[["mean", "lower", "upper", "sd"]], *columns, summary[chains]]
        draws = count(fit.posterior.size, "draw")
        notes.append(f"Lower and upper bound the {PROB:.0%} highest-density interval of {draws}.")
    if "term_sd" in groups["posterior"] and entry.shows_effects:
        notes.append("term_sd is the standard deviation of a term's part of the log-odds.")
    shown = pd.concat(columns, axis=1).set_axis([*map(findings.readable, names[:_MOST_ROWS])])
    which = count(len(names), "parameter")
    if len(shown) < len(names):
        which = f"{len(shown)} of {which}"
    blocks = [table(shown, "parameter", _styles(shown)), *(Text(note, "small") for note in notes)]
    units = "" if isinstance(unwrapped(own), CustomClassifier) else ", in the units of the data"
    title = f"{entry.title}: {which}{units}"
    return Group(
        blocks, title, "details", opened=entry is findings.best and len(names) <= _OPEN_ROWS
    )


def _aligned(values: pd.Series, names: list[str]) -> pd.Series:
    """By name, since another method may learn other terms, or fix a scale that this one infers."""
    if [*values.index] != names:
        values = values[~values.index.duplicated(keep=False)].reindex(names)
    return values.iloc[:_MOST_ROWS].reset_index(drop=True)


def _styles(estimates: pd.DataFrame) -> dict[str, Any]:
    """Four digits, or more where a year or the like would hide its interval in them."""
    known = estimates.reindex(columns=["mean", "sd"]).query("sd > 0")
    sharpest = np.max(known["mean"].abs().to_numpy() / known["sd"].to_numpy(), initial=1.0)
    digits = int(np.clip(np.log10(sharpest) + 2, 4, 12))
    return {
        "": partial(number, digits=digits),
        "ess_bulk": ",.0f",
        "ess_tail": ",.0f",
        "r_hat": ".3f",
    }


def _reordered(groups: dict[str, Any]) -> dict[str, Any]:
    """Put covariances last, since they are the many that may be cut off."""
    posterior = groups["posterior"]
    order = sorted(posterior.data_vars, key=lambda name: name == "covariance")
    return groups | {"posterior": posterior[order]}
