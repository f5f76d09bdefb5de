"""Reading a user's PyMC model as functions of its parameters."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pymc.logprob import conditional_logp
from pymc.logprob.utils import local_remove_check_parameter
from pytensor.graph import ancestors, clone_replace, graph_replace, rewrite_graph
from pytensor.graph.rewriting.basic import in2out

from bayesclf._core.numerics import Array, Tensor
from bayesclf._data.rows import Rows
from bayesclf._inference.graph.density import stabilised
from bayesclf._inference.graph.freezing import freeze, without_compiler
from bayesclf._inference.graph.numpy_backend import to_numpy

Values = dict[str, Array]


class Evaluation(NamedTuple):
    variables: Values  # the free ones and the deterministics
    densities: Values  # the log density of each term


class Evaluator:
    """A model at any unconstrained vector, with nothing summed.

    Unless it is `careful`, its graph is taken as it stands, which is ready much sooner.
    """

    def __init__(self, built: pm.Model, terms: list[Tensor], *, careful: bool) -> None:
        variables = built.free_RVs + built.deterministics
        self._variables, self._terms = [own.name for own in variables], [own.name for own in terms]
        with without_compiler():
            point = make_initial_point_fn(model=built)(0)
            densities = built.logp(terms, sum=False) if terms else []
            graphs = freeze(built.replace_rvs_by_values(variables) + densities)
            graphs = stabilised(graphs, checks=True) if careful else without_checks(graphs)
            self._function = to_numpy(built.value_vars, graphs)
        self._starts = [point[value.name] for value in built.value_vars]
        self.start = np.concatenate(self._starts, axis=None)

    def __call__(self, vector: Array) -> Evaluation:
        pieces = np.split(vector, np.cumsum([own.size for own in self._starts])[:-1])
        values = [piece.reshape(own.shape) for piece, own in zip(pieces, self._starts, strict=True)]
        with np.errstate(all="ignore"):
            found = [np.asarray(own) for own in self._function(*values)]
        count = len(self._variables)
        return Evaluation(
            dict(zip(self._variables, found[:count], strict=True)),
            dict(zip(self._terms, found[count:], strict=True)),
        )

    def is_possible(self, vector: Array) -> bool:
        try:
            return all(np.isfinite(own).all() for own in self(vector).densities.values())
        except np.linalg.LinAlgError:
            return False


def all_terms(built: pm.Model) -> list[Tensor]:
    return built.basic_RVs + built.potentials


def without_checks(graphs: list[Tensor]) -> list[Tensor]:
    removal = in2out(local_remove_check_parameter)
    return rewrite_graph(clone_replace(graphs), include=[], custom_rewrite=removal)


def substitute(graphs: Any, replacements: Mapping[Tensor, Tensor]) -> Any:
    """One graph or a list, with replacements of which some may be unused or lie behind others."""
    reached = {*ancestors(graphs if isinstance(graphs, list) else [graphs], blockers=replacements)}
    used = {old: new for old, new in replacements.items() if old in reached}
    return graph_replace(graphs, used) if used else graphs


def _by_row(logp: Tensor) -> Tensor:
    return logp.sum(axis=tuple(range(1, logp.ndim)))


def row_likelihood(built: pm.Model, parameters: Collection[Tensor] = ()) -> Tensor:
    """The log density (row,) of all that is observed, in terms of the model's own variables.

    Any deterministics among `parameters` stay in the graph, to be replaced later.
    """
    # Stand-ins, or PyMC would copy the variables or take them for a part of the likelihood.
    stand_ins = {own: own.type() for own in [*built.free_RVs, *parameters]}
    observed = substitute([*built.observed_RVs], stand_ins)
    values = [own.type() for own in observed]
    logps = conditional_logp(dict(zip(observed, values, strict=True)))
    originals = {stand_in: own for own, stand_in in stand_ins.items()}
    for value, own in zip(values, built.observed_RVs, strict=True):
        originals[value] = value.type.filter_variable(built.rvs_to_values[own].astype(value.dtype))
    return substitute(sum(_by_row(logps[value]) for value in values), originals)


def given_parameters(
    built: pm.Model, graphs: list[Tensor], shapes: Mapping[str, tuple[int, ...]]
) -> tuple[list[Tensor], list[Tensor]]:
    """Inputs for the parameters, and the graphs on those and on the observed values."""
    inputs = [pt.tensor(shape=shape, dtype="float64") for shape in shapes.values()]
    parameters = [built[name] for name in shapes]
    given = {old: new.astype(old.dtype) for old, new in zip(parameters, inputs, strict=True)}
    given |= {own: built.rvs_to_values[own].astype(own.dtype) for own in built.observed_RVs}
    return inputs, substitute(graphs, given)


def observed_values(built: pm.Model) -> dict[Tensor, Array]:
    values = [built.rvs_to_values[own] for own in built.observed_RVs]
    return dict(zip(built.observed_RVs, constant_values(values), strict=True))


def constant_values(graphs: list[Tensor]) -> list[Array]:
    with without_compiler():
        function: Callable[[], list[Array]] = to_numpy([], freeze(graphs))
    return [np.asarray(own) for own in function()]


def made_up_rows(width: int, classes: int, each: int, seed: int = 0) -> Rows:
    """Rows on which to try a user's code, with `each` of every class."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(classes).repeat(each))
    x = rng.standard_normal((len(y), width))
    return Rows(x, y, np.ones(len(y)), tuple(map(str, range(classes))))


def with_padding(x: Array, y: Array, classes: int) -> Rows:
    """These rows and then made-up ones, since a user's code may need some of every class."""
    padding = made_up_rows(x.shape[1], classes, each=2)
    y = np.append(y, padding.y)
    # Near the centre, where a model is most likely to allow them
    return Rows(np.vstack([x, 0.1 * padding.x]), y, np.ones(len(y)), padding.classes)
