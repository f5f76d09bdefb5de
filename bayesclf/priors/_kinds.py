"""The priors, as values that check their own arguments."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

from bayesclf._core.errors import InputError, check_number, check_option, quote
from bayesclf._core.public_pickles import reduce_by_public_name


@dataclass(frozen=True, repr=False)
class _Prior:
    _kind: ClassVar[str]

    __reduce_ex__ = reduce_by_public_name

    def to_dict(self) -> dict[str, Any]:
        """Convert the prior to plain values that JSON can hold.

        Returns
        -------
        dict
            The prior's `kind` and its arguments. `from_dict` makes the prior from it again.
        """
        return {"kind": self._kind} | {name: _plain(v) for name, v in self._given().items()}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in self._given().items())})"

    def _given(self) -> dict[str, Any]:
        return {f.name: value for f in fields(self) if (value := getattr(self, f.name))}

    def _check_positive(self, *names: str) -> None:
        for name in names:
            check_number(name, getattr(self, name))

    def _read(self, name: str, read: Callable[[str, Any], Any]) -> None:
        """Keep a checked copy, which later changes to the user's object cannot reach."""
        if (value := getattr(self, name)) is not None:
            object.__setattr__(self, name, read(name, value))


@dataclass(frozen=True, kw_only=True, repr=False)
class Normal(_Prior):
    """Normal priors on the coefficients of logistic, ordinal and multilevel regression.

    The posterior mode under this prior is the estimate with a ridge (L2) penalty.

    Parameters
    ----------
    scale : float, default=2.5
        The prior standard deviation of the change in the log-odds, between any two classes, when a
        feature rises by one standard deviation. The prior mean is zero.
    intercept_scale : float, default=5.0
        The prior standard deviation of those log-odds at the average row.
    coef : mapping, optional
        `{feature: (mean, sd)}` in the units of `X`, which replaces `scale` for those features. Name
        them as `params_` does, such as "age" or "smoker=yes". With more than two classes, the sd is
        that of the log-odds between any two, and the mean must be 0.
    intercept : (mean, sd), optional
        A prior on `intercept_`, the log-odds where every feature is 0. It replaces
        `intercept_scale`.

    Examples
    --------
    If the slope is known to be near 0.5 per hour, eight rows hardly change that:

    >>> import pandas as pd
    >>> import bayesclf as bc
    >>> X = pd.DataFrame({"hours": [1, 2, 3, 4, 5, 6, 7, 8]})
    >>> y = ["fail", "fail", "fail", "pass", "fail", "pass", "pass", "pass"]
    >>> known = bc.priors.Normal(coef={"hours": (0.5, 0.1)})
    >>> bc.LogisticRegression(prior=known).fit(X, y).coef_.round(2)
    array([[0.52]])
    """

    scale: float = 2.5
    intercept_scale: float = 5.0
    coef: Any = None
    intercept: Any = None

    _kind = "normal"

    def __post_init__(self) -> None:
        self._check_positive("scale", "intercept_scale")
        self._read("coef", lambda name, given: _by_name(name, given, _mean_and_sd))
        self._read("intercept", _mean_and_sd)


@dataclass(frozen=True, kw_only=True, repr=False)
class StudentT(_Prior):
    """Student-t priors on the coefficients, whose heavy tails shrink large effects less.

    Parameters
    ----------
    df : float, default=3.0
        The degrees of freedom. 1 gives the Cauchy distribution.
    scale : float, default=2.5
        The scale of the change in the log-odds when a feature rises by one standard deviation.
    intercept_scale : float, default=5.0
        The standard deviation of the normal prior on the log-odds at the average row.

    Examples
    --------
    A large effect is shrunk less than under a normal prior of the same scale:

    >>> from sklearn.datasets import load_breast_cancer
    >>> import bayesclf as bc
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> X = X[["mean radius", "mean texture"]]
    >>> y = y.map({0: "malignant", 1: "benign"})
    >>> priors = [bc.priors.Normal(scale=0.5), bc.priors.StudentT(scale=0.5)]
    >>> for prior in priors:
    ...     print(bc.LogisticRegression(prior=prior).fit(X, y).coef_.round(2))
    [[0.77 0.18]]
    [[1.01 0.2 ]]
    """

    df: float = 3.0
    scale: float = 2.5
    intercept_scale: float = 5.0

    _kind = "student-t"

    def __post_init__(self) -> None:
        self._check_positive("df", "scale", "intercept_scale")


