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
        """Fit the model to a table and its labels.

        If this fails, any earlier fit is kept. If the posterior draws fail the checks of
        `diagnose`, it warns.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            A pandas or polars DataFrame, an array or nested lists. Text columns are categories, and
            need no encoding. A Dask array or DataFrame is read partition by partition, if the model
            and its method allow that.
        y : sequence of shape (n_rows,)
            The class of each row, as text, whole numbers or booleans.
        sample_weight : sequence of shape (n_rows,), optional
            How many times each row counts. By default each counts once.

        Returns
        -------
        self
            The fitted classifier.

        Examples
        --------
        >>> import pandas as pd
        >>> import bayesclf as bc
        >>> X = pd.DataFrame({"age": [23, 35, 47, 59, 31, 64]})
        >>> X["plan"] = ["a", "a", "b", "b", "b", "a"]
        >>> clf = bc.LogisticRegression().fit(X, ["left", "left", "stayed"] * 2)
        >>> clf.classes_.tolist()
        ['left', 'stayed']
        >>> clf.params_["feature"].values.tolist()
        ['age', 'plan=b']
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
        """Build the PyMC model that defines this classifier, on the given rows.

        Use it to inspect the model, to change its prior, or to run a sampler of your own, whose
        draws `with_posterior` takes back. After a fit, the model has that fit's scaling and prior,
        so it matches `idata_`. Before a fit, it takes them from these rows.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to observe, usually the training rows. They must be in memory.
        y : sequence of shape (n_rows,)
            The true class of each row.
        sample_weight : sequence of shape (n_rows,), optional
            How many times each row counts. By default each counts once.

        Returns
        -------
        pymc.Model
            Its free variables are for standardised features. The variables of `params_` are there
            too, in the units of `X`. `class_probability` and `log_scores` can be asked for by name,
            but samplers do not store them.

        Examples
        --------
        >>> import pandas as pd
        >>> import bayesclf as bc
        >>> X = pd.DataFrame({"hours": [1, 2, 3, 4, 5, 6, 7, 8]})
        >>> y = ["fail", "fail", "fail", "pass", "fail", "pass", "pass", "pass"]
        >>> model = bc.LogisticRegression().pymc_model(X, y)
        >>> [variable.name for variable in model.free_RVs]
        ['bias', 'weights']
        >>> [variable.name for variable in model.observed_RVs]
        ['y']
        """
        if is_dask(X):
            raise InputError("A PyMC model holds its rows. Pass X.compute(), or a sample of it.")
        if not self.__sklearn_is_fitted__():
            return unfitted.pymc_model(self._plan(X, y, sample_weight, "PyMC model"))
        fit = self._current_fit("PyMC model")
        return outgoing.pymc_model(fit, Observed.read(X, y, sample_weight, fit.classes))

    def model_data(self, X: Any, y: Any = None, sample_weight: Any = None) -> dict[str, Array]:
        """Encode and scale new rows for `pm.set_data` on the model from `pymc_model`.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The new rows.
        y : sequence of shape (n_rows,), optional
            Their classes. Predictions need none, but without them any log-likelihood is -inf.
        sample_weight : sequence of shape (n_rows,), optional
            Their weights, for a model that was built with weights. It needs `y`.

        Returns
        -------
        dict
            An array for each of the model's data containers, by name.

        Examples
        --------
        >>> import pymc as pm
        >>> import pandas as pd
        >>> import bayesclf as bc
        >>> X = pd.DataFrame({"hours": [1, 2, 3, 4, 5, 6, 7, 8]})
        >>> y = ["fail", "fail", "fail", "pass", "fail", "pass", "pass", "pass"]
        >>> clf = bc.LogisticRegression().fit(X, y)
        >>> model = clf.pymc_model(X, y)
        >>> new = pd.DataFrame({"hours": [4.5, 9]})
        >>> pm.set_data(clf.model_data(new), model=model)
        >>> int(model.dim_lengths["row"].eval())
        2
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
        """Return a fitted copy that predicts, decides and saves with draws from any sampler.

        The usual call is `clf.with_posterior(pm.sample(model=clf.pymc_model(X, y)))`. This
        classifier must be fitted, and stays as it is.

        Parameters
        ----------
        trace : InferenceData, DataTree or Dataset
            Draws from this fit's `pymc_model`, or from a model with the same variables and another
            prior. A trace of another model, or of other columns or scales, is refused.

        Returns
        -------
        classifier
            A new classifier of the same type.

        Examples
        --------
        Here the draws come from a second fit, and give the point estimate intervals:

        >>> from sklearn.datasets import load_breast_cancer
        >>> import bayesclf as bc
        >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
        >>> X = X[["mean radius", "mean texture"]]
        >>> y = y.map({0: "malignant", 1: "benign"})
        >>> clf = bc.LogisticRegression().fit(X, y)
        >>> other = bc.LogisticRegression(method="laplace", random_state=0)
        >>> trace = other.fit(X, y).idata_
        >>> clf.with_posterior(trace).summary()[["mean", "sd"]][:2].round(1)
                            mean   sd
        coef[mean radius]    1.1  0.1
        coef[mean texture]   0.2  0.0
        """
        from bayesclf._inference.exchange.incoming import with_trace

        other = copy(self)
        other._set_fit(with_trace(self._current_fit(), trace))
        other._warn_of_bad_draws()
        return other

    def recalibrate(
        self, X: Any, y: Any, sample_weight: Any = None, *, slope: bool = True
    ) -> Recalibrated:
        """Correct the probabilities on new rows, and return the result as a new classifier.

        The new log-odds are an intercept plus a slope times the old ones, both estimated by maximum
        likelihood. This classifier stays as it is.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            Rows that the classifier was not fitted to, such as those of a new site.
        y : sequence of shape (n_rows,)
            The true class of each row.
        sample_weight : sequence of shape (n_rows,), optional
            How many times each row counts. By default each counts once.
        slope : bool, default=True
            Whether to estimate the slope. If False, only the intercept is estimated, which needs
            fewer rows.

        Returns
        -------
        Recalibrated
            The corrected classifier.

        Examples
        --------
        Naive Bayes is too sure of itself on these correlated columns, so the slope is far below 1:

        >>> from sklearn.datasets import load_breast_cancer
        >>> import bayesclf as bc
        >>> X, y = load_breast_cancer(return_X_y=True)
        >>> clf = bc.NaiveBayes().fit(X[::2], y[::2])
        >>> clf.recalibrate(X[1::2], y[1::2]).summary().round(2)
                   estimate    se  lower  upper
        intercept     -0.18  0.33  -0.83   0.47
        slope          0.13  0.02   0.09   0.17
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
        """Simulate from the prior, to see what it implies before any fit.

        It follows the present settings, as a new fit would. The classifier need not be fitted.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The training rows, from which the prior takes its scale. They must be in memory.
        y : sequence of shape (n_rows,)
            The true class of each row.
        sample_weight : sequence of shape (n_rows,), optional
            How many times each row counts. By default each counts once.
        draws : int, default=500
            The number of draws from the prior.
        random_state : int or NumPy generator, optional
            Makes the draws reproducible.

        Returns
        -------
        InferenceData or DataTree
            ArviZ's container. Its group "prior" has the parameters, in the units of `X`.
            "prior_predictive" has each row's `class_probability`, simulated classes `y`, and for a
            generative model simulated features `x`.

        Examples
        --------
        >>> import pandas as pd
        >>> import bayesclf as bc
        >>> X = pd.DataFrame({"hours": [1, 2, 3, 4, 5, 6, 7, 8]})
        >>> y = ["fail", "fail", "fail", "pass", "fail", "pass", "pass", "pass"]
        >>> simulated = bc.LogisticRegression().prior_predictive(X, y)
        >>> dict(simulated["prior_predictive"]["class_probability"].sizes)
        {'chain': 1, 'draw': 500, 'row': 8, 'class': 2}
        """
        check_count("draws", draws)
        if is_dask(X):
            raise InputError(
                "Draws for each row need rows in memory. Pass a sample of X.compute()."
            )
        plan = self._plan(X, y, sample_weight, "prior")
        return unfitted.prior_predictive(plan, draws, generator(random_state))

    def prior_summary(self) -> str:
        """Describe the prior that the fit used, with the scales that it took from the data.

        Returns
        -------
        str
            Several lines of text, to print.

        Examples
        --------
        >>> import pandas as pd
        >>> import bayesclf as bc
        >>> X = pd.DataFrame({"hours": [1, 2, 3, 4, 5, 6, 7, 8]})
        >>> y = ["fail", "fail", "fail", "pass", "fail", "pass", "pass", "pass"]
        >>> print(bc.LogisticRegression().fit(X, y).prior_summary())
        log-odds at the average row ~ Normal(0, 5)
        coef of the log-odds ~ Normal(0, 2.5 / sd)
        sd: hours 2.291
        """
        fit = self._current_fit()
        lines = fit.model.describe_prior()
        if fit.posterior.method == "imported":
            lines = ["The draws came from with_posterior, and may have had another prior.", *lines]
        return "\n".join(lines)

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

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict` on labelled rows.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to predict, with the columns that the classifier was fitted to.
        y : sequence of shape (n_rows,)
            The true class of each row.
        sample_weight : sequence of shape (n_rows,), optional
            How many times each row counts. By default each counts once.

        Returns
        -------
        float
            The proportion of rows whose class is predicted correctly.
        """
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
        """The estimates or posterior means, as an xarray Dataset in the units of `X`."""
        return self._current_fit().groups()["posterior"].mean(("chain", "draw"))

    @property
    def idata_(self) -> Any:
        """The posterior draws, for ArviZ.

        It is an `InferenceData` under ArviZ 0 and a `DataTree` under ArviZ 1. It has the variables
        of `params_` and the free variables of `pymc_model`. A point estimate is stored as a single
        draw.
        """
        self._check_fitted()
        if "idata" not in self._cache:
            groups = outgoing.groups_with_free_variables(self._current_fit())
            self._cache["idata"] = compat.inference_data(groups)
        return self._cache["idata"]

    def summary(self, prob: float = 0.9) -> pd.DataFrame:
        """Return a table of the parameters, with their intervals and ArviZ's diagnostics.

        For a point estimate, `mean` is the estimate and the other columns are NaN, except that
        after `method="mle"`, `sd` is the standard error and the interval is Wald's. Draws from
        `method="laplace"` have no R-hat, and their effective sample sizes allow for repeated draws.

        A smooth curve, a pair of columns or a formula's group term takes one row, `term_sd`. That
        is the standard deviation, over the training rows, of what the term adds to the log-odds.

        Parameters
        ----------
        prob : float, default=0.9
            The probability that each interval holds.

        Returns
        -------
        DataFrame
            A row for each free parameter. It has the posterior `mean` and `sd`, the highest-density
            interval from `lower` to `upper`, and the diagnostics `mcse_mean`, `ess_bulk`,
            `ess_tail` and `r_hat`.

        Examples
        --------
        >>> from sklearn.datasets import load_breast_cancer
        >>> import bayesclf as bc
        >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
        >>> X = X[["mean radius", "mean texture"]]
        >>> y = y.map({0: "malignant", 1: "benign"})
        >>> clf = bc.LogisticRegression(method="mle").fit(X, y)
        >>> clf.summary(0.95)[["mean", "sd", "lower", "upper"]].round(2)
                             mean    sd  lower  upper
        coef[mean radius]    1.06  0.10   0.86   1.26
        coef[mean texture]   0.22  0.04   0.15   0.29
        intercept          -19.85  1.77 -23.33 -16.37
        """
        fit = self._current_fit()
        table = diagnostics.summarise(summary_groups(fit), fit.design.constant_features, prob)
        return with_wald_intervals(table, fit, prob)

    def diagnose(self) -> diagnostics.Diagnosis:
        """Check whether the posterior draws can be trusted.

        This checks the computation, not whether the model suits the data. A point estimate always
        passes.

        Returns
        -------
        Diagnosis
            The verdict, which prints as a sentence and is true if `ok` is. Each figure is the worst
            over the parameters and chains, or None if the method has no such figure.

            - `ok`: whether every check passed.
            - `reasons`: a sentence for each check that failed, with what to do next.
            - `r_hat`: the largest R-hat, which should be at most 1.01.
            - `ess_bulk`, `ess_tail`: the least effective sample sizes, which should reach 400.
            - `divergences`: the number of divergent transitions of NUTS, which should be 0.
            - `bfmi`: the least energy diagnostic of NUTS, which should reach 0.3.
            - `pareto_k`: for "laplace", that of the importance weights; at most 0.7 is good.
            - `note`: anything that could not be checked.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> import bayesclf as bc
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> verdict = bc.LDA(method="exact").fit(X, y).diagnose()
        >>> verdict.ok
        True
        >>> print(verdict)
        Ok: the exact posterior, with 4000 independent draws.
        """
        self._check_fitted()
        if "diagnosis" not in self._cache:
            fit = self._optional_fit()
            self._cache["diagnosis"] = diagnostics.diagnose(fit) if fit else diagnostics.Diagnosis()
        return self._cache["diagnosis"]

    def prior_sensitivity(
        self, X: Any, y: Any, loss: Any = None, *, factor: float = 4.0, sample_weight: Any = None
    ) -> pd.DataFrame:
        """Refit under a weaker and a stronger prior, and report what changes.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The training rows.
        y : sequence of shape (n_rows,)
            The true class of each row.
        loss : LossMatrix, optional
            The loss under which decisions are compared. The default is the zero-one loss.
        factor : float, default=4.0
            The prior's strength (its pseudo-observations, smoothing or precision) is divided and
            multiplied by this.
        sample_weight : sequence of shape (n_rows,), optional
            How many times each row counts. By default each counts once.

        Returns
        -------
        DataFrame
            A row for each of the two priors, with these columns:

            - `mean_change`, `max_change`: how far the rows' probabilities move.
            - `changed_decisions`: the proportion of rows whose action changes.
            - `max_shift`, `parameter`: the largest move of any parameter's median, in posterior
              standard deviations, and which parameter that is.
            - `sensitive`: whether a probability moved by over 0.1, or a parameter by over 1.

        Examples
        --------
        Even with only eight rows, no probability moves by as much as 0.1:

        >>> import pandas as pd
        >>> import bayesclf as bc
        >>> X = pd.DataFrame({"hours": [1, 2, 3, 4, 5, 6, 7, 8]})
        >>> y = ["fail", "fail", "fail", "pass", "fail", "pass", "pass", "pass"]
        >>> clf = bc.LogisticRegression().fit(X, y)
        >>> clf.prior_sensitivity(X, y)[["max_change", "sensitive"]].round(2)
                  max_change  sensitive
        prior
        weaker          0.05      False
        stronger        0.09      False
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
        """Return `idata_` with the further groups that ArviZ's predictive checks need.

        In the posterior predictive, `y` is drawn given each row's features, and a generative
        model's `x` is drawn given each row's class. The log-likelihood `y` is log p(y | x), so pass
        `var_name="y"` to `arviz.compare`. A generative model also has its joint log-likelihood, as
        `x_and_y`. Classes and levels appear as their positions.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to simulate and score, usually the training rows.
        y : sequence of shape (n_rows,)
            The true class of each row.
        groups : str or list of str, optional
            Any of "prior", "prior_predictive", "posterior_predictive", "log_likelihood" and
            "log_prior". By default it adds them all. The group "observed_data" is always added.
        sample_weight : sequence of shape (n_rows,), optional
            How many times each row counts. By default each counts once.
        random_state : int or NumPy generator, optional
            Makes the draws reproducible.

        Returns
        -------
        InferenceData or DataTree
            The container of the installed version of ArviZ.

        Examples
        --------
        >>> import pandas as pd
        >>> import bayesclf as bc
        >>> X = pd.DataFrame({"hours": [1, 2, 3, 4, 5, 6, 7, 8]})
        >>> y = ["fail", "fail", "fail", "pass", "fail", "pass", "pass", "pass"]
        >>> clf = bc.LDA(method="exact", random_state=0).fit(X, y)
        >>> idata = clf.to_arviz(X, y, groups="log_likelihood")
        >>> dict(idata["log_likelihood"]["y"].sizes)
        {'chain': 4, 'draw': 1000, 'row': 8}
        """
        fit = self._current_fit()
        wanted = list(groups) if isinstance(groups, list | tuple | set) else [groups]
        for name in wanted:
            check_option("groups", name, GROUPS)
        observed = Observed.read(X, y, sample_weight, fit.classes)
        more = more_groups(fit, observed, wanted, generator(random_state))
        return compat.inference_data(outgoing.groups_with_free_variables(fit) | more)

    def save(self, path: PathLike) -> None:
        """Write the fitted classifier to one netCDF file.

        `bayesclf.load` opens the file in this and any later release, and ArviZ can read its draws.
        See docs/reference/file-format.md.

        Parameters
        ----------
        path : str or path
            The file to write.

        Examples
        --------
        >>> import pandas as pd
        >>> import bayesclf as bc
        >>> X = pd.DataFrame({"hours": [1, 2, 3, 4, 5, 6, 7, 8]})
        >>> y = ["fail", "fail", "fail", "pass", "fail", "pass", "pass", "pass"]
        >>> bc.LDA().fit(X, y).save("model.nc")
        >>> bc.load("model.nc").predict(X[:2]).tolist()
        ['fail', 'fail']
        """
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
