"""From a model and training rows to a `Fit`. PyMC is imported only if the method needs it."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core import blocks, limits
from bayesclf._core.compat import before_importing_pymc
from bayesclf._core.errors import InputError, warn
from bayesclf._core.numerics import Array
from bayesclf._core.seeds import draw_seed
from bayesclf._data.design.design import Design
from bayesclf._data.design.scaling import design_rows
from bayesclf._data.labels import label_to_str
from bayesclf._data.lazy import materialise
from bayesclf._data.partition_tables import partition_reader
from bayesclf._data.rows import Rows
from bayesclf._data.streaming.summarised_rows import SummarisedRows
from bayesclf._data.training import Observed, TrainingData
from bayesclf._inference.capabilities import ChecksData, HasLaplace, HasMode, class_positions
from bayesclf._inference.fit import Fit, Settings
from bayesclf._inference.laplace import resample
from bayesclf._inference.posterior import ExactPosterior, Posterior, parameter_count
from bayesclf._inference.protocol import Model
from bayesclf._inference.sample_kwargs import as_json, needs_pymc_sampler
from bayesclf._inference.standard_errors import with_information

_ROWS_FOR_A_PILOT = 5_000  # with fewer, a whole batch of proposals takes a hundredth of a second


def fit_model(model: Model, training: TrainingData, settings: Settings, stream: int = 0) -> Fit:
    """Fits with different `stream`s have independent draws."""
    rows = model_rows(model, training, settings)
    posterior = with_information(_infer(model, rows, settings, stream), model, rows)
    fingerprint = None if posterior.method == "point" else rows.fingerprint()
    fit = Fit(model, posterior, settings, training.classes, rows.class_proportions, fingerprint)
    return fit.with_posterior(posterior)


def model_rows(model: Model, training: TrainingData, settings: Settings) -> Rows:
    """The training rows as the model sees them, unless the fit would be too large."""
    size = parameter_count(model)
    limits.PARAMETERS.check(size, "The model")
    if settings.method not in ("mle", "map"):
        limits.CHAINS.check(settings.shape[0], "The request")
    if settings.method in ("laplace", "mcmc"):
        # Even the smallest model keeps several statistics for each draw.
        numbers = prod(settings.shape) * (size + 10)
        limits.DRAWN_NUMBERS.check(numbers, "The posterior")
    return rows_under(model.design, training)


def rows_under(design: Design, training: TrainingData) -> Rows:
    """The training rows with a design's matrix, which can be read again if they lie in parts."""
    rows = design_rows(design, training.rows, training.index)
    if isinstance(rows, SummarisedRows) and (fold := training.fold):
        read = partial(_partition_rows, design, partition_reader(design.schema, rows))
        rows.visit = lambda work: fold(lambda *partition: work(read(*partition)), blocks.add)
        if pilot := rows.pilot:
            cells = design.matrix(pilot.cells, pd.RangeIndex(len(pilot.y)))
            rows.pilot = Rows(cells, rows.y[pilot.y], pilot.weights, rows.classes)
    return rows


def refit(fit: Fit, rows: Rows, method: str | None = None) -> Fit:
    """The same model on other rows of its design's matrix, by default by the same method."""
    if fit.posterior.method == "imported":
        raise InputError(
            "These draws came from with_posterior, so only their own sampler can refit them. "
            "Sample again there, or fit the classifier itself."
        )
    method = method or ("map" if fit.posterior.method == "point" else fit.posterior.method)
    # A generator of the user's must not move on.
    random_state = deepcopy(fit.settings.arguments["random_state"])
    settings = fit.settings.changed(method=method, random_state=random_state)
    other = replace(fit, class_proportions=rows.class_proportions)
    return other.with_posterior(_infer(fit.model, rows, settings, stream=0))


def observed_rows(fit: Fit, observed: Observed) -> tuple[Array, Rows]:
    """The table of some labelled rows, and the same rows as the model sees them."""
    table = materialise(fit.table(observed.source))
    x = fit.design.matrix(table, observed.source.index)
    return table, Rows(x, observed.y, observed.weights, tuple(map(label_to_str, fit.classes)))