@dataclass(frozen=True, kw_only=True, repr=False)
class Laplace(_Prior):
    """Double-exponential priors on the coefficients, whose posterior mode is the lasso.

    The mode sets some coefficients to exactly zero. A column that has several coefficients, for its
    levels or for more than two classes, is kept or dropped as a whole, as in the group lasso. This
    prior needs `method="map"` or `method="mcmc"`; it has nothing to do with `method="laplace"`.

    Parameters
    ----------
    scale : float, default=1.0
        The prior mean of the absolute change in the log-odds when a feature rises by one standard
        deviation. A smaller scale drops more columns. For two classes, it is the `C` of
        scikit-learn's L1 logistic regression on standardised columns.
    intercept_scale : float, default=5.0
        The standard deviation of the normal prior on the log-odds at the average row.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> import bayesclf as bc
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> prior = bc.priors.Laplace(scale=0.01)
    >>> lasso = bc.LogisticRegression(prior=prior).fit(X, y)
    >>> X.columns[lasso.coef_[0] != 0].tolist()
    ['worst radius', 'worst concave points']
    """

    scale: float = 1.0
    intercept_scale: float = 5.0

    _kind = "laplace"

    def __post_init__(self) -> None:
        self._check_positive("scale", "intercept_scale")


@dataclass(frozen=True, kw_only=True, repr=False)
class Horseshoe(_Prior):
    """The regularised horseshoe prior, for when few of many columns matter.

    It shrinks most coefficients almost to zero, and leaves a few large. It needs `method="mcmc"`.

    Parameters
    ----------
    effects : float, optional
        A guess at how many columns matter. The default is a tenth of them, and at least 1. For D
        columns and N rows, it sets `global_scale` to `2 * effects / ((D - effects) * sqrt(N))`.
    global_scale : float, optional
        The global scale itself, in log-odds per standard deviation. Give this or `effects`, not
        both.
    slab_scale : float, default=2.0
        The scale of the Student-t prior that the largest effects roughly have.
    slab_df : float, default=4.0
        Its degrees of freedom.
    intercept_scale : float, default=5.0
        The standard deviation of the normal prior on the log-odds at the average row.

    Examples
    --------
    If about three of these 30 columns matter, the prior expects most slopes to be tiny. Simulating
    from the prior shows that without a fit:

    >>> from sklearn.datasets import load_breast_cancer
    >>> import bayesclf as bc
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> prior = bc.priors.Horseshoe(effects=3)
    >>> clf = bc.LogisticRegression(prior=prior, method="mcmc")
    >>> draws = clf.prior_predictive(X, y, random_state=0)["prior"]
    >>> slopes = draws["coef"] * X.std(axis=0)
    >>> round(float((abs(slopes) < 0.1).mean()), 1)
    0.9
    """

    effects: float | None = None
    global_scale: float | None = None
    slab_scale: float = 2.0
    slab_df: float = 4.0
    intercept_scale: float = 5.0

    _kind = "horseshoe"

    def __post_init__(self) -> None:
        given = [name for name in ("effects", "global_scale") if getattr(self, name) is not None]
        if len(given) == 2:
            raise InputError("effects only serves to set global_scale. Give one of the two.")
        self._check_positive(*given, "slab_scale", "slab_df", "intercept_scale")


