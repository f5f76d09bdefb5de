"""From the arguments of `fit` to checked rows."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, did_you_mean, listing, named, quote, warn
from bayesclf._core.numerics import Array
from bayesclf._data.column_rules import ColumnRules
from bayesclf._data.labels import label_to_str
from bayesclf._data.lazy import Ranges, mapped
from bayesclf._data.levels import ColumnType
from bayesclf._data.precision import without_rounding
from bayesclf._data.profile import Profile
from bayesclf._data.row_numbers import warn_of_row_numbers
from bayesclf._data.rows import Rows
from bayesclf._data.schema import Schema
from bayesclf._data.source import Source, as_source
from bayesclf._data.survey import Survey
from bayesclf._data.targets import learn_classes, read_targets, read_truth, sorted_classes
from bayesclf._data.training_ranges import TrainingRanges, missing_shares

SIDES = ("rest", "one")
_SAFE_TO_SQUARE = 1e60


@dataclass(frozen=True)
class TrainingData:
    schema: Schema
    rows: Rows  # whose features are the schema's table, lazy if it is dense
    classes: Array
    index: pd.Index
    types: Mapping[int, ColumnType]  # of the columns that are not plain numbers
    # If `rows` only summarise the real ones: `Partitions.fold`, which runs work on those
    fold: Callable[..., Any] | None = None
    given_y: Any = None  # in the user's container, whose type may give the classes an order
    is_one_against_rest: bool = False

    def one_against_rest(self, k: int) -> "TrainingData":
        names = rest_and_one(self.classes[k])
        rows = replace(self.rows, y=(self.rows.y == k).astype(int), classes=tuple(names))
        return replace(self, rows=rows, classes=names, is_one_against_rest=True)

    def ignoring(self, columns: list[int]) -> "TrainingData":
        """With these columns as empty as an identifier's."""
        width, (low, high, has_missing) = self.schema.width, self.rows.ranges
        is_ignored = np.isin(np.arange(width), columns)

        def emptied(cells: Array) -> Array:
            return np.where(is_ignored, np.nan, cells)

        cells = mapped(self.rows.cells, emptied, width)
        # Found again, they would cost a pass and count rounding as variation.
        cells.ranges = Ranges(emptied(low), emptied(high), has_missing | is_ignored)
        levels = {**self.schema.levels, **dict.fromkeys(columns, ())}
        ranges = self.schema.ranges and self.schema.ranges.without(columns)
        schema = replace(self.schema, levels=levels, ranges=ranges)
        types = {**self.types, **dict.fromkeys(columns, "ignored")}
        return replace(self, schema=schema, rows=replace(self.rows, cells=cells), types=types)

    def with_sides(self) -> "TrainingData":
        """With the names that all the binary models of one-vs-rest can share."""
        return replace(self, rows=replace(self.rows, classes=SIDES))


@dataclass(frozen=True)
class Observed:
    """Labelled rows of positive weight, for a classifier that is fitted already."""

    source: Source
    y: Array  # positions among its classes
    weights: Array

    @classmethod
    def read(cls, X: Any, y: Any, sample_weight: Any, classes: Array) -> "Observed":
        source, labels, weights = counted_rows(X, y, sample_weight)
        return cls(source, read_truth(labels, source.index, classes), weights)

    def one_against_rest(self, k: int) -> "Observed":
        return replace(self, y=(self.y == k).astype(int))


def positives(classes: int) -> list[int]:
    """The classes that get a binary model of their own in one-vs-rest."""
    return [1] if classes == 2 else list(range(classes))


def rest_and_one(label: Any) -> Array:
    return np.array([f"not {label_to_str(label)}", label_to_str(label)], dtype=object)


def column_position(setting: str, column: Any, names: tuple[str, ...] | None, width: int) -> int:
    """Of a column that a setting gives by name or position."""
    known = {name: at for at, name in enumerate(names or (f"x{j}" for j in range(width)))}
    position = known.get(str(column), column)
    if not (isinstance(position, int | np.integer) and 0 <= position < width):
        raise InputError(
            f"{setting} names the column {quote(column)}, which X lacks. Use a position or "
            f"one of {listing(known)}." + did_you_mean(column, known)
        )
    return int(position)


def read_training(
    X: Any, y: Any, sample_weight: Any = None, rules: ColumnRules | None = None
) -> TrainingData:
    rules = rules or ColumnRules()
    source, labels, weights = counted_rows(X, y, sample_weight)
    classes, codes = learn_classes(labels)
    if rules.needs_survey:
        rules = replace(rules, findings=rules.survey(source).findings())
    training = _training(source, classes, codes, weights, rules, rules.categorical(source))
    warn_if_featureless(training)
    schema, rows = training.schema, training.rows
    if not source.is_sparse:
        schema = replace(schema, profile=_profile(rows, schema))
    return replace(training, schema=schema, given_y=y)


