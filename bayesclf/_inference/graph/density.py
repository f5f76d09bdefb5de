"""A PyMC model as a function of one unconstrained vector."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from math import isfinite

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pytensor.gradient import NullTypeGradError
from pytensor.graph import ancestors, graph_replace, rewrite_graph

from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Array, Tensor, normalise
from bayesclf._data.rows import Rows
from bayesclf._inference.capabilities import HasFastModel, HasInitialPoint, HasUserCode
from bayesclf._inference.graph.freezing import double_precision, freeze, without_compiler
from bayesclf._inference.graph.numpy_backend import Step, operation_name, to_numpy
from bayesclf._inference.graph.starting import possible_start
from bayesclf._inference.protocol import CHOLESKY_FACTOR, Model, Parameters

_REWRITES = ["canonicalize", "stabilize"]
_ROWS_TO_COMPARE = 1_000


class Density:
    """The log density of a PyMC model, its gradient, and the way back to its parameters.

    With `jacobian`, it is the density of the unconstrained vector, which a sampler needs. Without,
    it is the density of the model's own variables, whose maximum is the MAP estimate.

    With `checks` it is zero, as in PyMC, wherever a distribution's parameters are not valid. Our
    own models keep theirs valid, and are quicker without.
    """

    # Of a user's model, which may have several modes: (draw, row, class), to tell them apart by
    probabilities: Callable[[Parameters], Array] | None = None

    def __init__(
        self,
        model: pm.Model,
        shapes: Mapping[str, tuple[int, ...]],
        start: Parameters,
        *,
        jacobian: bool,
        checks: bool = False,
    ) -> None:
        self._shapes = shapes
        self._names = [name for name, shape in shapes.items() if 0 not in shape]
        with without_compiler():
            given = {name: value for name, value in start.items() if value.size}
            point = make_initial_point_fn(model=model, overrides=given)(0)
            values = model.value_vars
            self.start = np.concatenate([point[value.name].ravel() for value in values])
            self._layout = _layout([point[value.name] for value in values])
            # Fixed shapes let PyTensor drop its run-time shape arithmetic.
            inputs = [pt.tensor(shape=shape, dtype="float64") for _, shape in self._layout]

            def on_inputs(graphs: list[Tensor]) -> list[Tensor]:
                stand_ins = dict(zip(values, inputs, strict=True))
                fixed = graph_replace(freeze(graphs), stand_ins, strict=False)
                return stabilised(fixed, checks=checks)

            (logp,) = on_inputs([_skip_refactoring(model.logp(jacobian=jacobian))])
            gradients = _gradients(logp, inputs)
            outputs = rewrite_graph([logp, *gradients], include=["ShapeOpt", *_REWRITES])
            self._evaluate = to_numpy(inputs, outputs)
            self._logp, self._graph = (inputs, [logp]), (inputs, outputs)
            wanted = model.replace_rvs_by_values([model[name] for name in self._names])
            self._constrain = to_numpy(inputs, on_inputs(wanted))

    @classmethod
    def of(cls, model: Model, rows: Rows, shortcuts: bool, *, jacobian: bool) -> "Density":
        is_users = isinstance(model, HasUserCode)
        # A user's model is always fitted as it was written, on plain arrays.
        shortcuts = shortcuts or is_users
        build = model.fast_model if shortcuts and isinstance(model, HasFastModel) else model.build
        start = model.initial_point(rows) if isinstance(model, HasInitialPoint) else {}
        with double_precision():
            built = build(rows)
        density = cls(built, model.shapes, start, jacobian=jacobian, checks=is_users)
        if is_users:
            density.probabilities = partial(_probabilities, model, rows)
            if (possible := possible_start(density.is_possible, density.start)) is None:
                raise InputError(
                    "The model's density or its gradient is not finite where PyMC starts, nor at "
                    "any point tried nearby. Work with logarithms where a probability can round "
                    "to 0 or 1, or give the variables an initval at which both are finite."
                )
            density.start = possible
        return density

    def __call__(self, vector: Array) -> tuple[float, Array]:
        """The log density and its gradient; -inf where floating point gives out."""
        try:
            with np.errstate(all="ignore"):
                logp, *gradients = self._evaluate(*self._split(vector))
        except np.linalg.LinAlgError:
            return -np.inf, np.zeros(len(vector))
        gradient = np.concatenate(gradients, axis=None)
        if isfinite(logp) and np.isfinite(gradient).all():
            return float(logp), gradient
        return -np.inf, np.zeros(len(vector))

    def is_possible(self, vector: Array) -> bool:
        return isfinite(self(vector)[0])

    def compile(self) -> bool:
        """Go on through PyTensor's Numba backend, if that works here; and say whether it does.

        Each call is then about ten times quicker. Compiling takes up to a minute on a new machine,
        and a second or two once PyTensor has cached a model of this shape.
        """
        probe = self._split(self.start + 0.1 * np.cos(np.arange(len(self.start))))
        try:
            with warnings.catch_warnings(), without_compiler():
                warnings.simplefilter("ignore")
                compiled = _compiled(*self._graph)
                found = np.concatenate(compiled(*probe), axis=None)
        except Exception:  # such as a cache that cannot be written; NumPy needs none
            return False
        expected = np.concatenate(self._evaluate(*probe), axis=None)
        if agrees := np.allclose(found, expected, rtol=1e-7, atol=1e-7):
            self._evaluate = compiled
        return agrees

    def values(self, vectors: Array) -> Array:
        """The log density alone, at vectors (draw, size)."""
        found = np.full(len(vectors), -np.inf)
        with np.errstate(all="ignore"):
            for draw, vector in enumerate(vectors):
                with suppress(np.linalg.LinAlgError):
                    (found[draw],) = self._value(*self._split(vector))
        return np.where(np.isfinite(found), found, -np.inf)

    @cached_property
    def _value(self) -> Step:
        return to_numpy(*self._logp)

    def parameters(self, vectors: Array) -> dict[str, Array]:
        """The parameters at vectors (..., size), with the same leading axes."""
        leading = vectors.shape[:-1]
        found = {name: np.empty(leading + shape) for name, shape in self._shapes.items()}
        for draw in np.ndindex(leading):
            values = self._constrain(*self._split(vectors[draw]))
            for name, value in zip(self._names, values, strict=True):
                found[name][draw] = value
        return found

    def _split(self, vector: Array) -> list[Array]:
        return [vector[cells].reshape(shape) for cells, shape in self._layout]


def stabilised(graphs: list[Tensor], *, checks: bool) -> list[Tensor]:
    """Log densities in forms that keep their digits, such as softplus for log(1 + exp(x))."""
    rule = "local_check_parameter_to_ninf_switch" if checks else "local_remove_check_parameter"
    return rewrite_graph(graphs, include=[rule, *_REWRITES])


def _gradients(logp: Tensor, inputs: list[Tensor]) -> list[Tensor]:
    try:
        return pytensor.grad(logp, inputs, disconnected_inputs="ignore")
    except (NotImplementedError, NullTypeGradError) as error:
        raise InputError(
            f"The model uses an operation with no gradient ({error!r}), which every method here "
            "needs. Write that part with pm.math or pytensor.tensor."
        ) from error


def _probabilities(model: Model, rows: Rows, draws: Parameters) -> Array:
    step = -(-len(rows.y) // _ROWS_TO_COMPARE)
    return normalise(model.scorer(draws)(rows.x[::step]).relative)


def _compiled(inputs: list[Tensor], outputs: list[Tensor]) -> Step:
    """The data become arguments, so that what PyTensor caches serves any table of this shape."""
    data = [
        variable
        for variable in ancestors(outputs)
        if isinstance(variable, pt.TensorConstant)
        and variable.dtype == "float64"
        and not _is_structural(variable.data)
    ]
    stand_ins = [pt.tensor(shape=constant.data.shape, dtype="float64") for constant in data]
    general = graph_replace(outputs, dict(zip(data, stand_ins, strict=True)))
    function = pytensor.function([*inputs, *stand_ins], general, mode="NUMBA", trust_input=True)
    values = [np.array(constant.data, order="C") for constant in data]
    return lambda *parameters: function(*parameters, *values)


def _is_structural(values: Array) -> bool:
    """Whether a constant is one of the small numbers of a formula, which help to simplify it."""
    return values.size == 1 and abs(values.item()) in (0, 0.5, 1, 2, np.inf)


def _skip_refactoring(logp: Tensor) -> Tensor:
    """Replace cholesky(L @ L.T) by L, which is quicker and loses no digits."""
    factors = {}
    for variable in ancestors([logp]):
        if _operation(variable) != "Cholesky":
            continue
        product = variable.owner.inputs[0]
        while _operation(product) in ("SpecifyShape", "TransformedValue"):
            product = product.owner.inputs[0]
        if _operation(product) == "Dot" and product.owner.inputs[0].name == CHOLESKY_FACTOR:
            factors[variable] = product.owner.inputs[0]
    return graph_replace(logp, factors) if factors else logp


def _operation(variable: Tensor) -> str | None:
    return variable.owner and operation_name(variable.owner.op)


def _layout(values: list[Array]) -> list[tuple[slice, tuple[int, ...]]]:
    ends = np.cumsum([value.size for value in values]).tolist()
    return [(slice(end - v.size, end), v.shape) for v, end in zip(values, ends, strict=True)]
