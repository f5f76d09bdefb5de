"""The discrete families of naive Bayes.

With smoothing a, the priors are chosen so that the mode adds a to every count:

    bernoulli     probability[k, j] ~ Beta(1 + a, 1 + a)
    categorical   probability[k, j] ~ Dirichlet(1 + a, ..., 1 + a)     over the column's levels
    multinomial   probability[k]    ~ Dirichlet(1 + a, ..., 1 + a)     over all its columns
    poisson       rate[k, j]        ~ Gamma(1 + a, a / overall mean)

By default, a column of many levels has an a for each class and level; see `pooling`.
The likelihoods are in `cells`, and in a quicker form in `totals`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse, special

from bayesclf._core.numerics import Array, Matrix, Tensor, draw_category, ratio
from bayesclf._data.lazy import indicators, split_missing, take_columns
from bayesclf._data.rows import Rows
from bayesclf._data.schema import Schema
from bayesclf._inference.protocol import Labelled
from bayesclf._models.naive_bayes.conjugate_counts import Beta, Dirichlet, Gamma
from bayesclf._models.shared.conjugate import Factor

# From a table to numbers (draw, class, row)
CellScorer = Callable[[Matrix], Array]
_FEW_CLASSES = 4


@dataclass(frozen=True)
class Family(ABC):
    """Some columns of a table, with one parameter array (class, entry)."""

    schema: Schema
    columns: Array
    smoothing: float

    name: ClassVar[str]
    parameter: ClassVar[str]
    dim: ClassVar[str]

    @property
    def observed(self) -> str:
        """The name of its cells in the PyMC model."""
        return f"x_{self.name}"

    @property
    def column_dim(self) -> str:
        return f"{self.name}_feature"

    @property
    def coords(self) -> dict[str, list[str]]:
        columns = [self.schema.name(column) for column in self.columns]
        return {self.column_dim: columns, self.dim: self.entries}

    def free_variables(self, values: Array) -> Labelled:
        return {self.parameter: (("class", self.dim), values)}

    @property
    def entries(self) -> list[str]:
        return [self.schema.name(column) for column in self.columns]

    @property
    def entry_columns(self) -> Array:
        return self.columns

    def cells(self, table: Matrix) -> Matrix:
        return take_columns(table, self.columns)

    def sufficient_statistics(self, rows: Rows) -> tuple[Array, Array]:
        """How often each entry occurred, and out of how many chances (class, entry)."""
        if (key := (self.parameter, self.columns.tobytes())) not in rows.cache:
            rows.cache[key] = self._count(rows)
        return rows.cache[key]

    @abstractmethod
    def _count(self, rows: Rows) -> tuple[Array, Array]: ...

    @abstractmethod
    def mode(self, rows: Rows) -> Array: ...

    @abstractmethod
    def variables(self, classes: int) -> dict[str, Tensor]:
        """The parameter, and any free variables behind it, in the open PyMC model."""

    @abstractmethod
    def scorer(self, draws: Array) -> CellScorer:
        """Gives log p(cells | class), less `log_constant`."""

    def log_constant(self, table: Matrix) -> Array:
        """The part of each row's log probability that no parameter affects."""
        return np.zeros(table.shape[0])

    @abstractmethod
    def factor(self, occurred: Array, chances: Array) -> Factor:
        """The conjugate posterior after these statistics."""

    @abstractmethod
    def simulate(self, values: Array, totals: Array, rng: Generator) -> Array:
        """Cells (..., row, column) under each row's own parameters (..., row, entry)."""

    @abstractmethod
    def describe_prior(self) -> str: ...

    def snap_to_boundary(self, values: Array, rows: Rows) -> Array:
        """Without smoothing, what never or always occurred has its mode on the boundary."""
        if self.smoothing:
            return values
        occurred, chances = self.sufficient_statistics(rows)
        return np.where(occurred == 0, 0.0, np.where(occurred == chances, 1.0, values))


