"""A fitted classifier whose probabilities are mended on new rows."""

from copy import copy, deepcopy
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import _safe_indexing

from bayesclf._core import display
from bayesclf._core.errors import (
    InputError,
    NotFittedError,
    UnavailableError,
    check_share,
    named,
    quietly,
    quote,
    warn,
)
from bayesclf._core.numerics import Array, batches
from bayesclf._data.labels import label_to_str
from bayesclf._data.probabilities import prevalence_shift
from bayesclf._data.source import foreign_source, is_dask
from bayesclf._data.targets import read_targets, read_truth
from bayesclf._estimators import predictor
from bayesclf._estimators.explaining import Explained
from bayesclf._estimators.predictor import Predictor
from bayesclf._inference import archive, diagnostics
from bayesclf._inference.explanation.outcome import class_ranks
from bayesclf._inference.explanation.shares import Correction
from bayesclf._inference.predictive.probabilities import shifted
from bayesclf._inference.predictive.unknown_cells import only_parameter_doubt
from bayesclf._inference.same_rows import are_training_rows
from bayesclf._io.files import PathLike
from bayesclf._io.model_file import Archive
from bayesclf._models.recalibration import draws, stored
from bayesclf._models.recalibration.model import (
    NoEstimateError,
    NoSlopeError,
    Recalibration,
    log_probabilities,
)
from bayesclf.decision._uncertainty import DrawSource, RowDraws

if TYPE_CHECKING:
    import pymc as pm

_ROWS_FOR_DRAWS = 2_000


