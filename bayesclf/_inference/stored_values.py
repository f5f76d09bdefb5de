"""What a model file's arrays must be like, by their names in docs/reference/file-format.md.

A checksum shows that a file is as it was written. These rules stand in where it has been lost,
and refuse numbers that no fit could have given. They allow for rounding.
"""

from collections.abc import Callable, Mapping
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Array, batches
from bayesclf._data.lazy import column_ranges
from bayesclf._data.schema import Schema
from bayesclf._inference.capabilities import HasStandardErrors, HasUserCode
from bayesclf._inference.fit import Fit

Shapes: TypeAlias = dict[str, tuple[int, ...]]

_ROUNDING = 1e-8
# The discrete families of naive Bayes: the names of their tallies, and of their parameters
_FAMILIES = {
    "bernoulli_feature": "bernoulli_probability",
    "level": "level_probability",
    "multinomial_feature": "multinomial_probability",
    "poisson_feature": "poisson_rate",
}


class Rule(NamedTuple):
    holds: Callable[[Array], object]  # everywhere, if it gives an array
    demand: str
    finite: bool = True


def _is_semidefinite(matrices: Array, size: Array | float) -> bool:
    """Whether each is symmetric with no negative eigenvalue, up to rounding of this size."""
    slack = _ROUNDING * size
    if (abs(matrices - matrices.mT) > slack).any():
        return False
    try:
        np.linalg.cholesky(matrices + slack * np.eye(matrices.shape[-1]))
    except np.linalg.LinAlgError:
        return False
    return True


def _is_definite(matrices: Array) -> bool:
    if not matrices.size:
        return True
    each = matrices.reshape(-1, *matrices.shape[-2:])
    for at in batches(len(each), each[0].size):
        diagonal = np.diagonal(each[at], axis1=1, axis2=2)
        if not (diagonal > 0).all():
            return False
        root = np.sqrt(diagonal)
        if not _is_semidefinite(each[at] / root[:, :, None] / root[:, None], 1.0):
            return False
    return True


def _are_tables(values: Array, sizes: Array) -> bool:
    """Whether the last axis holds consecutive tables of probabilities, of these sizes."""
    sums = np.add.reduceat(values, np.cumsum(sizes) - sizes, axis=-1)
    return bool((values >= 0).all() and (abs(sums - 1) <= _ROUNDING).all())


_FINITE = Rule(lambda _: True, "finite")
_ANY = _FINITE._replace(finite=False)
_POSITIVE = Rule(lambda values: values > 0, "above 0")
_NOT_NEGATIVE = Rule(lambda values: values >= 0, "0 or more")
_NOT_NEGATIVE_IF_KNOWN = Rule(lambda values: ~(values < 0), _NOT_NEGATIVE.demand, finite=False)
_WHOLE = Rule(lambda values: values.dtype.kind in "iu" or not values.size, "whole numbers")
_RISING = Rule(lambda values: values[1:] > values[:-1], "in rising order")
_FLAG = Rule(lambda values: (values == 0) | (values == 1), "true or false")
_PROBABILITY = Rule(lambda values: (values >= 0) & (values <= 1), "between 0 and 1")
_SHARES = Rule(
    lambda values: _are_tables(values, np.array(values.shape[-1:])), "probabilities that sum to 1"
)
_DEFINITE = Rule(_is_definite, "symmetric and positive definite")

