"""What every classifier offers once it can score rows."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

from bayesclf._core import blocks, compat, display
from bayesclf._core.errors import (
    BayesclfError,
    InputError,
    NotFittedError,
    check_option,
    listing,
    named,
    warn,
)
from bayesclf._core.numerics import Array, log_normalise, safe_log
from bayesclf._core.seeds import generator
from bayesclf._data.labels import places
from bayesclf._data.probabilities import read_shares
from bayesclf._data.source import Source, as_source, is_dask
from bayesclf._data.targets import read_weights
from bayesclf._data.training import Observed
from bayesclf._estimators.predictor import Predictor
from bayesclf._estimators.sensitivity import prior_sensitivity
from bayesclf._inference.diagnostics import Diagnosis, diagnose, diagnose_exact, summarise
from bayesclf._inference.leave_one_out import LeftOut
from bayesclf._inference.posterior import Posterior, parameter_count
from bayesclf._inference.predictive.arviz_groups import GROUPS
from bayesclf._inference.predictive.probabilities import class_probabilities
from bayesclf._inference.protocol import Model
from bayesclf._io.files import PathLike
from bayesclf._io.partitions import Partitions

if TYPE_CHECKING:
    import xarray as xr

# Built on first use, and left out of pickles because they do not cross ArviZ versions.
_CACHE = "_cache"
# For pictures and displays, which must stay quick however large the model is
_SKETCH_NUMBERS, _LEAST_SKETCH_DRAWS = 8_000_000, 100


class Classifier(Predictor, ClassifierMixin, BaseEstimator):
    _kind: ClassVar[str]  # its name in model files and on the command line

    n_features_in_: int
    _shares: Array  # the class shares that the probabilities assume
    _cache: dict[str, Any]

    @abstractmethod
    def _scores(self, X: Any, source: Source) -> Array:
        """Log scores (row, class), each row up to a constant."""

    @abstractmethod
    def _groups(self) -> dict[str, "xr.Dataset"]:
        """ArviZ's groups, labelled and in the user's units."""

    @abstractmethod
    def _constant_features(self) -> list[str]: ...

    @abstractmethod
    def _posteriors(self) -> list[Posterior]:
        """Its own, or those of its members; none if it wraps a classifier from elsewhere."""

    @abstractmethod
    def _left_out(self, observed: Observed, max_refits: int) -> LeftOut:
        """Leave-one-out for the training rows; any others are refused."""

    @abstractmethod
    def _with_prior_times(self, factor: float, observed: Observed) -> Self:
        """A copy, refitted to the training rows with `factor` times the prior's information."""

    @abstractmethod
    def _with_posterior(self, change: Callable[[Model, Posterior], Posterior]) -> Self:
        """A copy in which each posterior is replaced."""

    @abstractmethod
    def _unfitted(self) -> "Classifier":
        """A new classifier with the settings and the prior of the fit, whatever was set since."""

    @abstractmethod
    def _more_groups(
        self, observed: Observed, wanted: Collection[str], rng: np.random.Generator
    ) -> dict[str, "xr.Dataset"]: ...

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
        self._check_fitted()
        return self._groups()["posterior"].mean(("chain", "draw"))

    @property
    def idata_(self) -> Any:
        """The draws, in the installed ArviZ's own container. A point estimate is one draw."""
        self._check_fitted()
        if "idata" not in self._cache:
            self._cache["idata"] = compat.inference_data(self._groups())
        return self._cache["idata"]

    def summary(self, prob: float = 0.9) -> pd.DataFrame:
        """ArviZ's table of the free parameters.

        `lower` and `upper` bound the highest-density interval of mass `prob`. For a point
        estimate, `mean` is the estimate and the other columns are NaN. Draws from "laplace"
        have no R-hat, and their effective sizes allow for repeats.
        """
        self._check_fitted()
        return summarise(self._groups(), self._constant_features(), prob)

    def diagnose(self) -> Diagnosis:
        """Whether the draws can be trusted: `.ok`, `.reasons`, and the worst figures."""
        self._check_fitted()
        if self._method == "point":
            return Diagnosis()
        if self._method == "exact":
            return diagnose_exact(self._posteriors()[0].size)
        if "diagnosis" not in self._cache:
            self._cache["diagnosis"] = diagnose(self._groups(), self._constant_features())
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
        self._check_fitted()
        observed = Observed.read(X, y, sample_weight, self.classes_)
        return prior_sensitivity(self, X, observed, loss, factor)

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
            Any of "prior", "prior_predictive", "posterior_predictive" and "log_likelihood";
            "observed_data" always comes too. In the posterior predictive, `y` is drawn given each
            row's features, and a generative model's `x` given each row's class. A generative
            log-likelihood is that of `x_and_y`, so to rank models use `bayesclf.compare`.
        random_state : int or NumPy generator, optional
        """
        self._check_fitted()
        wanted = list(groups) if isinstance(groups, list | tuple | set) else [groups]
        for name in wanted:
            check_option("groups", name, GROUPS)
        posterior, observed = self._groups(), Observed.read(X, y, sample_weight, self.classes_)
        more = self._more_groups(observed, wanted, generator(random_state))
        return compat.inference_data(posterior | more)

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one netCDF file, which `bayesclf.load` and ArviZ open."""
        from bayesclf._estimators.persistence import save

        save(self, path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {_CACHE: {}} if _CACHE in state else state

    def _html_repr(self) -> str:
        """What scikit-learn shows in Jupyter, unless it is set to display text."""
        if not self.__sklearn_is_fitted__():
            return display.card(repr(self), "Not fitted.")
        columns = f"{self.n_features_in_:,} column{'s' * (self.n_features_in_ != 1)}"
        fit = f"Fitted to {columns}, for {named('class', self.classes_)}."
        if not self._posteriors():
            return display.card(repr(self), fit)
        groups, most = self._sketch()._groups(), display.MOST_ROWS
        table = summarise(groups, self._constant_features(), 0.9, most + 1)
        more = ["summary() gives the rest."] * (len(table) > most)
        if self._method == "point":
            table = table[["mean"]].set_axis(["estimate"], axis=1)
            return display.card(repr(self), fit, table[:most], *more)
        table = table.iloc[:most, :4].set_axis(["mean", "sd", "90% from", "to"], axis=1)
        return display.card(repr(self), f"{fit} {self.diagnose()}", table, *more)

    def _weighted_score(self, X: Any, y: Any, sample_weight: Any) -> tuple[float, float]:
        total = read_weights(sample_weight, pd.RangeIndex(len(X))).sum()
        return self.score(X, y, sample_weight) * total, total

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit(X, y) first.")

    def _remember(self, classes: Array, shares: Array, width: int, names: Any) -> None:
        self.classes_, self._shares, self.n_features_in_, self._cache = classes, shares, width, {}
        self.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)

    @property
    def _method(self) -> str:
        return posteriors[0].method if (posteriors := self._posteriors()) else "point"

    @property
    def _prior_leak(self) -> float:
        """Roughly the nats by which a prior scaled to all the rows flatters leave-one-out."""
        return 0.0

    def _sketch(self, most_draws: int = 4_000) -> Self:
        """A copy with no more draws than is enough to look at."""

        def thin(model: Model, posterior: Posterior) -> Posterior:
            numbers = parameter_count(model) * len(self._posteriors())
            affordable = max(_LEAST_SKETCH_DRAWS, _SKETCH_NUMBERS // numbers)
            return posterior.thinned(model, min(most_draws, affordable))

        return self._with_posterior(thin)

    def _single_draws(self, count: int) -> Iterator[Self]:
        """Classifiers that each take one draw of the posterior for the truth."""
        rng = generator(0)

        def one(_: Model, posterior: Posterior) -> Posterior:
            return Posterior.point({name: v[0] for name, v in posterior.some(1, rng).items()})

        return (self._with_posterior(one) for _ in range(count))

    def _warn_of_bad_draws(self) -> None:
        if not (verdict := self.diagnose()):
            warn(f"The draws of {type(self).__name__} may mislead. {' '.join(verdict.reasons)}")

    def _log_shift(self, prevalence: Any) -> Array:
        """What to add to log scores (..., class) to have them under another prevalence."""
        if prevalence is None:
            return np.zeros(len(self.classes_))
        shares = read_shares(prevalence, self.classes_.tolist(), "The prevalence")
        return safe_log(shares) - np.log(self._shares)

    def _source(self, X: Any) -> Source:
        return as_source(X)

    def _normalised(self, X: Any, *, log: bool) -> tuple[Array, pd.Index]:
        self._check_fitted()
        source = self._source(X)
        scores = self._scores(X, source)
        return class_probabilities(scores, self._shares, source.index, log=log), source.index

    def _proba(self, X: Any, prevalence: Any) -> tuple[Array, pd.Index]:
        if prevalence is None:
            return self._normalised(X, log=False)
        return super()._proba(X, prevalence)

    def _log_proba(self, X: Any, prevalence: Any) -> tuple[Array, pd.Index]:
        log_p, index = self._normalised(X, log=True)
        if prevalence is None:
            return log_p, index
        log_p += self._log_shift(prevalence)
        if (impossible := np.isneginf(log_p).all(axis=1)).any():
            raise InputError(
                f"The prevalence is zero for every class that allows "
                f"{places(index, impossible)}. Give every class a positive share."
            )
        return log_normalise(log_p), index