class Bernoulli(Family):
    name, parameter, dim = "bernoulli", "bernoulli_probability", "bernoulli_feature"

    def _count(self, rows: Rows) -> tuple[Array, Array]:
        chances, ones = rows.column_totals(self.columns)
        # Sums in different orders must not leave a trace of zeros where there were none.
        return ones, np.where(chances - ones <= 1e-13 * chances, ones, chances)

    def mode(self, rows: Rows) -> Array:
        ones, chances = self.sufficient_statistics(rows)
        return (ones + self.smoothing) / (chances + 2 * self.smoothing)

    def variables(self, classes: int) -> dict[str, Tensor]:
        import pymc as pm

        count, dims = 1 + self.smoothing, ("class", self.dim)
        return {self.parameter: pm.Beta(self.parameter, count, count, dims=dims)}

    def scorer(self, draws: Array) -> CellScorer:
        def over_zeros(values: Array) -> Callable[[Matrix], Array]:
            """Sums values over the cells that are not marked."""
            total, marked = values.sum(axis=-1, keepdims=True), _weighted_sums(values)
            return lambda marks: total - marked(marks)

        of_ones, certain = _log_product(draws), draws >= 1
        of_zeros = over_zeros(np.log1p(-np.where(certain, 0.0, draws)))
        surprises = over_zeros(certain.astype(float)) if certain.any() else None

        def score(table: Matrix) -> Array:
            ones, missing = split_missing(self.cells(table))
            not_zeros = ones if missing is None else ones + missing
            scores = of_ones(ones) + of_zeros(not_zeros)
            if surprises:
                scores[surprises(not_zeros) > 0] = -np.inf
            return scores

        return score

    def factor(self, occurred: Array, chances: Array) -> Factor:
        prior = 1 + self.smoothing
        return Beta(self.parameter, self.cells, prior + occurred, prior + chances - occurred)

    def simulate(self, values: Array, totals: Array, rng: Generator) -> Array:
        return rng.random(values.shape) < values

    def describe_prior(self) -> str:
        return f"{self.parameter} ~ Beta({1 + self.smoothing:g}, {1 + self.smoothing:g})"


class Stack(NamedTuple):
    """Some tables of one size."""

    name: str
    entries: Array  # (table, level): positions among the family's entries

    @property
    def dims(self) -> tuple[str, str, str]:
        return "class", f"{self.name}_column", f"{self.name}_level"


class Tables(Family):
    """Entries that fall into consecutive tables, each of which sums to 1."""

    @property
    @abstractmethod
    def sizes(self) -> Array: ...

    @abstractmethod
    def occurrences(self, table: Matrix) -> Matrix:
        """How often each entry occurs in each row (row, entry)."""

    @abstractmethod
    def _occurred(self, rows: Rows) -> Array:
        """The same in each class (class, entry)."""

    @property
    def added(self) -> Array:
        """What the mode adds to the counts: (entry,) or (class, entry)."""
        return np.full(self.sizes.sum(), self.smoothing)

    def _count(self, rows: Rows) -> tuple[Array, Array]:
        counts = self._occurred(rows)
        return counts, self._table_totals(counts)

    def _table_totals(self, values: Array) -> Array:
        """For each entry along the last axis, the sum over its table."""
        totals = np.add.reduceat(values, np.cumsum(self.sizes) - self.sizes, axis=-1)
        return np.repeat(totals, self.sizes, axis=-1)

    def mode(self, rows: Rows) -> Array:
        counts, totals = self.sufficient_statistics(rows)
        return (counts + self.added) / (totals + self._table_totals(self.added))

    @property
    def stacks(self) -> list[Stack]:
        """Tables of one size share a PyMC variable, so that the graph stays small."""
        size_of_entry = self.sizes.repeat(self.sizes)
        return [
            Stack(f"{self.name}_{size}", np.flatnonzero(size_of_entry == size).reshape(-1, size))
            for size in np.unique(self.sizes)
        ]

    @property
    def coords(self) -> dict[str, list[str]]:
        coords, entries = super().coords, self.entries
        for stack in self.stacks:
            _, tables, levels = stack.dims
            coords[tables] = [self._table_name(first) for first in stack.entries[:, 0]]
            coords[levels] = [entries[at] for at in stack.entries[0]]
            if len(stack.entries) > 1:  # each table has its own levels
                coords[levels] = [f"level {at + 1}" for at in range(stack.entries.shape[1])]
        return coords

    def _table_name(self, entry: int) -> str:
        return self.schema.name(self.entry_columns[entry])

    def variables(self, classes: int) -> dict[str, Tensor]:
        import pymc as pm
        import pytensor.tensor as pt

        alpha = np.broadcast_to(1.0 + self.added, (classes, self.sizes.sum()))
        variables = {
            stack.name: pm.Dirichlet(stack.name, alpha[:, stack.entries], dims=stack.dims)
            for stack in self.stacks
        }
        stacked = pt.concatenate([p.reshape((classes, -1)) for p in variables.values()], axis=1)
        order = np.argsort(np.concatenate([stack.entries.ravel() for stack in self.stacks]))
        joined = pm.Deterministic(self.parameter, stacked[:, order], dims=("class", self.dim))
        return variables | {self.parameter: joined}

    def free_variables(self, values: Array) -> Labelled:
        stacked = {stack.name: (stack.dims, values[..., stack.entries]) for stack in self.stacks}
        return super().free_variables(values) | stacked

    def scorer(self, draws: Array) -> CellScorer:
        log_product = _log_product(draws)
        return lambda table: log_product(self.occurrences(table))

    def factor(self, occurred: Array, chances: Array) -> Factor:
        alpha = 1 + self.added + occurred
        return Dirichlet(self.parameter, self.occurrences, alpha, self.sizes)

    def describe_prior(self) -> str:
        return f"{self.parameter} ~ Dirichlet({1 + self.smoothing:g}, ..., {1 + self.smoothing:g})"