class Recalibrated(Predictor, ClassifierMixin, BaseEstimator):
    """A fitted classifier whose probabilities are corrected on new rows.

    The new log-odds are an intercept plus a slope times the original's, which is known as logistic
    recalibration. With more than two classes, each has an intercept and they share the slope. The
    result predicts, decides and saves as other classifiers do, and gives intervals if the original
    has a posterior. Its `score` is scikit-learn's, the accuracy of `predict`.

    For bayesclf's own classifiers, `classifier.recalibrate(X, y)` makes and fits one in a single
    step.

    Parameters
    ----------
    classifier : fitted classifier
        The original, from any library. It is never refitted, so give `fit` rows that it has not
        seen.
    slope : bool, default=True
        Whether to estimate the slope too. If False, only the general level of the probabilities
        changes.

    Attributes
    ----------
    classifier_ : classifier
        A copy of the original, as it was when `fit` was called.
    classes_ : ndarray of shape (n_classes,)
        The original's class labels.
    n_features_in_, feature_names_in_
        Those of the original, if it has them.

    Examples
    --------
    Naive Bayes is too sure of itself here, and the correction lowers its log loss on rows that
    neither step has seen:

    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.metrics import log_loss
    >>> import bayesclf as bc
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> original = bc.NaiveBayes().fit(X[::3], y[::3])
    >>> corrected = bc.Recalibrated(original).fit(X[1::3], y[1::3])
    >>> for clf in (original, corrected):
    ...     print(f"{log_loss(y[2::3], clf.predict_proba(X[2::3])):.2f}")
    1.32
    0.31
    """

    def __init__(self, classifier: Any, *, slope: bool = True) -> None:
        self.classifier = classifier
        self.slope = slope

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Estimate the correction from new rows, by maximum likelihood.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            Rows that the original was not fitted to. They must include every class.
        y : sequence of shape (n_rows,)
            The true class of each row.
        sample_weight : sequence of shape (n_rows,), optional
            How many times each row counts. By default each counts once.

        Returns
        -------
        self
            The fitted classifier.
        """
        base = self.classifier
        if not (hasattr(base, "predict_proba") and hasattr(base, "classes_")):
            raise NotFittedError(
                f"{quote(base)} gives no probabilities to recalibrate. Give a fitted classifier."
            )
        # A copy, so that fitting the original again cannot change this one.
        base = copy(base) if isinstance(base, Predictor) else deepcopy(base)
        model, X = self._model_of(base, X, y, sample_weight)
        sizes = np.bincount(model.truth, model.weights, len(base.classes_))
        if not sizes.all():
            raise InputError(
                f"These rows have none of {named('class', base.classes_[sizes == 0])}, so cannot "
                "show how likely it is. Recalibrate on rows of every class."
            )
        try:
            estimate = model.estimate()
        except NoEstimateError as error:
            remedy = "Use a model that is never certain, such as one with a prior."
            if isinstance(error, NoSlopeError):
                remedy = "Use more rows, or slope=False to mend the intercept alone."
            raise InputError(
                f"These rows give no recalibration, since {error}. {remedy}"
            ) from error
        if estimate.parameters[-1] <= 0:
            warn(
                f"The slope is {estimate.parameters[-1]:.3g}, so the new probabilities reverse the "
                "old ones' order. Check the labels, or fit a new model to these rows."
            )
        fit = _fit_of(base)
        if fit is not None and are_training_rows(fit, X, model.truth, model.weights):
            warn(
                "These are the rows that the classifier was fitted to, which cannot show how its "
                "probabilities do on others. Recalibrate on rows that it has not seen."
            )
        arrays = estimate._asdict() | {"shares": sizes / sizes.sum()}
        if fit is None or fit.posterior.method != "point":
            arrays |= _parameter_draws(base, X, model, estimate)
        self._set_correction(base, arrays)
        return self

    def recalibrate(
        self, X: Any, y: Any, sample_weight: Any = None, *, slope: bool = True
    ) -> "Recalibrated":
        """Recalibrate the original classifier on other rows, in place of this correction.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            Rows that the original was not fitted to.
        y : sequence of shape (n_rows,)
            The true class of each row.
        sample_weight : sequence of shape (n_rows,), optional
            How many times each row counts. By default each counts once.
        slope : bool, default=True
            Whether to estimate the slope as well as the intercept.

        Returns
        -------
        Recalibrated
            A new classifier. This one stays as it is.
        """
        self._check_fitted()
        return Recalibrated(self.classifier_, slope=slope).fit(X, y, sample_weight)

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """Return a table of the correction's intercepts and slope.

        Each intercept is that of a class's log-odds against the first class. An intercept of 0 and
        a slope of 1 leave the probabilities unchanged.

        Parameters
        ----------
        prob : float, default=0.95
            The confidence level of the intervals.

        Returns
        -------
        DataFrame
            Each `estimate`, its standard error `se`, and Wald's interval from `lower` to `upper`.
        """
        self._check_fitted()
        check_share("prob", prob)
        estimate, se = self._arrays["parameters"], np.sqrt(np.diag(self._arrays["covariance"]))
        names = [f"intercept[{label_to_str(label)}]" for label in self.classes_[1:]]
        names = ["intercept"] if len(names) == 1 else names
        reach = ndtri((1 + prob) / 2) * se
        table = {"estimate": estimate, "se": se, "lower": estimate - reach}
        return pd.DataFrame(table | {"upper": estimate + reach}, [*names, "slope"])

    def decision_function(self, X: Any) -> Array:
        """Return the log-odds for two classes, or the log probabilities for more.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to predict, with the columns that the classifier was fitted to.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            For two classes, the log-odds of `classes_[1]`. For more, `predict_log_proba(X)`.
        """
        log_p = self.predict_log_proba(X)
        return log_p[:, 1] - log_p[:, 0] if len(self.classes_) == 2 else log_p

    def diagnose(self) -> diagnostics.Diagnosis:
        """Check the draws of the original classifier, which this one uses.

        Returns
        -------
        Diagnosis
            The result of the original's `diagnose`. It passes if the original has no such method.
        """
        self._check_fitted()
        return getattr(self.classifier_, "diagnose", diagnostics.Diagnosis)()

    def pymc_model(self, X: Any, y: Any, sample_weight: Any = None) -> "pm.Model":
        """Build the PyMC model of the correction, given the original's probabilities.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to observe.
        y : sequence of shape (n_rows,)
            The true class of each row.
        sample_weight : sequence of shape (n_rows,), optional
            How many times each row counts. By default each counts once.

        Returns
        -------
        pymc.Model
            The model of the intercepts and the slope.
        """
        base = getattr(self, "classifier_", self.classifier)
        model, _ = self._model_of(base, X, y, sample_weight)
        return model.build([*map(label_to_str, self.classifier.classes_)])

    def save(self, path: PathLike) -> None:
        """Write the classifier and its correction to one file, which `bayesclf.load` opens.

        If the original is a `Stack` or comes from another library, use pickle instead.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
        self._save(path, None)

    def __sklearn_clone__(self) -> "Recalibrated":
        """The original stays fitted, so that cross-validation refits the correction alone."""
        return type(self)(self.classifier, slope=self.slope)

    def _html_repr(self) -> str:
        title = f"Recalibrated {type(self.classifier).__name__}"
        return display.card(title, self.summary() if hasattr(self, "classes_") else "Not fitted.")

    def _save(self, path: PathLike, reading: Any) -> None:
        self._check_fitted()
        if (fit := _fit_of(self.classifier_)) is None:
            raise UnavailableError(
                f"A {type(self.classifier_).__name__} has no file format, so neither has its "
                "recalibration. Pickle it instead."
            )
        archive.save(fit, path, reading, more=stored.to_archive(self._arrays))

    @classmethod
    def _restored(cls, base: Any, file: Archive) -> "Recalibrated":
        arrays = stored.from_archive(file, len(base.classes_), _fit_of(base).posterior.size)
        restored = cls(base, slope=bool(arrays["covariance"][-1, -1]))
        restored._set_correction(base, arrays)
        return restored

    def _model_of(self, base: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Recalibration, Any]:
        """For the rows of positive weight; and those rows."""
        if not isinstance(self.slope, bool | np.bool_):
            raise InputError(f"slope={quote(self.slope)} cannot be used. Give True or False.")
        if is_dask(X):
            raise InputError("Recalibration needs rows in memory. Pass X.compute(), or a sample.")
        index = foreign_source(X).index
        labels, weights = read_targets(X, y, sample_weight, index)
        if not (keep := weights > 0).all():
            X, labels, weights, index = _rows(X, keep), labels[keep], weights[keep], index[keep]
        truth = read_truth(labels, index, base.classes_)
        return Recalibration(_log_q(base, X), truth, weights, None if self.slope else 1.0), X

    def _set_correction(self, base: Any, arrays: dict[str, Array]) -> None:
        self.classifier_, self.classes_, self._arrays = base, base.classes_, arrays
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(base, name):
                setattr(self, name, getattr(base, name))

    def _check_fitted(self) -> None:
        if not hasattr(self, "classes_"):
            raise NotFittedError("This Recalibrated is not fitted. Call fit(X, y) on new rows.")

    def _corrected(self, log_q: Array, prevalence: Any, index: pd.Index) -> Array:
        log_p = log_probabilities(self._arrays["parameters"], log_q)
        if prevalence is None:
            return log_p
        shift = prevalence_shift(prevalence, self.classes_, self._arrays["shares"])
        return shifted(log_p, shift, index)

    def _probabilities(self, X: Any, prevalence: Any, *, log: bool) -> tuple[Array, pd.Index]:
        self._check_fitted()
        index = foreign_source(X).index
        log_p = self._corrected(_log_q(self.classifier_, X), prevalence, index)
        return log_p if log else np.exp(log_p), index

    def _explained(self) -> Explained:
        self._check_fitted()
        if not isinstance(self.classifier_, Predictor):
            raise UnavailableError(
                f"The log-odds of a {type(self.classifier_).__name__} cannot be split into terms, "
                "so neither can their recalibration. Use one of bayesclf's classifiers."
            )
        fit, earlier = self.classifier_._explained()
        if len(fit.classes) > 2 and (len(fit.members) > 1 or class_ranks(fit) is not None):
            raise UnavailableError(
                "Recalibration acts on each class's probability, after which the odds of an "
                "ordinal or one-vs-rest model are not a sum of terms. Ask the original, "
                "classifier_."
            )
        parameters = self._arrays["parameters"]
        intercepts, slope = np.append(0.0, parameters[:-1]), float(parameters[-1])
        if earlier:
            intercepts, slope = intercepts + slope * earlier.intercepts, slope * earlier.slope
        return Explained(fit, Correction(intercepts, slope))

    def _draw_source(self, X: Any, prevalence: Any) -> DrawSource | None:
        if "draws" not in self._arrays:
            return None
        source = self.classifier_._draw_source(X, None)
        with quietly():  # the mean probabilities have given any warning
            log_q = _log_q(self.classifier_, X)
        log_p = self._corrected(log_q, prevalence, foreign_source(X).index)
        parameters, slope = self._arrays["draws"], self._arrays["parameters"][-1]

        def some_rows(rows: slice) -> RowDraws:
            of_base, ess = source.draws(rows)
            return RowDraws(
                draws.of_rows(parameters, slope, log_q[rows], of_base, log_p[rows]), ess
            )

        numbers = source.numbers_per_row + 4 * len(self.classes_)
        return DrawSource(source.shape, numbers, some_rows, shows_progress=source.shows_progress)