_RULES = {
    "state": {
        "shares": _SHARES,
        "coded_columns": _WHOLE,
        "scale": _NOT_NEGATIVE,
        "spread": _POSITIVE,
        "alpha": _POSITIVE,
        "guess": _DEFINITE,
        "shared": _FLAG,
        "df": _NOT_NEGATIVE,
        "smoothing": _NOT_NEGATIVE,
        "poisson_mean": _POSITIVE,
        "grouping": Rule(
            lambda own: own[1] > 0 and own[2] >= 0 and own[3] in (0, 1),
            "a column, two scales and a flag",
        ),
        "probe": _ANY,
        "level_smoothing": _POSITIVE,
        "learnt_scales": _NOT_NEGATIVE,
        "centring": _PROBABILITY,
        "class_ranks": Rule(
            lambda own: _WHOLE.holds(own) and np.array_equal(np.sort(own), np.arange(own.size)),
            "the places of the classes, from 0",
        ),
        "sample": Rule(lambda own: _WHOLE.holds(own) and own.min() >= 0, "whole, and 0 or more"),
    },
    "draws": {
        "class_prior": _SHARES,
        "precision": _DEFINITE,
        "tau": _POSITIVE,
        "df": _POSITIVE,
        "global_scale": _NOT_NEGATIVE,
        "local_scale": _NOT_NEGATIVE,
        "slab": _POSITIVE,
        "gaps": _POSITIVE,
        "bernoulli_probability": _PROBABILITY,
        "multinomial_probability": _SHARES,
        "poisson_rate": _NOT_NEGATIVE,
    },
    "tally": dict.fromkeys(["class_sizes", "counts", *_FAMILIES], _NOT_NEGATIVE),
    "summary": {
        "sizes": _NOT_NEGATIVE,
        "counts": _NOT_NEGATIVE,
        "gaps": _FLAG,
        "many_valued": _FLAG,
        # In these, NaN means that a value is unknown or was never needed.
        "squares": _NOT_NEGATIVE_IF_KNOWN,
        "log_factorials": _ANY,
        "high": _ANY,
    },
}
_FIXED_STATE_SHAPES: Shapes = {"grouping": (4,), "sample": (3,)}
_FIXED_STATE_SHAPES |= dict.fromkeys(["spread", "shared", "df", "smoothing"], ())
# Those of the horseshoe that earlier releases did not keep
_NEWER_DRAWS = {"local_scale", "slab"}
# Those that the diagnostics read
_STATISTICS = {"mcmc": ("diverging", "energy"), "laplace": ("ess", "pareto_k")}


def check_shares(shares: Array, classes: int) -> None:
    """Those of the whole classifier."""
    _require(shares.shape == (classes,), "shares", "one for each class")
    _require(_SHARES.holds(shares), "shares", _SHARES.demand)


def check_state(state: Mapping[str, Array], schema: Schema, prefix: str) -> None:
    """Refuse the state of a member unless a design and a model can be made from it."""
    roles = {name: own for name, own in state.items() if name.endswith("_columns")}
    lists = {name: (own.size,) for name, own in roles.items()}
    _check_shapes(state, {"coded_columns": (0,), **lists}, prefix)
    present = {name: shape for name, shape in _FIXED_STATE_SHAPES.items() if name in state}
    _check_shapes(state, present, prefix)
    scales = [name for name in state if name.endswith((".scale", ".prior_scale", ".sd"))]
    rules = _RULES["state"] | dict.fromkeys(scales, _NOT_NEGATIVE)
    for name in state:
        if name.endswith(".knots"):
            rules[name] = _RISING
        elif name.endswith((".columns", ".grouping")):
            rules[name] = Rule(lambda own: np.isin(own, schema.used), "columns in use")
    _check_values(state, rules, prefix)

    if "grouping" in state:
        roles["grouping"] = state["grouping"][:1]
    taken = np.concatenate([*roles.values()])
    distinct = len(np.unique(taken)) == len(taken)
    names = " and ".join(prefix + name for name, own in roles.items() if own.size)
    _require(distinct and np.isin(taken, schema.used).all(), names, "different columns in use")

    coded = state["coded_columns"]
    features = int(schema.feature_counts[coded].sum())
    _check_shapes(state, {"scale": coded.shape, "centre": (features,)}, prefix)


def check_member(fit: Fit, parts: Mapping[str, Mapping[str, Array]], prefix: str) -> None:
    """Refuse the other arrays of a member, which are held to its model."""
    shapes, rules = _expected_shapes(fit, parts), _expected_values(fit, parts)
    for part, arrays in parts.items():
        _check_shapes(arrays, shapes[part], f"{prefix}{part}_")
        if part != "state":
            _check_values(arrays, rules[part], f"{prefix}{part}_")
    for part in ("draws", "tally"):
        if extra := sorted(parts[part].keys() - shapes[part].keys()):
            raise InputError(f"the model has no use for the array {prefix}{part}_{extra[0]}")
    _check_by_use(fit)