@dataclass(frozen=True)
class Categorical(Tables):
    level_smoothing: Array | None = None  # (class, entry): from `pooling`, in place of `smoothing`

    name, parameter, dim = "categorical", "level_probability", "level"

    @property
    def added(self) -> Array:
        return super().added if self.level_smoothing is None else self.level_smoothing

    def describe_prior(self) -> str:
        lines, tables = [], np.split(self.added, np.cumsum(self.sizes)[:-1], axis=-1)
        for column, added in zip(self.columns, tables, strict=True):
            if (added != self.smoothing).any():
                lines.append(
                    f"{self.parameter} of {self.schema.name(column)} ~ Dirichlet(1 + the counts of "
                    f"{added.sum():.4g} made-up rows), a number learnt from the real ones"
                )
        usual = super().describe_prior()
        return "\n".join([*lines, f"any other {usual}"]) if lines else usual

    @cached_property
    def sizes(self) -> Array:
        return np.array([len(self.schema.levels[column]) for column in self.columns])

    @property
    def entries(self) -> list[str]:
        return [name for column in self.columns for name in self.schema.level_names(column)]

    @property
    def entry_columns(self) -> Array:
        return self.columns.repeat(self.sizes)

    def occurrences(self, table: Matrix) -> Matrix:
        return indicators(self.cells(table), self.sizes)

    def _occurred(self, rows: Rows) -> Array:
        return np.hstack(rows.level_totals(self.columns, self.sizes))

    def simulate(self, values: Array, totals: Array, rng: Generator) -> Array:
        tables = np.split(values, np.cumsum(self.sizes)[:-1], axis=-1)
        return np.stack([draw_category(table, rng) for table in tables], axis=-1)


class Multinomial(Tables):
    name, parameter, dim = "multinomial", "multinomial_probability", "multinomial_feature"

    @property
    def sizes(self) -> Array:
        return np.array([len(self.columns)])

    def _table_name(self, entry: int) -> str:
        return "counts"

    def scorer(self, draws: Array) -> CellScorer:
        if len(draws) > 1 or 2 * len(self.columns) < self.schema.width:
            return super().scorer(draws)
        # A factor of 1 for the few other columns costs less than picking these from a sparse table.
        factors = np.ones((*draws.shape[:2], self.schema.width))
        factors[..., self.columns] = draws
        log_product = _log_product(factors)
        return lambda table: log_product(split_missing(table)[0])

    def occurrences(self, table: Matrix) -> Matrix:
        return split_missing(self.cells(table))[0]

    def _occurred(self, rows: Rows) -> Array:
        return rows.column_totals(self.columns)[1]

    def log_constant(self, table: Matrix) -> Array:
        counts = self.occurrences(table)
        return special.gammaln(1 + counts.sum(axis=1)) - _log_factorials(counts)

    def simulate(self, values: Array, totals: Array, rng: Generator) -> Array:
        shares = values / values.sum(axis=-1, keepdims=True)
        return rng.multinomial(np.rint(totals).astype(np.int64), shares)