def _fit_of(base: Any) -> Any:
    """None for a stack, and for a classifier from elsewhere."""
    return base._optional_fit() if hasattr(base, "_optional_fit") else None


def _log_q(base: Any, X: Any) -> Array:
    return np.asarray(predictor.log_probabilities(base, X), dtype=float)


def _rows(X: Any, chosen: Array) -> Any:
    source = foreign_source(X)
    cut_as_it_is = not source.is_sparse and (source.names is None or hasattr(X, "shape"))
    return _safe_indexing(X if cut_as_it_is else source.cells, np.flatnonzero(chosen))


def _parameter_draws(base: Any, X: Any, model: Recalibration, estimate: Any) -> dict[str, Array]:
    """One for each of the original's draws, if it has any. A sample of the rows is enough."""
    if not isinstance(base, Predictor):
        return {}
    rng = np.random.default_rng(0)
    chosen = rng.permutation(len(model.truth)) < _ROWS_FOR_DRAWS
    with quietly(), only_parameter_doubt():
        source = base._draw_source(_rows(X, chosen), None)
    if source is None or source.size == 1:
        return {}
    size, numbers = int(chosen.sum()), source.size * source.numbers_per_row
    of_base = (source.draws(rows).log_p for rows in batches(size, numbers))
    return {"draws": draws.of_parameters(model.rows(chosen), estimate, of_base, rng)}
