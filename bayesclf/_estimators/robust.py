"""Discriminant analysis that gives outliers little weight."""

from typing import Any

from bayesclf._core.errors import InputError, check_number, quote
from bayesclf._data.training import TrainingData
from bayesclf._estimators.classifier import Classifier
from bayesclf._estimators.generative import GenerativeMixin
from bayesclf._models.robust.model import Robust
from bayesclf._models.shared.many_levels import without_many_levels
from bayesclf.priors import Dirichlet, NormalInverseWishart


class RobustDiscriminant(GenerativeMixin, Classifier):
    """QDA or LDA with Student-t classes, so that gross outliers get little weight.

    It suits measurements rather than categories, since it takes a rare level for an outlier.
    Missing cells are integrated out.

    Parameters
    ----------
    shared : bool, default=False
        Whether all the classes have one scale matrix, as in LDA.
    df : float, optional
        The degrees of freedom; fewer give heavier tails. By default they are learnt from the data.
        Under a flat prior, where they may have no estimate, the default is 4.
    {settings}

    Attributes
    ----------
    params_ : xarray.Dataset
        The estimates of `class_prior`, `location` and `scale_matrix`, and of `df` unless that is
        given.
    {attributes}

    Examples
    --------
    One wild value drags QDA's mean of class "a" far away, but hardly moves the robust estimate:

    >>> import bayesclf as bc
    >>> X = [[1], [2], [3], [2], [100], [6], [7], [8], [7], [7]]
    >>> y = ["a"] * 5 + ["b"] * 5
    >>> bc.QDA().fit(X, y).params_["mean"].values.round(1).tolist()
    [[21.6], [7.0]]
    >>> robust = bc.RobustDiscriminant().fit(X, y)
    >>> robust.params_["location"].values.round(1).tolist()
    [[2.0], [7.0]]
    """

    _kind, _model_type = "robust", Robust
    _prior_types = (NormalInverseWishart, Dirichlet)
    _methods = ("mle", "map", "laplace", "mcmc")

    def __init__(
        self,
        *,
        shared: bool = False,
        df: float | None = None,
        method: str = "map",
        prior: Any = "weak",
        engine: str = "auto",
        draws: int = 1000,
        chains: int = 4,
        random_state: Any = None,
        progress: bool = True,
        sample_kwargs: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(
            method=method,
            prior=prior,
            engine=engine,
            draws=draws,
            chains=chains,
            random_state=random_state,
            progress=progress,
            sample_kwargs=sample_kwargs,
        )
        self.shared = shared
        self.df = df

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.shared not in (True, False):
            raise InputError(f"shared={quote(self.shared)} cannot be used. Give True or False.")
        if self.df is not None:
            check_number("df", self.df)

    def _usable(self, training: TrainingData, prior: Any) -> TrainingData:
        if prior != "weak":
            return training
        return without_many_levels(training, "RobustDiscriminant", linear=False)

    def _make_model(self, training: TrainingData, prior: Any) -> Robust:
        return Robust.from_data(training, prior, shared=bool(self.shared), df=self.df)
