"""Classifiers that are one model: their settings, and how they are fitted."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from bayesclf._core import compat, limits
from bayesclf._core.errors import (
    BayesclfError,
    InputError,
    check_count,
    check_option,
    check_random_state,
    listing,
    quietly,
    quote,
    warn,
)
from bayesclf._core.numerics import Array, Matrix
from bayesclf._core.seeds import draw_seed
from bayesclf._data.labels import spelling
from bayesclf._data.lazy import whole
from bayesclf._data.rows import Rows
from bayesclf._data.schema import Schema
from bayesclf._data.source import Source, as_source, is_dask
from bayesclf._data.streaming.sufficient_statistics import Summary
from bayesclf._data.training import Observed, Training, read_training
from bayesclf._estimators.classifier import Classifier
from bayesclf._estimators.parts import summariser, training_from, visiting
from bayesclf._estimators.predictor import row_coords
from bayesclf._estimators.settings_doc import with_settings
from bayesclf._inference import infer
from bayesclf._inference.diagnostics import diagnose_resampling
from bayesclf._inference.leave_one_out import LeftOut, leave_one_out
from bayesclf._inference.posterior import Posterior, parameter_count
from bayesclf._inference.predictive.arviz_groups import Groups
from bayesclf._inference.predictive.probabilities import mean_scores
from bayesclf._inference.predictive.row_draws import drawer
from bayesclf._inference.protocol import Model
from bayesclf._io.partitions import Partitions
from bayesclf._models.base import refuse_sparse
from bayesclf.decision._uncertainty import Drawer
from bayesclf.priors import Horseshoe

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


class SingleModel(Classifier):
    _prior_types: ClassVar[tuple[type, ...]]  # the first is the weak one
    _prior_names: ClassVar[tuple[str, ...]] = ("weak", "flat")
    _methods: ClassVar[tuple[str, ...]]
    _methods_in_parts: ClassVar[tuple[str, ...]] = ()  # those that need only sums over the rows
    _unseen_policy: ClassVar[str] = "are treated as missing"

    prior_: Any
    _model: Any
    _posterior: Posterior
    _fingerprint: Array | None = None  # of the training rows, for a posterior

    def __init__(
        self,
        *,
        method: str = "map",
        prior: Any = "weak",
        engine: str = "auto",
        draws: int = 1000,
        chains: int = 4,
        random_state: Any = None,
        progress: bool = True,
    ) -> None:
        self.method = method
        self.prior = prior
        self.engine = engine
        self.draws = draws
        self.chains = chains
        self.random_state = random_state
        self.progress = progress

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__doc__ and "{settings}" in cls.__doc__:
            cls.__doc__ = with_settings(cls.__doc__, cls._methods, cls._prior_names)

    @abstractmethod
    def _learn(self, training: Training, prior: Any) -> Model:
        """The model for this data; `prior` is None if it is flat."""

    @abstractmethod
    def _restore(
        self, schema: Schema, classes: int, state: Mapping[str, Array], prior: Any
    ) -> Model:
        """The model whose `state` this is."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a table and its labels. If this fails, an earlier fit is kept.

        Parameters
        ----------
        X : table of shape (row, column)
            A pandas or polars frame, an array or nested lists. Text columns are categories.
            A Dask array or DataFrame is read where its parts lie.
        y : sequence of shape (row,)
            Text, whole numbers or booleans.
        sample_weight : sequence of shape (row,), optional
            How many times each row counts.
        """
        self._fit(training := self._read(X, y, sample_weight), stream=0)
        self._keep(training)
        self._warn_of_bad_draws()
        return self

    def pymc_model(self, X: Any, y: Any, sample_weight: Any = None) -> "pm.Model":
        """The PyMC model that defines this classifier on this data. No fit is needed.

        Its free variables are in working units. The variables of `params_` are there too, under
        the same names, in the user's units.
        """
        return self._build(self._read(X, y, sample_weight))

    def prior_summary(self) -> str:
        """The prior that the fit used, with the scales that it took from the data."""
        self._check_fitted()
        return "\n".join(self._model.describe_prior())

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Training:
        self._check_settings()
        if not (is_dask(X) or isinstance(X, Partitions)):
            return read_training(X, y, sample_weight, self._categorical_columns)
        self._check_parts("a fit on Dask's parts")
        partitions = X if isinstance(X, Partitions) else Partitions.of(X, y, sample_weight)
        summary = partitions.fold(summariser(self, None), Summary.merged)
        return replace(training_from(summary, self._categorical_columns), partitions=partitions)

    def _check_parts(self, how: str) -> None:
        if self.method in self._methods_in_parts and self._shortcuts:
            return
        setting = f"method={quote(self.method)}" if self._shortcuts else 'engine="pymc"'
        usable = f', or use engine="auto" and one of {listing(self._methods_in_parts)}'
        raise InputError(
            f"{type(self).__name__} with {setting} needs all its rows in memory at once, which "
            f"{how} avoids. Fit to a sample in memory{usable * bool(self._methods_in_parts)}."
        )

    def _check_part(self, part: Training) -> None:
        """Refuse faults while the rows that have them can still be named."""
        refuse_sparse(part.rows.cells)

    def _summarise(self, part: Training) -> Any:
        return Summary.of(part.schema, part.types, part.classes, part.rows, "squares")

    def _keep(self, training: Training) -> None:
        """Keep what `partial_fit` will need."""

    def _categorical_columns(self, source: Source) -> Collection[int]:
        """Columns to be given levels even if they hold numbers."""
        return ()

    def _check_settings(self) -> None:
        check_option("method", self.method, self._methods)
        check_count("draws", self.draws)
        check_count("chains", self.chains)
        check_random_state(self.random_state)
        self._check_prior_and_engine()

    @property
    def _shortcuts(self) -> bool:
        return self.engine == "auto"

    def _check_prior_and_engine(self) -> None:
        check_option("engine", self.engine, ("auto", "pymc"))
        if isinstance(self.prior, str):
            check_option("prior", self.prior, self._prior_names)
        elif not isinstance(self.prior, self._prior_types):
            kinds = ", ".join(f"bayesclf.priors.{kind.__name__}(...)" for kind in self._prior_types)
            raise InputError(
                f"{type(self).__name__} cannot use prior={quote(self.prior)}. "
                f"Give one of {listing(self._prior_names)}, {kinds}."
            )
        if self.method == "mle" and self.prior not in ("weak", "flat"):
            raise InputError('method="mle" would ignore the prior that is given. Use method="map".')

    def _resolve_prior(self) -> Any:
        if self.method == "mle" or self.prior == "flat":
            return None
        return self._prior_types[0]() if isinstance(self.prior, str) else self.prior

    def _set_up(self, training: Training) -> tuple[Model, Rows]:
        model = self._learn(training, self._resolve_prior())
        size = parameter_count(model)
        limits.PARAMETERS.check(size, "The model")
        if self.method not in ("mle", "map"):
            limits.CHAINS.check(self.chains, "The request")
        if self.method in ("laplace", "mcmc"):
            # Even the smallest model keeps several statistics for each draw.
            numbers = int(self.chains) * int(self.draws) * (size + 10)
            limits.DRAWN_NUMBERS.check(numbers, "The posterior")
        rows = model.prepare_rows(training.rows, training.index)
        if training.partitions:
            visiting(rows, training.partitions, model)
        return model, rows

    def _build(self, training: Training, part: str = "") -> "pm.Model":
        if not training.rows.at_hand:
            raise InputError("A PyMC model holds its rows. Pass X.compute(), or a sample of it.")
        model, rows = self._set_up(training)
        compat.before_importing_pymc()
        return model.build(rows, part)

    def _fit(self, training: Training, stream: int) -> None:
        model, rows = self._set_up(training)
        model.check_estimable(rows)
        posterior = self._infer(model, rows, stream)
        self._adopt(model, posterior, training.classes, rows.class_shares)
        self._fingerprint = None if posterior.method == "point" else rows.fingerprint()

    def _infer(self, model: Model, rows: Rows, stream: int) -> Posterior:
        method, shortcuts = self.method, self._shortcuts
        if method in ("mle", "map"):
            return infer.point(model, rows, shortcuts)
        shape, seed = (int(self.chains), int(self.draws)), draw_seed(self.random_state, stream)
        if method == "exact":
            return infer.exact(model, rows, shape, seed)
        if method == "laplace":
            return infer.laplace(model, rows, shape, seed, shortcuts)
        return infer.mcmc(model, rows, shape, seed, bool(self.progress), shortcuts)

    def _adopt(self, model: Model, posterior: Posterior, classes: Array, shares: Array) -> None:
        self._model, self._posterior, self.prior_ = model, posterior, model.prior or "flat"
        self._settings = self.get_params(deep=False)
        shares = posterior.class_shares if model.generative else shares
        self._remember(classes, shares, model.schema.width, model.schema.names)

    def _table(self, source: Source) -> Matrix:
        return self._model.schema.view(source, type(self).__name__, self._unseen_policy)[0]

    def _scores(self, X: Any, source: Source) -> Array:
        return self._table_scores(self._table(source), source.index)

    def _table_scores(self, table: Matrix, index: pd.Index) -> Array:
        x = self._model.prepare(table, index)
        return mean_scores(self._model, self._posterior, x, index, offsets=False)[0]

    def _drawer(self, X: Any, prevalence: Any) -> Drawer | None:
        if self._method == "point":
            return None
        source = as_source(X)
        with quietly():
            x = self._model.prepare(self._table(source), source.index)
        shift = None if prevalence is None else self._log_shift(prevalence)
        return drawer(self._model, self._posterior, x, shift)

    def _rows(self, observed: Observed) -> tuple[Matrix, Rows]:
        """The table, and the same rows prepared for the model."""
        table = whole(self._table(observed.source))
        x = self._model.prepare(table, observed.source.index)
        return table, Rows(x, observed.y, observed.weights, tuple(map(spelling, self.classes_)))

    def _training_rows(self, observed: Observed) -> Rows:
        rows = self._rows(observed)[1]
        if self._fingerprint is None:
            if self._method != "point":
                warn(
                    "This fit cannot confirm that these are its training rows, as needed, since it "
                    "comes from rows in parts or from an older file."
                )
        elif not np.allclose(np.asarray(rows.fingerprint()), self._fingerprint, 1e-7, 1e-6):
            raise InputError(
                "These are not the rows, labels and weights that the classifier was fitted to. "
                "Pass those; or to score test rows, use compare(..., held_out=True)."
            )
        return rows

    def _left_out(self, observed: Observed, max_refits: int) -> LeftOut:
        rows, index = self._training_rows(observed), observed.source.index
        return leave_one_out(self._model, self._posterior, rows, index, self._without, max_refits)

    def _without(self, rest: Rows) -> Posterior:
        """The posterior of the rows that are not left out."""
        if self._method == "mcmc" and not (
            self._model.generative or isinstance(self.prior_, Horseshoe)
        ):
            # Where Laplace's method passes its checks, it reaches the same posterior far sooner.
            with suppress(BayesclfError):
                quick = self._refit(self._model, rest, "laplace")
                if diagnose_resampling(quick.statistics).ok:
                    return quick
        return self._refit(self._model, rest)

    def _with_prior_times(self, factor: float, observed: Observed) -> Self:
        if (model := self._model.with_prior_times(factor)) is None:
            raise InputError(
                'This fit\'s prior is flat or has no strength to vary. Use one such as "weak".'
            )
        rows, other = self._training_rows(observed), copy(self)
        other._adopt(model, self._refit(model, rows), self.classes_, rows.class_shares)
        return other

    def _with_posterior(self, change: Callable[[Model, Posterior], Posterior]) -> Self:
        other = copy(self)
        other._posterior, other._cache = change(self._model, self._posterior), {}
        if self._model.generative:
            other._shares = other._posterior.class_shares
        return other

    def _refit(self, model: Model, rows: Rows, method: str | None = None) -> Posterior:
        model.check_estimable(rows)
        fresh = self._unfitted()
        return fresh.set_params(method=method or fresh.method)._infer(model, rows, stream=0)

    def _unfitted(self) -> Self:
        method = "map" if self._method == "point" else self._method
        # A choice that was made by the rows' labels must be made again without those left out.
        prior = "auto" if self._settings.get("prior") == "auto" else self.prior_
        changed = {"method": method} | ({"prior": prior} if "prior" in self._settings else {})
        return clone(type(self)(**self._settings | changed))

    def _more_groups(
        self, observed: Observed, wanted: Collection[str], rng: np.random.Generator
    ) -> dict[str, "xr.Dataset"]:
        parts = (self._model, self._posterior, self.classes_, *self._rows(observed))
        return Groups(*parts, row_coords(observed.source.index), rng).make(wanted)

    def _posteriors(self) -> list[Posterior]:
        return [self._posterior]

    def _groups(self) -> dict[str, "xr.Dataset"]:
        return self._posterior.groups(self._model, self.classes_)

    def _constant_features(self) -> list[str]:
        return self._model.constant_features