@dataclass(frozen=True, repr=False)
class Jeffreys(_Prior):
    """Jeffreys' prior for logistic and softmax regression, whose mode is Firth's estimate.

    Its density is the square root of the determinant of the Fisher information. It has no scale to
    choose, and its mode is finite even if the classes are separable.

    Examples
    --------
    These classes are separable, so they have no maximum-likelihood estimate:

    >>> import bayesclf as bc
    >>> X, y = [[1], [2], [3], [4]], [0, 0, 1, 1]
    >>> firth = bc.LogisticRegression(prior=bc.priors.Jeffreys()).fit(X, y)
    >>> firth.coef_.round(2)
    array([[1.31]])
    """

    _kind = "jeffreys"


@dataclass(frozen=True, repr=False)
class Dirichlet(_Prior):
    """A prior on the class proportions of a generative model.

    Given as the whole `prior`, it leaves the other parameters with the "weak" prior. To change
    those too, pass it to `NormalInverseWishart` as `class_prior`.

    Parameters
    ----------
    alpha : float or mapping, default=1.0
        The concentration: one number for all classes, or `{class: number}`. The posterior mean
        counts it as that many more rows of the class, and the mode as one fewer than that.

    Examples
    --------
    Half of the eight rows pass, but the prior says that about 80% do:

    >>> import pandas as pd
    >>> import bayesclf as bc
    >>> X = pd.DataFrame({"hours": [1, 2, 3, 4, 5, 6, 7, 8]})
    >>> y = ["fail", "fail", "fail", "pass", "fail", "pass", "pass", "pass"]
    >>> prior = bc.priors.Dirichlet({"fail": 20, "pass": 80})
    >>> bc.LDA(prior=prior).fit(X, y).params_["class_prior"].values.round(2)
    array([0.22, 0.78])
    """

    alpha: Any = 1.0

    _kind = "dirichlet"

    def __post_init__(self) -> None:
        def read(name: str, given: Any) -> Any:
            return _by_name(name, given, _positive) if hasattr(given, "items") else given

        self._read("alpha", read)
        if not isinstance(self.alpha, dict):
            check_number("alpha", self.alpha)


@dataclass(frozen=True, kw_only=True, repr=False)
class NormalInverseWishart(_Prior):
    """The conjugate prior for QDA, LDA and the Gaussian columns of naive Bayes.

    The covariance of d features has an inverse Wishart prior, with `d + covariance_rows` degrees of
    freedom. Its scale matrix is `covariance_rows` times a prior guess at the covariance. Given the
    covariance, each class mean is normal. `RobustDiscriminant` takes this prior too.

    Parameters
    ----------
    covariance_rows : float, default=2.0
        How many rows of data the guess at the covariance is worth. By default the guess is that the
        features are uncorrelated, each with its pooled within-class variance.
    mean_rows : float, default=0.01
        How many rows of data `mean` is worth, for each class. If `mean` is not given, it counts for
        fewer when the classes lie far apart.
    mean : mapping or sequence, optional
        What the class means are shrunk towards, in the units of `X`: for some numeric columns by
        name, or for all of them in order. The default is the overall mean.
    covariance : mapping, sequence or matrix, optional
        The guess, in the units of `X`: variances given in the same way as `mean`, or the whole
        matrix.
    correlation : float, default=0.0
        From 0 to 1, how much of the pooled correlations the guess takes. At 1, a large
        `covariance_rows` turns QDA into LDA.
    own_variance : float, default=0.0
        From 0 to 1, how much of each class's own variances the guess takes. At 1, a large
        `covariance_rows` turns QDA into naive Bayes. For QDA, `prior="auto"` chooses this,
        `correlation` and `covariance_rows` from the data.
    class_prior : Dirichlet, optional
        The prior on the class proportions. The default is `Dirichlet(1)`, which is flat.

    Examples
    --------
    A stronger prior shrinks the covariance of two features towards zero:

    >>> from sklearn.datasets import load_breast_cancer
    >>> import bayesclf as bc
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> X = X[["mean radius", "mean texture"]]
    >>> y = y.map({0: "malignant", 1: "benign"})
    >>> for rows in (2, 1000):
    ...     prior = bc.priors.NormalInverseWishart(covariance_rows=rows)
    ...     clf = bc.LDA(prior=prior).fit(X, y)
    ...     print(clf.params_["covariance"].values[0, 1].round(2))
    0.31
    0.11
    """

    covariance_rows: float = 2.0
    mean_rows: float = 0.01
    mean: Any = None
    covariance: Any = None
    correlation: float = 0.0
    own_variance: float = 0.0
    class_prior: Dirichlet | None = None

    _kind = "normal-inverse-wishart"

    def __post_init__(self) -> None:
        self._check_positive("covariance_rows", "mean_rows")
        self._read("mean", lambda name, given: _by_column(name, given, _finite))
        self._read("covariance", _covariance)
        for name in ("correlation", "own_variance"):
            check_number(name, share := getattr(self, name), zero_allowed=True)
            if share > 1 or (share and self.covariance):
                raise InputError(f"{name} must be from 0 to 1, and 0 if covariance is given.")
        if not isinstance(self.class_prior, Dirichlet | None):
            raise InputError("class_prior must be a prior, as in Dirichlet({'No': 9, 'Yes': 1}).")


