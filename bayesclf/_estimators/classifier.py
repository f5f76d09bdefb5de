"""The scikit-learn face of a fit: it checks its settings, fits, and keeps the `Fit`."""

from collections.abc import Collection
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from bayesclf._core import blocks, compat
from bayesclf._core import progress as progress_bars
from bayesclf._core.errors import (
    BayesclfError,
    InputError,
    NotFittedError,
    check_count,
    check_option,
    listing,
)
from bayesclf._core.numerics import Array
from bayesclf._core.seeds import generator
from bayesclf._data.column_rules import ColumnRules
from bayesclf._data.probabilities import prevalence_shift
from bayesclf._data.rows import Products
from bayesclf._data.source import Source, as_source, is_dask
from bayesclf._data.streaming.summarised_rows import SummarisedRows
from bayesclf._data.targets import read_weights
from bayesclf._data.training import Observed, TrainingData, read_training
from bayesclf._estimators import display, pickling, settings, streaming, unfitted
from bayesclf._estimators.explaining import Explained
from bayesclf._estimators.predictor import Predictor
from bayesclf._estimators.recalibrated import Recalibrated
from bayesclf._inference import archive, diagnostics, fitting
from bayesclf._inference.exchange import outgoing
from bayesclf._inference.explanation.shares import check_additive
from bayesclf._inference.fit import AnyFit, Fit, Settings, summary_groups
from bayesclf._inference.predictive import probabilities, row_draws
from bayesclf._inference.predictive.arviz_groups import GROUPS, more_groups
from bayesclf._inference.predictive.prepared import PreparedFit
from bayesclf._inference.sensitivity import prior_sensitivity
from bayesclf._inference.standard_errors import with_wald_intervals
from bayesclf._io.files import PathLike
from bayesclf._io.partitions import Partitions
from bayesclf._models.shared.many_levels import warn_of_weighted_levels
from bayesclf.decision._uncertainty import DrawSource, Intervals

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


