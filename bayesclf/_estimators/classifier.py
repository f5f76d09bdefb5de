"""What every classifier offers once it can score rows."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

from bayesclf import _compat, _diagnostics, decision
from bayesclf._data.labels import places
from bayesclf._data.probabilities import read_shares
from bayesclf._data.source import Source, as_source
from bayesclf._errors import BayesclfError, InputError, NotFittedError, listing, warn
from bayesclf._files import PathLike
from bayesclf._numerics import Array, last_least, log_normalise, safe_log
from bayesclf._prediction import class_log_probabilities

if TYPE_CHECKING:
    import xarray as xr

# Built on first use, and left out of pickles because they do not cross ArviZ versions.
_CACHE = "_cache"


class Classifier(ClassifierMixin, BaseEstimator, ABC):
    _kind: ClassVar[str]  # its name in model files and on the command line

    classes_: Array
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

    def predict_log_proba(self, X: Any, prevalence: Any = None) -> Array:
        """The log of `predict_proba`, exact even where that underflows to zero."""
        return self._log_proba(X, prevalence)[0]

    def predict_proba(self, X: Any, prevalence: Any = None) -> Array:
        """Posterior predictive probabilities (row, class), in the order of `classes_`.

        Parameters
        ----------
        X : table of shape (row, column)
        prevalence : mapping, optional
            `{class: share}` where the rows come from, if that differs from the training data.
        """
        return np.exp(self._log_proba(X, prevalence)[0])

    def predict(self, X: Any) -> Array:
        """The most probable class of each row. A tie goes to the last of the tied classes."""
        error = -np.expm1(self._log_proba(X, None)[0])
        return self.classes_[last_least(error, error)]

    def decision_function(self, X: Any) -> Array:
        """The log-odds (row,) of the second of two classes, or log probabilities (row, class)."""
        log_p = self._log_proba(X, None)[0]
        return log_p[:, 1] - log_p[:, 0] if len(self.classes_) == 2 else log_p

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`."""
        try:
            return super().score(X, y, sample_weight)
        except BayesclfError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The labels cannot be scored ({error}). Give one for each row, of the same type "
                f"as {listing(self.classes_)}."
            ) from error

    def decide(self, X: Any, loss: Any = None, prevalence: Any = None) -> pd.DataFrame:
        """The action of least expected loss for each row, with its risk.

        Parameters
        ----------
        X : table of shape (row, column)
        loss : LossMatrix, optional
            Rows are actions and columns are true classes. The default is the zero-one loss.
        prevalence : mapping, optional
            `{class: share}` where the rows come from, if that differs from the training data.

        Returns
        -------
        DataFrame
            As from `bayesclf.decide`, on the index of `X`.
        """
        log_p, index = self._log_proba(X, prevalence)
        return decision.decide(
            pd.DataFrame(np.exp(log_p), index, self.classes_), loss, classes=self.classes_
        )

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
            self._cache["idata"] = _compat.inference_data(self._groups())
        return self._cache["idata"]

    def summary(self, prob: float = 0.9) -> pd.DataFrame:
        """ArviZ's table of the free parameters.

        `lower` and `upper` bound the highest-density interval of mass `prob`. For a point
        estimate, `mean` is the estimate and the other columns are NaN.
        """
        self._check_fitted()
        return _diagnostics.summarise(self._groups()["posterior"], self._constant_features(), prob)

    def diagnose(self) -> _diagnostics.Diagnosis:
        """Whether the chains can be trusted: `.ok`, `.reasons`, and the worst figures."""
        self._check_fitted()
        return _diagnostics.diagnose(self._groups(), self._constant_features())

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one netCDF file, which `bayesclf.load` and ArviZ open."""
        from bayesclf._estimators.persistence import save

        save(self, path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {_CACHE: {}} if _CACHE in state else state

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit(X, y) first.")

    def _remember(self, classes: Array, shares: Array, width: int, names: Any) -> None:
        self.classes_, self._shares, self.n_features_in_, self._cache = classes, shares, width, {}
        self.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)

    def _warn_of_bad_chains(self) -> None:
        if not (verdict := self.diagnose()):
            warn(f"The draws of {type(self).__name__} may mislead. {' '.join(verdict.reasons)}")

    def _source(self, X: Any) -> Source:
        return as_source(X)

    def _log_proba(self, X: Any, prevalence: Any) -> tuple[Array, pd.Index]:
        self._check_fitted()
        source = self._source(X)
        log_p = class_log_probabilities(self._scores(X, source), self._shares, source.index)
        if prevalence is None:
            return log_p, source.index
        shares = read_shares(prevalence, self.classes_.tolist(), "The prevalence")
        log_p += safe_log(shares) - np.log(self._shares)
        if (impossible := np.isneginf(log_p).all(axis=1)).any():
            raise InputError(
                f"The prevalence is zero for every class that allows "
                f"{places(source.index, impossible)}. Give every class a positive share."
            )
        return log_normalise(log_p), source.index
