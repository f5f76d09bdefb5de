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
        """Plain values that JSON can hold, and from which `from_dict` makes this prior again."""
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
    """Normal priors for logistic and softmax regression.

    Parameters
    ----------
    scale : float
        Prior standard deviation, about zero, of the change in the log-odds between any two classes
        when a feature rises by one standard deviation.
    intercept_scale : float
        Prior standard deviation of those log-odds at the average row.
    coef : mapping, optional
        `{feature: (mean, sd)}` in your units, in place of `scale` for those features. They are
        named as in `params_`, such as "age" or "smoker=yes". With more than two classes, the sd is
        that of the log-odds between any two, and the mean must be 0.
    intercept : (mean, sd), optional
        The same for `intercept_`, where every feature is 0, in place of `intercept_scale`.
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
    """Like `Normal`, with heavy tails on the coefficients, so that large effects shrink less.

    Parameters
    ----------
    df : float
        Degrees of freedom; 1 gives the Cauchy distribution.
    scale, intercept_scale : float
        As for `Normal`. The intercept's prior is normal.
    """

    df: float = 3.0
    scale: float = 2.5
    intercept_scale: float = 5.0

    _kind = "student-t"

    def __post_init__(self) -> None:
        self._check_positive("df", "scale", "intercept_scale")


@dataclass(frozen=True, kw_only=True, repr=False)
class Laplace(_Prior):
    """Double-exponential priors on the coefficients. Their mode is the lasso, with exact zeros.

    A column that has several coefficients, for its levels or for more than two classes, is kept
    or dropped whole (the group lasso). It needs method="map" or "mcmc".

    Parameters
    ----------
    scale : float
        The prior's mean size of the change in the log-odds when a feature rises by one standard
        deviation. A smaller one drops more columns. For two classes it is the `C` of
        scikit-learn's L1 logistic regression on standardised columns.
    intercept_scale : float
        As for `Normal`. The intercept's prior is normal.
    """

    scale: float = 1.0
    intercept_scale: float = 5.0

    _kind = "laplace"

    def __post_init__(self) -> None:
        self._check_positive("scale", "intercept_scale")


@dataclass(frozen=True, kw_only=True, repr=False)
class Horseshoe(_Prior):
    """The regularised horseshoe, for when few of many columns matter. It needs method="mcmc".

    Parameters
    ----------
    effects : float, optional
        A guess at how many columns matter; by default a tenth of them, and at least 1. For D
        columns and N rows it sets `global_scale` to 2 effects / ((D - effects) sqrt(N)).
    global_scale : float, optional
        That scale itself, in log-odds per standard deviation.
    slab_scale, slab_df : float
        The largest effects have about the prior `StudentT(df=slab_df, scale=slab_scale)`.
    intercept_scale : float
        As for `Normal`.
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
    """The root of the Fisher information's determinant, for logistic and softmax regression.

    Its mode is Firth's estimate, which is finite even for separated classes.
    """

    _kind = "jeffreys"


@dataclass(frozen=True, repr=False)
class Dirichlet(_Prior):
    """A generative model's prior on the class shares. On its own, it leaves the rest "weak".

    Parameters
    ----------
    alpha : float or mapping
        One number for all classes, or `{class: number}`. The posterior mean counts each as that
        many more rows of its class, and the mode as one fewer.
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

    A covariance of d features is inverse Wishart, with d + `covariance_rows` degrees of freedom
    and the scale matrix `covariance_rows` times a guess. Given that, a class mean is normal.

    Parameters
    ----------
    covariance_rows : float
        The guess counts as this many rows. By default it is uncorrelated features, each with its
        pooled within-class variance.
    mean_rows : float
        Each class mean is pulled towards `mean` by this many rows. Without `mean`, by fewer when
        the classes lie far apart.
    mean : mapping or sequence, optional
        In your units, for some numeric columns by name or for all in order. The default is the
        overall mean.
    covariance : mapping, sequence or matrix, optional
        The guess, in your units: variances given in the same way, or the whole matrix.
    correlation, own_variance : float
        From 0 to 1: how much the guess takes of the pooled correlations, and of each class's own
        variances. As `covariance_rows` grows, the first turns QDA into LDA, and the second into
        naive Bayes. For QDA, `prior="auto"` chooses all three.
    class_prior : Dirichlet, optional
        The default is `Dirichlet(1)`, which is flat.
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
    """The prior whose `to_dict()` this is."""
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