def check_draws(fit: Fit, prefix: str) -> None:
    """Hold draws that come from elsewhere to the same rules, so that they can be saved."""
    rules = _draw_rules(fit)
    with np.errstate(all="ignore"):
        _check_values(fit.posterior.parameters, rules, prefix)
    _check_by_use(fit)


def _check_shapes(arrays: Mapping[str, Array], shapes: Shapes, prefix: str) -> None:
    for name, shape in shapes.items():
        if name not in arrays:
            raise InputError(f"the array {prefix}{name} is missing")
        if arrays[name].shape != shape:
            raise InputError(
                f"the values of {prefix}{name} do not fit the model: their shape is "
                f"{arrays[name].shape}, not {shape}"
            )


def _check_values(arrays: Mapping[str, Array], rules: Mapping[str, Rule], prefix: str) -> None:
    for name, values in arrays.items():
        _require(values.dtype.kind in "biuf", prefix + name, "numbers")
        rule = rules.get(name, _FINITE)
        if rule.finite:
            _require(np.isfinite(values), prefix + name, "finite")
        _require(rule.holds(values), prefix + name, rule.demand)


def _require(holds: object, name: str, demand: str) -> None:
    if not np.all(np.asarray(holds)):
        raise InputError(f"the values of {name} must be {demand}, and are not")


def _expected_shapes(fit: Fit, parts: Mapping[str, Mapping[str, Array]]) -> dict[str, Shapes]:
    if not (parts["draws"] or parts["tally"]) or min(fit.posterior.shape) < 1:
        raise InputError("it holds no draws")
    sample, needed = fit.posterior.shape, _STATISTICS.get(fit.posterior.method, ())
    draws = {name: (*sample, *shape) for name, shape in fit.model.shapes.items()}
    if not (isinstance(fit.model, HasUserCode) or parts["draws"].keys() & _NEWER_DRAWS):
        draws = {name: shape for name, shape in draws.items() if name not in _NEWER_DRAWS}
    return {
        "state": _state_shapes(fit, parts["state"]),
        "draws": draws if parts["draws"] else {},
        "stats": dict.fromkeys([*needed, *parts["stats"]], sample),
        "tally": _tally_shapes(fit) if parts["tally"] else {},
        "summary": _summary_shapes(fit),
        "information": _information_shapes(fit) if parts["information"] else {},
    }


def _state_shapes(fit: Fit, state: Mapping[str, Array]) -> Shapes:
    classes = len(fit.classes)
    optional: Shapes = {"alpha": (classes,), "fingerprint": (classes, 3)}
    optional["class_ranks"] = (classes,)
    optional["learnt_scales"] = (fit.design.width,)
    optional["centring"] = (sum(len(term.labels) for term in fit.design.random_effects),)
    optional["level_smoothing"] = fit.model.shapes.get("level_probability", ())
    weights = fit.model.shapes.get("weights", ())
    optional["covariance_root"] = (prod(weights), *weights)
    if "poisson_columns" in state:
        optional["poisson_mean"] = state["poisson_columns"].shape
    if "guess" in state and "precision" in fit.model.shapes:
        groups, d, _ = fit.model.shapes["precision"]
        one_for_all = state["guess"].shape in ((d, d), (1, d, d))
        optional["guess"] = state["guess"].shape if one_for_all else (groups, d, d)
    present = {name: shape for name, shape in optional.items() if name in state}
    return {"shares": (classes,), **present}


def _tally_shapes(fit: Fit) -> Shapes:
    classes, model = len(fit.classes), fit.model.shapes
    full = "precision" in model
    return {
        "class_sizes": (classes,),
        "log_constant": (),
        "counts": (classes,) if full else model["mu"],
        "means": model["mu"],
        "squares": model["precision" if full else "mu"],
        **{name: (2, *model[own]) for name, own in _FAMILIES.items() if own in model},
    }


def _information_shapes(fit: Fit) -> Shapes:
    is_mle = fit.posterior.method == "point" and fit.model.prior is None
    if not (is_mle and isinstance(fit.model, HasStandardErrors)):
        raise InputError("it has standard errors, but is no maximum-likelihood estimate")
    return fit.model.information_shapes