def from_dict(stored: Mapping[str, Any]) -> Any:
    """Make a prior from the plain values that its `to_dict` gave.

    Parameters
    ----------
    stored : mapping
        The prior's `kind` and its arguments.

    Returns
    -------
    prior
        An object of one of this module's classes.

    Examples
    --------
    >>> import bayesclf as bc
    >>> stored = bc.priors.StudentT(df=1).to_dict()
    >>> stored
    {'kind': 'student-t', 'df': 1.0, 'scale': 2.5, 'intercept_scale': 5.0}
    >>> bc.priors.from_dict(stored)
    StudentT(df=1.0, scale=2.5, intercept_scale=5.0)
    """
    kinds = {kind._kind: kind for kind in _Prior.__subclasses__()}
    values = dict(stored)
    check_option("kind", kind := values.pop("kind", None), kinds)
    if values.get("class_prior"):
        values["class_prior"] = from_dict(values["class_prior"])
    try:
        return kinds[kind](**values)
    except TypeError as error:
        raise InputError(f"This is no stored prior ({error}). Give what to_dict gave.") from error


def _plain(value: Any) -> Any:
    if isinstance(value, _Prior):
        return value.to_dict()
    if isinstance(value, dict):
        return {name: _plain(entry) for name, entry in value.items()}
    return [*map(_plain, value)] if isinstance(value, tuple) else float(value)


def _finite(name: str, value: Any) -> float:
    if not (isinstance(value, int | float | np.integer | np.floating) and np.isfinite(value)):
        raise InputError(f"{name}={quote(value)} cannot be used. Give a finite number.")
    return float(value)


def _positive(name: str, value: Any) -> float:
    check_number(name, value)
    return float(value)


def _is_sequence(given: Any) -> bool:
    return isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim > 0)


def _mean_and_sd(name: str, pair: Any) -> tuple[float, float]:
    if not (_is_sequence(pair) and len(pair) == 2):
        raise InputError(f"{name}={quote(pair)} cannot be used. Give a pair, (mean, sd).")
    return _finite(f"The mean of {name}", pair[0]), _positive(f"The sd of {name}", pair[1])


def _by_name(name: str, given: Any, read: Callable[[str, Any], Any]) -> dict[str, Any]:
    if not (hasattr(given, "items") and len(given)):
        raise InputError(f"{name}={quote(given)} cannot be used. Give values by name, in a dict.")
    return {str(key): read(f"{name}[{quote(key)}]", value) for key, value in given.items()}


def _by_column(name: str, given: Any, read: Callable[[str, Any], Any]) -> Any:
    if _is_sequence(given) and len(given):
        return tuple(read(f"{name}[{at}]", value) for at, value in enumerate(given))
    return _by_name(name, given, read)


def _covariance(name: str, given: Any) -> Any:
    def read(name: str, entry: Any) -> Any:
        is_row = _is_sequence(entry) or hasattr(entry, "items")
        return _by_column(name, entry, _finite) if is_row else _positive(name, entry)

    return _by_column(name, given, read)