def training_rows(fit: Fit, observed: Observed) -> Rows:
    """The same, for rows that must be those of the fit."""
    rows = observed_rows(fit, observed)[1]
    if fit.fingerprint is None:
        if fit.posterior.method != "point":
            warn(
                "This fit cannot confirm that these are its training rows, as needed, since it "
                "comes from rows in parts, from an older file, or from a trace without its data."
            )
    elif not any(np.allclose(own, fit.fingerprint, 1e-7, 1e-6) for own in _fingerprints(fit, rows)):
        raise InputError(
            "These are not the rows, labels and weights that the classifier was fitted to. "
            "Pass those; or to score test rows, use compare(..., held_out=True)."
        )
    return rows


def data_fingerprint(data: Mapping[str, Any], classes: int) -> Array:
    """The fingerprint of rows as the containers of a PyMC model hold them."""
    y, x, weights = data["y_data"], data.get("x_data"), data.get("sample_weight")
    if x is None or x.ndim != 2 or len(x) != len(y):
        x = np.zeros((len(y), 1))
    weights = np.ones(len(y)) if weights is None else weights
    return np.asarray(Rows(x, y.astype(int), weights, ("",) * classes).fingerprint())


def _fingerprints(fit: Fit, rows: Rows) -> Iterator[Array]:
    yield np.asarray(rows.fingerprint())
    if fit.posterior.method == "imported":
        data = {name: values for name, (_, values) in fit.model.data(rows).items()}
        labels = {"y_data": class_positions(fit.model)[rows.y], "sample_weight": rows.weights}
        yield data_fingerprint(data | labels, len(fit.classes))
        # A model that holds its features as constants leaves only the labels in its trace.
        yield data_fingerprint(labels, len(fit.classes))


def _infer(model: Any, rows: Rows, settings: Settings, stream: int) -> Posterior:
    if isinstance(model, ChecksData):
        model.check_data(rows)
    if settings.method in ("mle", "map"):
        return _point(model, rows, settings.shortcuts)
    shape, seed = settings.shape, draw_seed(settings.arguments["random_state"], stream)
    if settings.method == "exact":
        return _exact(model, rows, shape, seed)
    if settings.method == "laplace":
        return _laplace(model, rows, shape, seed, settings.shortcuts)
    before_importing_pymc()
    progress = settings.shows_progress
    options = as_json(settings.arguments.get("sample_kwargs") or {})
    if needs_pymc_sampler(options):
        from bayesclf._inference import pymc_sampler

        return pymc_sampler.sample(model, rows, shape, seed, progress, options)
    from bayesclf._inference import nuts

    return nuts.sample(model, rows, shape, seed, progress, settings.shortcuts, options)


def _point(model: Model, rows: Rows, shortcuts: bool) -> Posterior:
    if shortcuts and isinstance(model, HasMode):
        return Posterior.point(model.mode(rows))
    before_importing_pymc()
    from bayesclf._inference.map import optimise

    return Posterior.point(optimise(model, rows))


def _exact(model: Any, rows: Rows, shape: tuple[int, int], seed: int) -> Posterior:
    if (conjugate := model.conjugate(rows)) is None:
        raise InputError(
            'A full covariance has no exact posterior when rows have missing cells. Use "mcmc", '
            '"laplace" or "map", which integrate them out, or NaiveBayes, or drop those rows.'
        )
    return ExactPosterior(conjugate, model, shape, seed)


def _laplace(
    model: Model, rows: Rows, shape: tuple[int, int], seed: int, shortcuts: bool
) -> Posterior:
    target = model.laplace_target(rows) if shortcuts and isinstance(model, HasLaplace) else None
    if target is None:
        before_importing_pymc()
        from bayesclf._inference.map import laplace_target

        target = laplace_target(model, rows, shortcuts)
    # Rows in parts would have to be read once more.
    with_pilot = rows.in_memory and len(rows.y) >= _ROWS_FOR_A_PILOT
    return resample(target, shape, seed, with_pilot=with_pilot)


def _partition_rows(design: Design, read: Callable[..., Any], *partition: Any) -> Rows:
    rows, index = read(*partition)
    return replace(rows, cells=design.matrix(rows.cells, index))