def _summary_shapes(fit: Fit) -> Shapes:
    if not fit.statistics:
        return {}
    classes, width = len(fit.classes), fit.design.schema.width
    entries = fit.statistics.entries(width - 1).stop
    shapes: Shapes = {"sizes": (2, classes), "log_factorials": (width + 1,)}
    shapes |= dict.fromkeys(["low", "high", "gaps", "many_valued"], (width,))
    shapes |= dict.fromkeys(["counts", "rough", "error", "squares"], (classes, entries))
    if "precision" in fit.model.shapes:
        shapes["scatter"] = (fit.model.shapes["precision"][0], entries, entries)
    return shapes


def _expected_values(
    fit: Fit, parts: Mapping[str, Mapping[str, Array]]
) -> dict[str, dict[str, Rule]]:
    """`_RULES`, and those that depend on the model."""
    rules = {part: dict(own) for part, own in _RULES.items()}
    rules["draws"], summary = _draw_rules(fit), parts["summary"]
    rules["information"] = dict.fromkeys(parts["information"], _NOT_NEGATIVE_IF_KNOWN)
    # A sampler's statistics may be infinite where it diverged.
    rules["stats"] = dict.fromkeys(parts["stats"], _ANY) | {"ess": _POSITIVE}
    for name in ("bernoulli_feature", "level", "multinomial_feature"):
        rules["tally"][name] = Rule(
            lambda own: (own[0] >= 0) & (own[0] <= own[1] * (1 + _ROUNDING)),
            "counts from 0 up to their chances",
        )
    if parts["tally"]:
        rules["tally"]["squares"] = _sums_of_squares(parts["tally"]["class_sizes"].sum())
    if summary:
        rules["summary"] |= {
            "scatter": _sums_of_squares(summary["sizes"][0].sum()),
            "low": Rule(lambda own: ~(own > summary["high"]), "at most the greatest", finite=False),
        }
    return rules


def _draw_rules(fit: Fit) -> dict[str, Rule]:
    if isinstance(fit.model, HasUserCode):
        return {}  # its variables mean what its author likes
    rules = _RULES["draws"] | {
        term.sd_parameter: _NOT_NEGATIVE for term in fit.design.random_effects
    }
    if "level_probability" in fit.model.shapes:
        sizes = 1 + fit.design.schema.feature_counts[fit.design.discrete["categorical"]]
        rules["level_probability"] = Rule(lambda own: _are_tables(own, sizes), _SHARES.demand)
    return rules


def _sums_of_squares(weight: float) -> Rule:
    """For a sum by class and column, or a matrix by class, over rows of this total weight."""

    def holds(values: Array) -> bool:
        size = max(weight, float(abs(values).max(initial=1.0)))
        if values.ndim == 2:
            return bool((values >= -_ROUNDING * size).all())
        return _is_semidefinite(values, size)

    return Rule(holds, "sums of squares, with no negative variance")


def _check_by_use(fit: Fit) -> None:
    """A matrix that is singular passes the rules, which allow for rounding, but cannot be used."""
    posterior = fit.posterior
    if len(fit.design.column_terms) < len(fit.design.terms):
        _check_terms_by_use(fit)
    try:
        if posterior.conjugate:
            one = posterior.some(1, np.random.default_rng(0))
            if not all(np.isfinite(values).all() for values in one.values()):
                raise InputError("its sufficient statistics give no posterior")
        elif "precision" in posterior.parameters and not isinstance(fit.model, HasUserCode):
            np.linalg.cholesky(posterior.parameters["precision"])
    except np.linalg.LinAlgError as error:
        raise InputError("a covariance or precision matrix is not positive definite") from error


def _check_terms_by_use(fit: Fit) -> None:
    """Each kind of term has its own arrays, which must fit together to code a row."""
    design, empty = fit.design, np.full((1, fit.design.schema.width), np.nan)
    for term in design.terms:
        coded = term.encoder(column_ranges(empty))(empty)
        _require(coded.shape == (1, term.width), f"the term {term.label}", "of shapes that agree")
    fit.model.estimates({name: own[:1, :1] for name, own in fit.posterior.parameters.items()}, np)