class Classifier(Predictor, ClassifierMixin, BaseEstimator):
    _kind: ClassVar[str]  # its name in model files and on the command line
    _model_type: ClassVar[type]
    _methods: ClassVar[tuple[str, ...]]
    _streaming_methods: ClassVar[tuple[str, ...]] = ()  # which need `_summarise`
    _prior_names: ClassVar[tuple[str, ...]] = ("weak", "flat")
    _prior_types: ClassVar[tuple[type, ...]] = ()
    # Whether it takes any table: dates and durations as days, and the rest that a `Survey` finds
    _reads_dates: ClassVar[bool] = False
    _products: ClassVar[Products | None] = None  # that its fit sums over the rows of each class
    _starts_from_pilot: ClassVar[bool] = False  # whether a fit in partitions wants a sample of them

    n_features_in_: int
    _fit: Fit
    _cache: dict[str, Any]  # results that are slow to make, and do not cross ArviZ versions
    _pending_rows: streaming.PendingRows | None = None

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
        sample_kwargs: dict[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.prior = prior
        self.engine = engine
        self.draws = draws
        self.chains = chains
        self.random_state = random_state
        self.progress = progress
        self.sample_kwargs = sample_kwargs

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__doc__ and "{settings}" in cls.__doc__:
            cls.__doc__ = settings.docstring_with_settings(cls)
        if cls.__setstate__ is not Classifier.__setstate__:
            cls.__setstate__ = pickling.followed_by_restore(cls.__setstate__)  # type: ignore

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
        given = self._checked_settings()
        training = self._read(X, y, sample_weight, given)
        wanted = given.shows_progress and given.method != "mcmc"  # which has a bar of its own
        with progress_bars.bar(f"Fitting {given.estimator}", "steps", wanted=wanted):
            fit = self._fit_to(training, given)
        if not isinstance(training.rows, SummarisedRows):
            fit = replace(fit, statistics=self._statistics_to_keep(training))
        elif isinstance(self, streaming.ConjugateMixin):
            fit = replace(fit, statistics=training.rows.statistics)
        self._set_fit(fit)
        if fit.posterior.method != "point":
            self._warn_of_bad_draws()
        return self

    def pymc_model(self, X: Any, y: Any, sample_weight: Any = None) -> "pm.Model":
        """The PyMC model that defines this classifier, on these rows.

        After a fit it has the fit's own scaling and prior, so it goes with `idata_`. Before one, it
        takes them from these rows. Its free variables are for standardised features; those of
        `params_` are there too, in the user's units. `class_probability` and `log_scores` can be
        asked for by name, and samplers do not store them.
        """
        if is_dask(X):
            raise InputError("A PyMC model holds its rows. Pass X.compute(), or a sample of it.")
        if not self.__sklearn_is_fitted__():
            return unfitted.pymc_model(self._plan(X, y, sample_weight, "PyMC model"))
        fit = self._current_fit("PyMC model")
        return outgoing.pymc_model(fit, Observed.read(X, y, sample_weight, fit.classes))

    def model_data(self, X: Any, y: Any = None, sample_weight: Any = None) -> dict[str, Array]:
        """Other rows for `pm.set_data` on `pymc_model`, coded and scaled as in the fit.

        Predictions need no `y`; without it, any log-likelihood is -inf. `sample_weight` is for a
        model that was built with weights.
        """
        fit = self._current_fit("PyMC model")
        if y is not None:
            observed = Observed.read(X, y, sample_weight, fit.classes)
        elif sample_weight is not None:
            raise InputError("Weights act on the likelihood, which needs labels. Give y too.")
        else:
            source = as_source(X)
            unknown = np.full(len(source.index), outgoing.UNKNOWN_CLASS)
            observed = Observed(source, unknown, np.ones(len(unknown)))
        return outgoing.model_data(fit, observed, weighted=sample_weight is not None)

    def with_posterior(self, trace: Any) -> Self:
        """A fitted copy that predicts, decides and saves with the draws of any sampler.

        Parameters
        ----------
        trace : InferenceData, DataTree or Dataset
            Draws of this fit's `pymc_model`, or of a model with its variables under another prior.
            A trace of another model, or of other columns or scales, is refused.
        """
        from bayesclf._inference.exchange.incoming import with_trace

        other = copy(self)
        other._set_fit(with_trace(self._current_fit(), trace))
        other._warn_of_bad_draws()
        return other

    def recalibrate(
        self, X: Any, y: Any, sample_weight: Any = None, *, slope: bool = True
    ) -> Recalibrated:
        """A new classifier, whose log-odds have an intercept and a slope fitted to new rows.

        With `slope=False` only the intercept is fitted, which needs fewer rows. This classifier
        stays as it is.
        """
        self._check_fitted()
        return Recalibrated(copy(self), slope=slope).fit(X, y, sample_weight)

    def prior_predictive(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        draws: int = 500,
        random_state: Any = None,
    ) -> Any:
        """What the prior alone implies for these rows, in ArviZ's container. No fit is needed.

        It follows the present settings, as a new fit would. The group "prior" has the parameters
        in the user's units. "prior_predictive" has each row's `class_probability`, simulated
        classes `y`, and for a generative model simulated features `x`.
        """
        check_count("draws", draws)
        if is_dask(X):
            raise InputError(
                "Draws for each row need rows in memory. Pass a sample of X.compute()."
            )
        plan = self._plan(X, y, sample_weight, "prior")
        return unfitted.prior_predictive(plan, draws, generator(random_state))

    def prior_summary(self) -> str:
        """The prior that the fit used, with the scales that it took from the data."""
        fit = self._current_fit()
        lines = fit.model.describe_prior()
        if fit.posterior.method == "imported":
            lines = ["The draws came from with_posterior, and may have had another prior.", *lines]
        return "\n".join(lines)

    def decision_function(self, X: Any) -> Array:
        """The log-odds (row,) of the second of two classes, or log probabilities (row, class)."""
        log_p = self.predict_log_proba(X)
        return log_p[:, 1] - log_p[:, 0] if len(self.classes_) == 2 else log_p

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`."""
        if is_dask(X):
            parts = Partitions.of(X, y, sample_weight)
            right, total = parts.fold(self._weighted_score, blocks.add)
            return right / total
        try:
            return super().score(X, y, sample_weight)
        except BayesclfError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The labels cannot be scored ({error}). Give one for each row, of the same type "
                f"as {listing(self.classes_)}."
            ) from error

    @property
    def params_(self) -> "xr.Dataset":
        """Estimates or posterior means, labelled and in the user's units."""
        return self._current_fit().groups()["posterior"].mean(("chain", "draw"))

    @property
    def idata_(self) -> Any:
        """The draws, in the installed ArviZ's own container. A point estimate is one draw.

        It has the variables of `params_`, and the free variables of `pymc_model`.
        """
        self._check_fitted()
        if "idata" not in self._cache:
            groups = outgoing.groups_with_free_variables(self._current_fit())
            self._cache["idata"] = compat.inference_data(groups)
        return self._cache["idata"]

    def summary(self, prob: float = 0.9) -> pd.DataFrame:
        """ArviZ's table of the free parameters.

        `lower` and `upper` bound the highest-density interval of mass `prob`. For a point
        estimate, `mean` is the estimate and the other columns are NaN, except that after "mle"
        `sd` is the standard error and the interval is Wald's. Draws from "laplace" have no R-hat,
        and their effective sizes allow for repeats. A curve, a pair or a formula's groups have one
        row, `term_sd`: the standard deviation of that term's part of the log-odds in training.
        """
        fit = self._current_fit()
        table = diagnostics.summarise(summary_groups(fit), fit.design.constant_features, prob)
        return with_wald_intervals(table, fit, prob)

    def diagnose(self) -> diagnostics.Diagnosis:
        """Whether the draws can be trusted: `.ok`, `.reasons`, and the worst figures."""
        self._check_fitted()
        if "diagnosis" not in self._cache:
            fit = self._optional_fit()
            self._cache["diagnosis"] = diagnostics.diagnose(fit) if fit else diagnostics.Diagnosis()
        return self._cache["diagnosis"]

    def prior_sensitivity(
        self, X: Any, y: Any, loss: Any = None, *, factor: float = 4.0, sample_weight: Any = None
    ) -> pd.DataFrame:
        """Refit to the training data under a weaker and a stronger prior, and say what changes.

        The prior's pseudo-rows, smoothing or precision are divided and multiplied by `factor`.

        Returns
        -------
        DataFrame
            For each prior: the `mean_change` and `max_change` of the rows' probabilities; the
            share of `changed_decisions` under `loss`; the `max_shift` of any parameter's median,
            in posterior standard deviations, and which `parameter` that is. `sensitive` says that
            a probability moved by over 0.1 or a parameter by over 1.
        """
        fit = self._current_fit()
        observed = Observed.read(X, y, sample_weight, fit.classes)
        return prior_sensitivity(fit, as_source(X), observed, loss, factor)

    def to_arviz(
        self,
        X: Any,
        y: Any,
        groups: Any = GROUPS,
        *,
        sample_weight: Any = None,
        random_state: Any = None,
    ) -> Any:
        """`idata_` with more groups for these rows, for ArviZ's predictive checks.

        Parameters
        ----------
        X, y, sample_weight
            Usually the training data. Classes and levels appear as their positions.
        groups : list
            Any of "prior", "prior_predictive", "posterior_predictive", "log_likelihood" and
            "log_prior"; "observed_data" always comes too. In the posterior predictive, `y` is drawn
            given each row's features, and a generative model's `x` given each row's class. The
            log-likelihood `y` is log p(y | x), so give `var_name="y"` to `arviz.compare`. A
            generative model has its whole likelihood too, as `x_and_y`.
        random_state : int or NumPy generator, optional
        """
        fit = self._current_fit()
        wanted = list(groups) if isinstance(groups, list | tuple | set) else [groups]
        for name in wanted:
            check_option("groups", name, GROUPS)
        observed = Observed.read(X, y, sample_weight, fit.classes)
        more = more_groups(fit, observed, wanted, generator(random_state))
        return compat.inference_data(outgoing.groups_with_free_variables(fit) | more)

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one netCDF file, which `bayesclf.load` and ArviZ open."""
        archive.save(self._current_fit("file format"), path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._missing_policy in ("impute", "indicator")
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return pickling.pickled(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        pickling.restore(self)

    def __copy__(self) -> Self:
        """Without the detour through the state of a pickle."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        return other

    def _html_repr(self) -> str:
        """What scikit-learn shows in Jupyter, unless it is set to display text."""
        return display.card(self, self._optional_fit())

    # A public class writes `_make_model`, and may write the next five.

    def _make_model(self, training: TrainingData, prior: Any) -> Any:
        """The model for these rows. `prior` is the setting, or None if it is flat."""
        raise NotImplementedError

    def _check_settings(self) -> None:
        settings.check_common_settings(self)

    def _categorical_columns(self, source: Source) -> Collection[int]:
        """Columns to be given levels even if they hold numbers."""
        return ()

    def _used_columns(self, source: Source) -> Collection[int] | None:
        """The columns that the model reads, or None for all. The others may hold anything.

        On Dask each partition is asked, so the answer must follow from the names and the width.
        """
        return None

    def _usable(self, training: TrainingData, prior: Any) -> TrainingData:
        """Without any columns that would do the model harm under this prior."""
        return training

    def _statistics_to_keep(self, training: TrainingData) -> Any:
        """What `partial_fit` will need of rows that were fitted in memory."""
        return None

    @property
    def _missing_policy(self: Any) -> str:
        """A model without this setting takes missing cells, whatever a subclass calls its own."""
        return self.missing if "missing" in settings.defaults(self) else "impute"

    def _column_rules(self) -> ColumnRules:
        return ColumnRules(
            self._categorical_columns, self._used_columns, self._reads_dates, self._products
        )

    def _checked_settings(self) -> Settings:
        self._check_settings()
        return settings.current_settings(self)

    def _read(self, X: Any, y: Any, sample_weight: Any, given: Settings) -> TrainingData:
        if not (is_dask(X) or isinstance(X, Partitions)):
            training = read_training(X, y, sample_weight, self._column_rules())
            training = self._usable(training, given.prior)
            if given.prior == "weak":
                warn_of_weighted_levels(training)
            return training
        streaming.check_streaming(self, given, "a fit on Dask's parts")
        partitions = X if isinstance(X, Partitions) else Partitions.of(X, y, sample_weight)
        training = replace(streaming.read_partitions(self, partitions), given_y=y)
        return self._usable(training, given.prior)

    def _fit_to(self, training: TrainingData, given: Settings, stream: int = 0) -> Fit:
        return fitting.fit_model(self._make_model(training, given.prior), training, given, stream)

    def _plan(self, X: Any, y: Any, sample_weight: Any, wanted: str) -> unfitted.Plan:
        """What a fit would start from, or a refusal that says what was `wanted` of it."""
        given = self._checked_settings()
        return unfitted.Plan(self, given, self._read(X, y, sample_weight, given))

    def _set_fit(self, fit: Any) -> None:
        self._fit, self.prior_ = fit, fit.model.prior or "flat"
        self._set_fitted_attributes(fit.classes, fit.design.schema)

    def _set_fitted_attributes(self, classes: Array, columns: Any) -> None:
        self.classes_, self.n_features_in_, self._cache = classes, columns.width, {}
        for stale in ("feature_names_in_", "_pending_rows"):
            self.__dict__.pop(stale, None)
        if columns.names is not None:
            self.feature_names_in_ = np.array(columns.names, dtype=object)

    def _current_fit(self, wanted: str = "posterior") -> Any:
        """The fit, or a refusal that says what was `wanted` of it."""
        self._check_fitted()
        fit = self._fit
        # These two may be set after a fit, and take effect at once.
        if self.classes_ is not fit.classes:
            fit = replace(fit, classes=self.classes_)
        if self._missing_policy != fit.settings.arguments.get("missing", "impute"):
            fit = replace(fit, settings=fit.settings.changed(missing=self._missing_policy))
        return fit

    def _optional_fit(self) -> AnyFit | None:
        return self._current_fit() if self.__sklearn_is_fitted__() else None

    def _check_fitted(self) -> None:
        if pending := self._pending_rows:
            raise NotFittedError(f"The rows so far give no fit; add more. {pending.reason}")
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit(X, y) first.")

    def _warn_of_bad_draws(self) -> None:
        diagnostics.warn_of_bad_draws(type(self).__name__, self.diagnose())

    def _weighted_score(self, X: Any, y: Any, sample_weight: Any) -> tuple[float, float]:
        total = read_weights(sample_weight, pd.RangeIndex(len(X))).sum()
        return self.score(X, y, sample_weight) * total, total

    def _as_fitted(self, X: Any, *, log: bool) -> tuple[Array, pd.Index, Array]:
        """As `_probabilities`, with the class proportions that they assume."""
        self._check_fitted()
        if (prepared := self._cache.get("prepared")) is None or prepared.fit is not self._fit:
            prepared = self._cache["prepared"] = PreparedFit(self._fit)
        p, index = prepared.probabilities(X, self._current_fit, log=log)
        return p, index, prepared.fit.class_proportions

    def _probabilities(self, X: Any, prevalence: Any, *, log: bool) -> tuple[Array, pd.Index]:
        if prevalence is None:
            return self._as_fitted(X, log=log)[:2]
        log_p, index, assumed = self._as_fitted(X, log=True)
        shift = prevalence_shift(prevalence, self.classes_, assumed)
        log_p = probabilities.shifted(log_p, shift, index)
        return log_p if log else np.exp(log_p), index

    def _intervals(self, X: Any, prob: float, prevalence: Any) -> tuple[pd.Index, Intervals]:
        if prevalence is None and isinstance(fit := self._optional_fit(), Fit):
            source = as_source(X)
            if found := row_draws.intervals_in_one_pass(fit, source, prob):
                return source.index, found
        return super()._intervals(X, prob, prevalence)

    def _explained(self) -> Explained:
        fit = self._current_fit("terms to explain")
        check_additive(fit)
        return Explained(fit)

    def _draw_source(self, X: Any, prevalence: Any) -> DrawSource | None:
        if (fit := self._optional_fit()) is None or fit.posterior.method == "point":
            return None
        return row_draws.draw_source(fit, as_source(X), prevalence)