def _profile(rows: Rows, schema: Schema) -> Profile:
    size = rows.ranges.size
    if "scanned" in rows.cache and ((size > 1 / _SAFE_TO_SQUARE) & (size < _SAFE_TO_SQUARE)).all():
        means, variances = rows.cache["scanned"][1].overall
        return Profile(rows.class_sizes, float(rows.class_sizes.sum()), means, variances**0.5, {})
    return Profile.of(rows.cells, rows.weights, schema.levels, rows.class_sizes)


def warn_if_featureless(training: TrainingData) -> None:
    schema = training.schema
    if training.rows.ranges.varies.any():
        return
    wanted = [column for column in range(schema.width) if training.types.get(column) != "unused"]
    if wanted:
        warn(
            f"No features are left, since every column is constant, empty or ignored "
            f"({schema.mention(wanted)}). Only the class proportions are fitted, "
            "and every row gets those. Add a column that varies."
        )


def survey_partition(rules: ColumnRules, X: Any, y: Any, sample_weight: Any) -> Survey:
    return rules.survey(counted_rows(X, y, sample_weight)[0])


def read_partition(
    X: Any, y: Any, sample_weight: Any, rules: ColumnRules, earlier: Schema | None, owner: str
) -> TrainingData:
    """Like `read_training`, but what only all the rows can show is not judged."""
    source, labels, weights = counted_rows(X, y, sample_weight)
    if earlier:
        source = _in_order_of(earlier, source, owner)
    text = np.flatnonzero(~source.holds_numbers).tolist()
    categorical = {*rules.categorical(source), *text}
    return _training(source, *sorted_classes(labels), weights, rules, categorical)


def _in_order_of(earlier: Schema, source: Source, owner: str) -> Source:
    positions, cells = earlier.positions(source, owner), source.cells
    if source.names and len(extra := np.setdiff1d(np.arange(source.width), positions)):
        new = [source.names[at] for at in extra]
        raise InputError(
            f"X has {named('column', new)}, which the earlier rows lack. Leave it out, or start "
            "again with it in every part."
        )
    if not np.array_equal(positions, np.arange(source.width)):
        cells = cells.set_axis(range(source.width), axis=1).reindex(columns=positions)
    return Source(cells, earlier.names, source.index)


def _training(
    source: Source,
    classes: Array,
    y: Array,
    weights: Array,
    rules: ColumnRules,
    categorical: Collection[int],
) -> TrainingData:
    unused, numeric = {*rules.unused(source), *rules.findings.crowded}, rules.findings.numeric
    schema = Schema.from_data(source, weights, categorical, unused, rules.findings)
    types = {column: kind for column, kind in source.types.items() if column not in numeric}
    for column, levels in schema.levels.items():
        if column in unused:
            types[column] = "unused"
        elif not levels and column not in categorical and source.cells.iloc[:, column].count():
            types[column] = "ignored"
    rows = _checked_rows(source, schema, y, weights, tuple(map(label_to_str, classes)), rules)
    # Whatever asks if a column varies reads these.
    rows.ranges = without_rounding(rows.ranges, source.float_bits)
    if not source.is_sparse:
        rows.cells.ranges = rows.ranges
        warn_of_row_numbers(schema, source, rows.ranges)
    missing = missing_shares(rows.cells, rows.ranges)
    ranges = TrainingRanges.of(rows.ranges, missing, is_sparse=source.is_sparse)
    schema = replace(schema, ranges=ranges)
    return TrainingData(schema, rows, classes, source.index, types)


def _checked_rows(
    source: Source,
    schema: Schema,
    y: Array,
    weights: Array,
    classes: tuple[str, ...],
    rules: ColumnRules,
) -> Rows:
    """If there are only numbers, one pass may serve both to check them and to sum them."""
    if rules.products and not schema.levels and not rules.findings.numeric:
        table = source.cells if source.is_sparse else source.lazy_numbers(np.arange(schema.width))
        rows = Rows(table, y, weights, classes)
        if (ranges := rows.scan(rules.products)) and not np.isinf(ranges.size).any():
            rows.ranges = ranges
            return rows
    return Rows(schema.view(source, "", "")[0], y, weights, classes)


def counted_rows(X: Any, y: Any, sample_weight: Any) -> tuple[Source, Array, Array]:
    source = as_source(X)
    labels, weights = read_targets(X, y, sample_weight, source.index)
    # A row of weight zero must leave no trace, not even a level or a class.
    if sample_weight is not None and not (keep := weights > 0).all():
        source, labels, weights = source.rows(keep), labels[keep], weights[keep]
    return source, labels, weights
