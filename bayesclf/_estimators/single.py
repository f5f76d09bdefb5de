"""Classifiers that are one model: their settings, and how they are fitted."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd
from sklearn.utils import Tags

from bayesclf import _compat, _limits
from bayesclf._data.rows import Rows
from bayesclf._data.schema import Schema
from bayesclf._data.source import Source, as_source
from bayesclf._errors import InputError, check_option, quote
from bayesclf._estimators import training as checks
from bayesclf._estimators.classifier import Classifier
from bayesclf._estimators.training import Training, read_training
from bayesclf._numerics import Array, Matrix, log_sum_exp
from bayesclf._posterior import Posterior
from bayesclf._prediction import mean_scores
from bayesclf._protocol import Model
from bayesclf.priors import Normal, NormalInverseWishart

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

METHODS = ("mle", "map", "mcmc")

SETTINGS_DOC = """method : {"map", "mle", "mcmc"}
        The posterior mode; the mode under a flat prior, which is the maximum-likelihood
        estimate; or draws from the posterior by NUTS.
    prior : {"weak", "flat"} or an object from `bayesclf.priors`
        "weak" is proper and scaled to the data.
    engine : {"auto", "pymc"}
        "pymc" finds the mode by optimising the PyMC model; "auto" takes an equivalent shortcut.
    draws, chains : int
        Draws kept from each chain, and chains, for "mcmc".
    random_state : int or NumPy generator, optional
        Makes "mcmc" reproducible.
    progress : bool
        Whether "mcmc" shows a progress bar in a terminal or notebook."""


class SingleModel(Classifier):
    _prior_type: ClassVar[type[Normal | NormalInverseWishart]]
    _unseen_policy: ClassVar[str] = "are treated as missing"

    prior_: Any
    _model: Any
    _posterior: Posterior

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
        cls.__doc__ = cls.__doc__ and cls.__doc__.replace("{settings}", SETTINGS_DOC)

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
        y : sequence of shape (row,)
            Text, whole numbers or booleans.
        sample_weight : sequence of shape (row,), optional
            How many times each row counts.
        """
        self._fit(self._read(X, y, sample_weight), stream=0)
        if self.method == "mcmc":
            self._warn_of_bad_chains()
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
        return read_training(X, y, sample_weight, self._categorical_columns)

    def _categorical_columns(self, source: Source) -> Collection[int]:
        """Columns to be given levels even if they hold numbers."""
        return ()

    def _check_settings(self) -> None:
        check_option("method", self.method, METHODS)
        check_option("engine", self.engine, ("auto", "pymc"))
        checks.check_count("draws", self.draws)
        checks.check_count("chains", self.chains)
        checks.check_random_state(self.random_state)
        if isinstance(self.prior, str):
            check_option("prior", self.prior, ("weak", "flat"))
        elif not isinstance(self.prior, self._prior_type):
            raise InputError(
                f"{type(self).__name__} cannot use prior={quote(self.prior)}. Give 'weak', 'flat' "
                f"or bayesclf.priors.{self._prior_type.__name__}(...)."
            )
        elif self.method == "mle":
            raise InputError('method="mle" would ignore the prior that is given. Use method="map".')

    def _resolve_prior(self) -> Any:
        if self.method == "mle" or self.prior == "flat":
            return None
        return self._prior_type() if self.prior == "weak" else self.prior

    def _set_up(self, training: Training) -> tuple[Model, Rows]:
        model = self._learn(training, self._resolve_prior())
        size = sum(prod(shape) for shape in model.shapes.values())
        _limits.PARAMETERS.check(size, "The model")
        if self.method == "mcmc":
            _limits.CHAINS.check(self.chains, "The request")
            # Even the smallest model keeps several statistics for each draw.
            numbers = int(self.chains) * int(self.draws) * (size + 10)
            _limits.DRAWN_NUMBERS.check(numbers, "The posterior")
        return model, replace(training.rows, x=model.prepare(training.rows.x, training.index))

    def _build(self, training: Training, part: str = "") -> "pm.Model":
        model, rows = self._set_up(training)
        _compat.before_importing_pymc()
        return model.build(rows, part)

    def _fit(self, training: Training, stream: int) -> None:
        model, rows = self._set_up(training)
        model.check_estimable(rows)
        posterior = self._infer(model, rows, stream)
        self._adopt(model, posterior, self._resolve_prior(), training.classes, rows.class_shares)

    def _infer(self, model: Model, rows: Rows, stream: int) -> Posterior:
        if self.method != "mcmc" and self.engine == "auto":
            return Posterior.point(model.mode(rows))
        _compat.before_importing_pymc()
        from bayesclf._inference import mcmc, mode

        if self.method != "mcmc":
            return Posterior.point(mode.optimise(model, rows))
        seed = checks.draw_seed(self.random_state, stream)
        return mcmc.sample(
            model, rows, int(self.draws), int(self.chains), seed, bool(self.progress)
        )

    def _adopt(
        self, model: Model, posterior: Posterior, prior: Any, classes: Array, shares: Array
    ) -> None:
        self._model, self._posterior, self.prior_ = model, posterior, prior or "flat"
        if "class_prior" in posterior.parameters:
            shares = posterior.pooled["class_prior"].mean(axis=0)
        self._remember(classes, shares, model.schema.width, model.schema.names)

    def _table(self, source: Source) -> Matrix:
        return self._model.schema.encode(source, type(self).__name__, self._unseen_policy)[0]

    def _scores(self, X: Any, source: Source) -> Array:
        return self._table_scores(self._table(source), source.index)

    def _table_scores(self, table: Matrix, index: pd.Index) -> Array:
        x = self._model.prepare(table, index)
        return mean_scores(self._model, self._posterior, x, len(self.classes_))[0]

    def _groups(self) -> dict[str, "xr.Dataset"]:
        return self._posterior.groups(self._model, self.classes_)

    def _constant_features(self) -> list[str]:
        return self._model.constant_features


class Generative(SingleModel):
    """A classifier that models the features as well as the class."""

    _prior_type = NormalInverseWishart

    def score_samples(self, X: Any) -> Array:
        """log p(x) for each row, in the user's units. Low values mark rows unlike any class."""
        self._check_fitted()
        source = as_source(X)
        x = self._model.prepare(self._table(source), source.index)
        relative, offset = mean_scores(self._model, self._posterior, x, len(self.classes_))
        return log_sum_exp(relative, axis=1) + offset + self._model.log_jacobian(x)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