@dataclass(frozen=True)
class Poisson(Family):
    overall_mean: Array

    name, parameter, dim = "poisson", "poisson_rate", "poisson_feature"

    def _count(self, rows: Rows) -> tuple[Array, Array]:
        exposure, events = rows.column_totals(self.columns)
        return events, exposure

    def mode(self, rows: Rows) -> Array:
        events, exposure = self.sufficient_statistics(rows)
        return ratio(events + self.smoothing, exposure + self.smoothing / self.overall_mean)

    def variables(self, classes: int) -> dict[str, Tensor]:
        import pymc as pm

        a, dims = self.smoothing, ("class", self.dim)
        if not a:
            return {self.parameter: pm.HalfFlat(self.parameter, dims=dims)}
        return {self.parameter: pm.Gamma(self.parameter, 1 + a, a / self.overall_mean, dims=dims)}

    def scorer(self, draws: Array) -> CellScorer:
        log_product, rates = _log_product(draws), _weighted_sums(draws)
        all_rates = draws.sum(axis=-1, keepdims=True)

        def score(table: Matrix) -> Array:
            counts, missing = split_missing(self.cells(table))
            scores = log_product(counts) - all_rates
            return scores if missing is None else scores + rates(missing)

        return score

    def log_constant(self, table: Matrix) -> Array:
        return -_log_factorials(split_missing(self.cells(table))[0])

    def snap_to_boundary(self, values: Array, rows: Rows) -> Array:
        events, _ = self.sufficient_statistics(rows)
        return values if self.smoothing else np.where(events == 0, 0.0, values)

    def factor(self, occurred: Array, chances: Array) -> Factor:
        a = self.smoothing
        return Gamma(self.parameter, self.cells, 1 + a + occurred, a / self.overall_mean + chances)

    def simulate(self, values: Array, totals: Array, rng: Generator) -> Array:
        return rng.poisson(values)

    def describe_prior(self) -> str:
        a = self.smoothing
        return f"{self.parameter} ~ " + (f"Gamma({1 + a:g}, {a:g} / overall mean)" if a else "flat")


def discrete_families(
    schema: Schema,
    columns: Mapping[str, Array],
    smoothing: float,
    poisson_mean: Array,
    level_smoothing: Array | None,
) -> list[Family]:
    """Those that have columns."""
    a = np.float64(smoothing)  # PyTensor would store a Python float such as 3.5 in single precision
    families = [
        Bernoulli(schema, columns["bernoulli"], a),
        Categorical(schema, columns["categorical"], a, level_smoothing),
        Multinomial(schema, columns["multinomial"], a),
        Poisson(schema, columns["poisson"], a, poisson_mean),
    ]
    return [family for family in families if len(family.columns)]


def _weighted_sums(values: Array) -> CellScorer:
    """Sums values (draw, class, entry) with counts (row, entry) for weights."""
    if len(values) == 1 and values.shape[1] <= _FEW_CLASSES:
        # SciPy multiplies a sparse matrix by a few vectors more quickly one at a time.
        by_class = np.ascontiguousarray(values[0])
        return lambda counts: np.array([[counts @ own for own in by_class]])
    by_entry = np.ascontiguousarray(values.transpose(2, 1, 0)).reshape(values.shape[-1], -1)
    return lambda counts: (counts @ by_entry).reshape(-1, *values.shape[1::-1]).transpose(2, 1, 0)


def _log_product(values: Array) -> CellScorer:
    """Gives log prod(values ** counts), in which 0 ** 0 is 1."""
    zero = values == 0
    logs = _weighted_sums(np.log(np.where(zero, 1.0, values)))
    if not zero.any():
        return logs
    zeros = _weighted_sums(zero.astype(float))
    return lambda counts: np.where(zeros(counts) > 0, -np.inf, logs(counts))


def _log_factorials(counts: Matrix) -> Array:
    cells = sparse.coo_array(counts)
    return np.bincount(cells.row, special.gammaln(1 + cells.data), counts.shape[0])
