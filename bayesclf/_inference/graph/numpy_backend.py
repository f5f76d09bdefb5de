"""Running a PyTensor graph as straight-line NumPy calls.

Compiling a Gaussian model with Numba or C takes up to a minute, longer than most uses of it, and
PyTensor's own Python mode loops over array elements. So the common operations are mapped to their
NumPy equivalents here, and any other runs by its own Python implementation. What has
none, such as a loop or a branch, goes to PyTensor's compiler.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from pathlib import Path
from tempfile import gettempdir
from threading import Lock
from typing import Any

import numpy as np
import pytensor
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import FunctionGraph, Op, ancestors
from pytensor.link.c.op import COp
from pytensor.link.utils import fgraph_to_python
from scipy import special

from bayesclf._core.compat import inner_graph, split_axis
from bayesclf._core.numerics import Array, Tensor
from bayesclf._inference.graph.freezing import double_precision, without_compiler

Step = Callable[..., Any]

_ELEMENTWISE: dict[str, Step] = {
    "Abs": np.abs,
    "Add": lambda *terms: reduce(operator.add, terms),
    "Cast": lambda x: x.astype(float),
    "Erf": special.erf,
    "Erfc": special.erfc,
    "Erfcx": special.erfcx,
    "Exp": np.exp,
    "GammaLn": special.gammaln,
    "Log": np.log,
    "Log1p": np.log1p,
    "Maximum": np.maximum,
    "Mul": lambda *factors: reduce(operator.mul, factors),
    "Neg": np.negative,
    "Pow": lambda x, power: x ** float(power.item()) if power.size == 1 else x**power,
    "Psi": special.psi,
    "Reciprocal": lambda x: 1.0 / x,
    "Second": lambda like, value: np.zeros(np.shape(like)) + value,
    "Sigmoid": special.expit,
    "Softplus": lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
    "Sqr": np.square,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Switch": np.where,
    "TrueDiv": np.true_divide,
}
_OF_TWO: dict[str, Step] = {"Add": np.add, "Mul": np.multiply}
_COMPARISONS: dict[str, Step] = {
    "AND": np.bitwise_and,
    "EQ": np.equal,
    "GE": np.greater_equal,
    "GT": np.greater,
    "Invert": np.invert,
    "IsInf": np.isinf,
    "IsNan": np.isnan,
    "LE": np.less_equal,
    "LT": np.less,
    "NEQ": np.not_equal,
    "OR": np.bitwise_or,
}


def to_numpy(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Step:
    """A function from the values of `inputs` to the tuple of the values of `outputs`."""
    graph = FunctionGraph(list(inputs), list(outputs), clone=True)
    if any(operation_name(node.op) == "IfElse" for node in graph.apply_nodes):
        # All of it, since a straight line would also run the branch that is not taken.
        with without_compiler():
            return _by_pytensor(graph.inputs, graph.outputs)
    function = fgraph_to_python(graph, _step, fgraph_name="graph")
    # PyTensor writes the source to a temporary file, and never removes it.
    if (source := Path(function.__code__.co_filename)).parent == Path(gettempdir()):
        source.unlink(missing_ok=True)
    return function


def has_control_flow(outputs: Sequence[Tensor]) -> bool:
    operations = {operation_name(own.owner.op) for own in ancestors(outputs) if own.owner}
    return bool(operations & {"IfElse", "Scan"})


def operation_name(op: Any) -> str:
    """The name of an operation, whether or not it is applied over leading axes."""
    return type(getattr(op, "core_op", op)).__name__


def _step(op: Any, node: Any, **_: Any) -> Step:
    step = _equivalent(op, node) or _own_implementation(op, node)
    if isinstance(step, np.ufunc):
        return step
    # The generated source refers to each step by its name, which lambdas and partials lack.
    can_be_named = isinstance(step, partial) or getattr(step, "__name__", "") == "<lambda>"
    named: Any = step if can_be_named else partial(step)
    named.__name__ = "step"
    return named


def _own_implementation(op: Any, node: Any) -> Step:
    is_loop = operation_name(op) == "Scan"
    if not is_loop and type(op).perform not in (Op.perform, COp.perform):
        return partial(_perform, op, node)
    inputs = [given.type() for given in node.inputs]
    # Python runs a model's short loops sooner than a compiler could finish.
    with without_compiler() if is_loop else double_precision():
        function = _by_pytensor(inputs, op.make_node(*inputs).outputs)
    return function if len(node.outputs) > 1 else lambda *values: function(*values)[0]


def _by_pytensor(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Step:
    function = pytensor.function(
        list(inputs), list(outputs), on_unused_input="ignore", allow_input_downcast=True
    )
    lock = Lock()  # a compiled function has one set of buffers, and chains run in threads

    def call(*values: Any) -> Any:
        with lock:
            return function(*values)

    return partial(call)


def _perform(op: Any, node: Any, *values: Any) -> Any:
    cells: list[list[Any]] = [[None] for _ in node.outputs]
    op.perform(node, [np.asarray(v) if isinstance(v, np.generic) else v for v in values], cells)
    return cells[0][0] if len(cells) == 1 else [cell[0] for cell in cells]


def _equivalent(op: Any, node: Any) -> Step | None:
    core = getattr(op, "core_op", op)
    match operation_name(op):
        case "Elemwise":
            table = {"float64": _ELEMENTWISE, "bool": _COMPARISONS}.get(node.outputs[0].dtype, {})
            name = type(op.scalar_op).__name__
            if table is _ELEMENTWISE and name in _OF_TWO and len(node.inputs) == 2:
                return _OF_TWO[name]
            return table.get(name)
        case "Alloc" if core is op:
            return lambda value, *shape: np.full(shape, value, dtype=node.outputs[0].dtype)
        case "Reshape" if core is op:
            return lambda value, shape: value.reshape(shape)
        case "Split" if core is op and op.len_splits == 2:
            return lambda x, *rest: _split_in_two(x, split_axis(op, rest), rest[-1][0])
        case "Any" if core is op:
            return partial(np.logical_or.reduce, axis=op.axis)
        case "Max" if core is op:
            return partial(np.maximum.reduce, axis=op.axis)
        case "Softmax" if core is op:
            return lambda x: np.exp(x - np.logaddexp.reduce(x, op.axis, keepdims=True))
        case "LogSoftmax" if core is op:
            return lambda x: x - np.logaddexp.reduce(x, op.axis, keepdims=True)
        case "DimShuffle":
            return _shuffle(op)
        case "Sum" if core is op and node.inputs[0].dtype == "float64":
            return partial(np.add.reduce, axis=op.axis)
        case "Dot" | "BatchedDot":
            return np.matmul
        case "ExtractDiag" if core is op:
            return operator.methodcaller("diagonal", op.offset, op.axis1, op.axis2)
        case "Cholesky":
            return partial(np.linalg.cholesky, upper=not core.lower)
        case "SolveTriangular" if not core.unit_diagonal:
            return partial(_solve_triangular, np.tril if core.lower else np.triu, core.b_ndim)
    if isinstance(op, OpFromGraph):
        inner = to_numpy(*inner_graph(op))
        return inner if len(node.outputs) > 1 else lambda *values: inner(*values)[0]
    return None


def _shuffle(op: Any) -> Step:
    axes = [*op.shuffle, *op.drop]
    index = (*(None if axis == "x" else slice(None) for axis in op.new_order), *[0] * len(op.drop))
    if not axes:
        return lambda value: np.asarray(value)[index]
    return lambda value: value.transpose(axes)[index]


def _split_in_two(x: Array, axis: int, at: int) -> tuple[Array, Array]:
    before = (slice(None),) * (axis % x.ndim)
    return x[*before, :at], x[*before, at:]


def _solve_triangular(triangle: Step, b_ndim: int, a: Array, b: Array) -> Array:
    if b_ndim == 1:
        return np.linalg.solve(triangle(a), b[..., None])[..., 0]
    return np.linalg.solve(triangle(a), b)
