"""A fit with the draws of another sampler, once they are known to be of its model."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesclf._core.errors import InputError, listing, named, quote
from bayesclf._core.numerics import Array
from bayesclf._core.unicode import escape_surrogates
from bayesclf._data.labels import label_to_str
from bayesclf._data.training import SIDES
from bayesclf._inference import stored_values
from bayesclf._inference.capabilities import HasUserCode
from bayesclf._inference.exchange.outgoing import prefixes
from bayesclf._inference.fit import AnyFit, Fit
from bayesclf._inference.fitting import data_fingerprint
from bayesclf._inference.posterior import Posterior
from bayesclf._inference.trace import REMEDY, Trace, read_parameters

# Each shows a likelihood that differs from one whose other variables have the same shapes.
_TELLTALES = ("covariance", "scale_matrix", "excess_df", "group_effect", "group_sd")
_CHECKED_DRAWS = 20
_TOLERANCE = 1e-3  # which lets a trace in single precision pass


def with_trace(fit: AnyFit, given: Any) -> AnyFit:
    trace = Trace.read(given)
    named_members = zip(fit.members, prefixes(fit), strict=True)
    members = tuple(_member_with_trace(member, prefix, trace) for member, prefix in named_members)
    return members[0] if isinstance(fit, Fit) else replace(fit, members=members)


def _member_with_trace(fit: Fit, prefix: str, trace: Trace) -> Fit:
    parameters = read_parameters(fit.model, trace, prefix)
    if trace.shape == (1, 1):
        posterior, fingerprint = Posterior(parameters), None
    else:
        statistics = trace.statistics | {"imported": np.ones(trace.shape, dtype=bool)}
        posterior, fingerprint = Posterior(parameters, statistics), _fingerprint(fit, trace, prefix)
    # The sums for partial_fit go, since more rows would put the classifier's own posterior back.
    fit = replace(fit.with_posterior(posterior), fingerprint=fingerprint, statistics=None)
    try:
        stored_values.check_draws(fit, prefix)
    except InputError as error:
        raise InputError(f"This trace cannot be used: {error}. {REMEDY}") from error

    first = {name: values[:1, :_CHECKED_DRAWS] for name, values in parameters.items()}
    estimates, free = fit.model.estimates(first, np), fit.model.free_variables(first)
    _check_likelihood(fit, trace, prefix, {*estimates, *free})
    for name, (dims, _) in free.items():
        _check_labels(fit, trace, prefix, name, dims)
    for name, (_, values) in estimates.items():
        if name not in parameters:
            _check_units(trace, prefix + name, values)
    return fit


def _check_likelihood(fit: Fit, trace: Trace, prefix: str, own: set[str]) -> None:
    foreign = [
        prefix + name
        for name in _TELLTALES
        if name not in own and prefix + name in trace.groups["posterior"]
    ]
    if foreign and not isinstance(fit.model, HasUserCode):
        raise InputError(
            f"This trace has {named('variable', foreign)}, which this {fit.estimator} would "
            f"ignore, so it is of another model. {REMEDY}"
        )


def _check_labels(fit: Fit, trace: Trace, prefix: str, name: str, dims: tuple[str, ...]) -> None:
    """Axes of the right length may still be of other columns or classes, or in another order."""
    if (found := trace.draws(prefix + name)) is None:
        return
    if {*found.dims[2:]} == {*dims} and found.dims[2:] != dims:
        raise InputError(
            f"In this trace {quote(prefix + name)} has the dims {found.dims[2:]}, where this "
            f"classifier needs {dims}. Transpose it."
        )
    known = {"class": SIDES if prefix else fit.classes, **fit.model.coords}
    for dim in {*dims} & {*found.indexes}:
        given, expected = _as_text(found.indexes[dim]), _as_text(known[dim])
        is_unlabelled = given == _as_text(range(len(given)))
        if given != expected and not is_unlabelled:
            raise InputError(
                f"In this trace the dim {quote(dim)} of {quote(prefix + name)} is "
                f"{listing(given)}, where this classifier has {listing(expected)}. {REMEDY}"
            )


def _check_units(trace: Trace, name: str, expected: Array) -> None:
    """An estimate that the trace holds too shows how its model scaled the features."""
    found = trace.draws(name)
    if found is None or found.shape[2:] != expected.shape[2:]:
        return
    size = np.abs(expected).max(axis=(0, 1))
    if (np.abs(found[:1, :_CHECKED_DRAWS].to_numpy() - expected) > _TOLERANCE * size).any():
        raise InputError(
            f"In this trace {quote(name)} is not what its free variables give under this fit. "
            "Either its model scaled the features by other rows, so take pymc_model(X, y) from "
            f"the fitted classifier; or pm.do was applied to {quote(name)}, which is only a "
            "result, so apply it to a free variable."
        )


def _fingerprint(fit: Fit, trace: Trace, prefix: str) -> Array | None:
    """That of the rows that the trace holds. If it holds none, they are taken to be the fit's."""
    data = {name: trace.rows(prefix, name) for name in ("y_data", "x_data", "sample_weight")}
    y = data["y_data"]
    if y is None or y.ndim != 1 or not np.isin(y, range(len(fit.classes))).all():
        return fit.fingerprint
    return data_fingerprint(data, len(fit.classes))


def _as_text(labels: Any) -> list[str]:
    return [escape_surrogates(label_to_str(label)) for label in labels]
