"""The classifier around a model that a user writes."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import wraps
from typing import TYPE_CHECKING, Any

from bayesclf._core.errors import InputError, UnavailableError, quietly, quote
from bayesclf._data.class_order import given_ranks
from bayesclf._data.source import as_source
from bayesclf._data.training import TrainingData
from bayesclf._estimators.classifier import Classifier
from bayesclf._estimators.generative import GenerativeMixin
from bayesclf._models.custom.definition import CustomModel
from bayesclf._models.custom.model import Custom
from bayesclf._models.custom.names import storable

if TYPE_CHECKING:
    import xarray as xr


def _if_generative(method: Callable[..., Any]) -> Any:
    """scikit-learn's `available_if` would hide the reason."""

    def bound(classifier: "CustomClassifier") -> Callable[..., Any]:
        fit: Any = classifier._optional_fit()
        definition = fit.model.definition if fit else classifier.model
        if not getattr(definition, "generative", False):
            raise UnavailableError(
                f"{method.__name__} needs a density of the features, and "
                f"{type(definition).__name__} describes only the class. Observe x too in build, "
                "and set generative = True."
            )

        @wraps(method.__get__(classifier))
        def call(X: Any, *args: Any, **kwargs: Any) -> Any:
            classifier._check_density(X)
            return method(classifier, X, *args, **kwargs)

        return call

    return property(bound, doc=method.__doc__)


class CustomClassifier(Classifier):
    """A classifier made from a PyMC model of your own.

    Write the model as a `CustomModel`, and this class gives it the predictions, decisions and
    checks of the other classifiers. Each fit first checks that the model's class scores match its
    PyMC likelihood. A generative model also has the methods `score_samples` and `novelty`, which
    work as those of `QDA` do.

    Parameters
    ----------
    model : CustomModel
        An instance of your subclass.
    order : list, optional
        The classes from lowest to highest. With it, or with an ordered Categorical as `y`, the
        model sees its `y`, its scores and the dimension "class" in that order. The columns of
        `predict_proba` still follow `classes_`.
    missing : {"error", "impute"}, default="error"
        Whether to refuse missing cells, or to fill in the training mean.
    method : {"map", "laplace", "mcmc"}, default="map"
        How to fit: the posterior mode over the model's own variables, draws from the Laplace
        approximation corrected by importance resampling, or draws by NUTS.
    draws : int, default=1000
        The number of posterior draws in each chain.
    chains : int, default=4
        The number of chains.
    random_state : int or NumPy generator, optional
        Makes the draws reproducible.
    progress : bool, default=True
        Whether long work shows a progress bar in a terminal or notebook.
    sample_kwargs : dict, optional
        Arguments of `pm.sample` for "mcmc", such as `target_accept`, `tune` or `nuts_sampler`.

    Attributes
    ----------
    params_ : xarray.Dataset
        The estimates or posterior means of the model's variables.
    idata_ : InferenceData or DataTree
        The posterior draws, for ArviZ.
    prior_ : str
        Always "custom".
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels, in the order of the columns of `predict_proba`.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` had any.

    Examples
    --------
    >>> import pymc as pm
    >>> import bayesclf as bc
    >>> class Probit(bc.CustomModel):
    ...     linear = ("bias", "weights")
    ...
    ...     def build(self, x, y, classes):
    ...         bias = pm.Normal("bias", 0, 3)
    ...         weights = pm.Normal("weights", 0, 1.5, dims="input")
    ...         p = pm.math.invprobit(bias + x @ weights)
    ...         pm.Bernoulli("y", p=p, observed=y)
    >>> X, y = [[1], [2], [3], [4], [5], [6]], [0, 0, 1, 0, 1, 1]
    >>> clf = bc.CustomClassifier(Probit()).fit(X, y)
    >>> clf.predict_proba([[5]]).round(2)
    array([[0.19, 0.81]])
    """

    _kind, _model_type = "custom", Custom
    _methods = ("map", "laplace", "mcmc")

    def __init__(
        self,
        model: Any,
        *,
        order: Any = None,
        missing: str = "error",
        method: str = "map",
        draws: int = 1000,
        chains: int = 4,
        random_state: Any = None,
        progress: bool = True,
        sample_kwargs: dict[str, Any] | None = None,
    ) -> None:
        self.model = model
        self.order = order
        self.missing = missing
        self.method = method
        self.draws = draws
        self.chains = chains
        self.random_state = random_state
        self.progress = progress
        self.sample_kwargs = sample_kwargs

    score_samples = _if_generative(GenerativeMixin.score_samples)
    novelty = _if_generative(GenerativeMixin.novelty)

    @property
    def params_(self) -> "xr.Dataset":
        """The estimates or posterior means, as a Dataset with the model's own dimensions."""
        dims = {dim for own in self._current_fit().model.dims.values() for dim in own}
        return super().params_.rename({storable(dim): dim for dim in dims if storable(dim) != dim})

    def _check_density(self, X: Any) -> None:
        fit = self._current_fit()
        fit.model.check_row_density()
        with quietly():
            fit.table(as_source(X))  # which refuses missing cells, unless they are to be imputed

    def _check_settings(self) -> None:
        super()._check_settings()
        if not isinstance(self.model, CustomModel):
            raise InputError(
                f"model={quote(self.model)} cannot be used. Give an instance of a subclass of "
                "bayesclf.CustomModel, as in CustomClassifier(Probit())."
            )

    def _make_model(self, training: TrainingData, prior: Any) -> Custom:
        ranks = given_ranks(training, self.order)
        # A copy, so that later changes to the user's object cannot reach the fit
        return Custom.from_data(training, deepcopy(self.model), self.missing, ranks)

    def _set_fit(self, fit: Any) -> None:
        super()._set_fit(replace(fit, settings=fit.settings.changed(model=fit.model.definition)))
        self.prior_ = "custom"
