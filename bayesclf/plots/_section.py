"""A classifier seen along one or two of its features."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics.cluster import contingency_matrix, mutual_info_score
from sklearn.pipeline import Pipeline

from bayesclf._core.errors import InputError, did_you_mean, listing, quietly, quote
from bayesclf._core.numerics import Array, log_sum_exp, ratio, safe_log
from bayesclf._data.design.cell_checks import variables_in
from bayesclf._data.design.in_place import InPlaceDesign
from bayesclf._data.source import as_source
from bayesclf._data.targets import read_targets, read_truth
from bayesclf._estimators.access import (
    find_fit,
    first_member,
    fit_of,
    has_posterior,
    with_fewer_draws,
    with_fit,
)
from bayesclf._estimators.classifier import Classifier
from bayesclf._estimators.generative import GenerativeMixin
from bayesclf._estimators.lda import LDA
from bayesclf._estimators.predictor import Predictor, log_probabilities
from bayesclf._estimators.qda import QDA
from bayesclf._evaluation.validation.scored import check_fitted
from bayesclf._inference.fit import single_draws
from bayesclf._models.gaussian.marginal import marginal
from bayesclf._models.logistic.effects.parts import Input
from bayesclf.decision._loss import losses_for
from bayesclf.plots._canvas import short

_MARGIN = 0.06  # of the data's range, on each side
_BINS = 10


@dataclass(frozen=True)
class _Trend:
    """A column's least-squares line on the plotted features.

    Held at one value instead, a correlated column would make rows that never occur.
    """

    centre: Array
    slopes: Array
    mean: float
    limits: tuple[float, float]

    @classmethod
    def fit(cls, cells: pd.Series, plotted: pd.DataFrame, within_range: bool) -> "_Trend":
        both = pd.concat([plotted, cells], axis=1).astype(float)
        mean, sd = both.mean().to_numpy(), both.std(ddof=0).to_numpy()
        standard = np.nan_to_num((both.to_numpy() - mean) / sd)
        slopes = np.linalg.lstsq(standard[:, :-1], standard[:, -1])[0] * sd[-1] / sd[:-1]
        limits = (cells.min(), cells.max()) if within_range else (-np.inf, np.inf)
        return cls(mean[:-1], slopes, mean[-1], limits)

    def at(self, grid: Array) -> Array:
        return np.clip(self.mean + (grid - self.centre) @ self.slopes, *self.limits)


@dataclass(frozen=True)
class Section:
    classifier: Any
    table: pd.DataFrame  # the classifier's columns of X
    named: bool  # whether X had names
    features: list[str]
    others: Mapping[str, Any]  # each other column's value, trend, or value by level; NaN if unknown
    truth: Array | None
    note: str

    @classmethod
    def read(
        cls,
        classifier: Any,
        X: Any,
        y: Any,
        features: Any,
        count: int,
        at: Any,
        *,
        or_levels: bool = False,
    ) -> "Section":
        """With `or_levels`, the one feature may be a column of text."""
        check_fitted(classifier)
        table, named = _columns_of(classifier, X)
        truth = None
        if y is not None:
            labels = read_targets(X, y, None, table.index)[0]
            truth = read_truth(labels, table.index, classifier.classes_)
        numeric = continuous(classifier, table)
        text = with_levels(classifier, table) if or_levels else []
        if features is None:
            if len(numeric) < count and not text:
                raise InputError(
                    f"This plot needs {count} numeric features that vary, but there are "
                    f"{len(numeric)}. For one, use plots.posteriors."
                )
            with quietly():
                groups = classifier.predict(X) if truth is None else truth
            chosen = most_telling(table[numeric], groups, count) if numeric else []
            if text:
                chosen = [max([*chosen, *text], key=lambda name: information(table[name], groups))]
        else:
            given = [features] if np.isscalar(features) else list(features)
            chosen = [_column(feature, table) for feature in given]
            if not len({*chosen}) == len(chosen) == count or not {*chosen} <= {*numeric, *text}:
                raise InputError(
                    f"This plot needs {count} of the {'' if text else 'numeric '}features that "
                    f"vary, {listing([*numeric, *text])}, not {listing(chosen)}."
                )
        others, note = _hold(classifier, table, chosen, at)
        if at is None and isinstance(classifier, QDA | LDA) and chosen[0] in numeric:
            columns = table.columns.get_indexer(chosen)
            classifier = with_fit(classifier, marginal(fit_of(classifier), columns))
        return cls(classifier, table, named, chosen, others, truth, note)

    @property
    def has_levels(self) -> bool:
        return self.features[0] not in continuous(self.classifier, self.table)

    def values(self, feature: str) -> Array:
        return self.table[feature].to_numpy(dtype=float, na_value=np.nan)

    def is_count(self, feature: str) -> bool:
        design = _design(self.classifier)
        column = self.table.columns.get_loc(feature)
        return isinstance(design, InPlaceDesign) and column in design.counts

    def span(self, feature: str, size: int) -> Array:
        low, high = np.nanmin(self.values(feature)), np.nanmax(self.values(feature))
        if _has_bounds(self.classifier):
            return np.linspace(low, high, size)
        low, high = low - _MARGIN * (high - low), high + _MARGIN * (high - low)
        return np.linspace(max(low, 0) if self.is_count(feature) else low, high, size)

    def rows(self, *spans: Array) -> Any:
        """The table of every combination of these values, in the order of `np.meshgrid`."""
        varied = dict(zip(self.features, map(np.ravel, np.meshgrid(*spans)), strict=True))
        grid = np.column_stack([*varied.values()])
        others = {k: v.at(grid) if isinstance(v, _Trend) else v for k, v in self.others.items()}
        frame = pd.DataFrame(others | varied)[self.table.columns]
        return frame if self.named else frame.to_numpy()

    def rows_at_levels(self, levels: pd.Index) -> Any:
        """A row for each of these levels of the one feature."""
        others = {
            name: held.reindex(levels).to_numpy() if isinstance(held, pd.Series) else held
            for name, held in self.others.items()
        }
        frame = pd.DataFrame(others | {self.features[0]: levels})[self.table.columns]
        return frame if self.named else frame.to_numpy()

    def bands(self, rows: Any, prevalence: Any, prob: float) -> Array | None:
        """The ends (2, row, class) of the probabilities' intervals, if there is a posterior."""
        last, rows = last_step(self.classifier, rows)
        if not has_posterior(last):
            return None
        with quietly():
            ends = with_fewer_draws(last, 1_000).predict_interval(rows, prob, prevalence)
        return np.array([ends["lower"], ends["upper"]])

    def log_p(self, rows: Any, prevalence: Any, classifier: Any = None) -> Array:
        if classifier is None:
            classifier, rows = last_step(self.classifier, rows)
            if has_posterior(classifier):
                classifier = with_fewer_draws(classifier, 1_000)
        # Warnings would name rows of the grid, which the user never gave.
        with quietly():
            if prevalence is None:
                return log_probabilities(classifier, rows)
            if not isinstance(classifier, Predictor):
                raise InputError("Only bayesclf's classifiers take a prevalence. Leave it out.")
            return classifier.predict_log_proba(rows, prevalence)

    def log_p_by_draw(self, rows: Any, prevalence: Any, draws: int) -> Iterator[Array]:
        last, rows = last_step(self.classifier, rows)
        if has_posterior(last):
            for fit in single_draws(fit_of(last), draws):
                yield self.log_p(rows, prevalence, with_fit(last, fit))


def last_step(classifier: Any, rows: Any) -> tuple[Any, Any]:
    """A pipeline's classifier, and the rows as it sees them."""
    if not isinstance(classifier, Pipeline):
        return classifier, rows
    return classifier[-1], classifier[:-1].transform(rows) if len(classifier) > 1 else rows


def advantages(log_p: Array, losses: Array) -> Array:
    """How far each action (row, action) is ahead of its best rival, on a smooth log scale."""
    regret = safe_log(losses - losses.min(axis=0))
    log_p = np.maximum(log_p, -1e30)
    risks = np.maximum([log_sum_exp(log_p + own, axis=1) for own in regret], -2e30).T
    if len(losses) == 1:
        return np.ones_like(risks)
    best, second = np.partition(risks, 1, axis=1)[:, :2].T[..., None]
    return np.where(risks == best, second, best) - risks


def distinct_actions(loss: Any, classes: Any) -> tuple[Array, list[Any]]:
    """The losses and actions, without any that always loses a tie to an equal, later one."""
    losses, actions = losses_for(loss, list(classes))
    keep = ~pd.DataFrame(losses).duplicated(keep="last").to_numpy()
    return losses[keep], [action for action, kept in zip(actions, keep, strict=True) if kept]


def continuous(classifier: Any, table: pd.DataFrame) -> list[str]:
    """The columns that vary, and that the classifier takes for quantities."""
    design = _design(classifier)
    discrete = [*design.schema.levels, *design.schema.dates] if design else []
    if isinstance(design, InPlaceDesign):
        discrete += [*design.discrete["bernoulli"]]
    return [
        str(name)
        for position, (name, cells) in enumerate(table.items())
        if cells.dtype.kind in "iuf" and position not in discrete and cells.nunique() > 1
    ]


def with_levels(classifier: Any, table: pd.DataFrame) -> list[str]:
    """The columns that vary, and that one of our classifiers takes for categories."""
    if not (design := _design(classifier)):
        return []
    columns = [column for column, levels in design.schema.levels.items() if levels]
    if isinstance(design, InPlaceDesign):
        columns += [*design.discrete["bernoulli"]]
    return [name for name in table.columns[sorted({*columns})] if table[name].nunique() > 1]


def information(cells: pd.Series, groups: Any) -> float:
    """The mutual information of a column and the classes, less what chance would give."""
    if cells.dtype.kind in "iuf" and cells.nunique() > _BINS:
        cells = np.ceil(_BINS * cells.rank(pct=True))
    counts = contingency_matrix(pd.factorize(cells)[0], pd.factorize(np.asarray(groups))[0])
    by_chance = (counts.shape[0] - 1) * (counts.shape[1] - 1) / (2 * len(cells))
    return mutual_info_score(None, None, contingency=counts) - by_chance


def most_telling(table: pd.DataFrame, groups: Any, count: int) -> list[str]:
    """The columns whose class means differ most, each given those chosen before it."""
    if table.shape[1] == count:
        return list(table.columns)
    # Ranks keep an outlier from deciding, and a column of two values makes a poor axis.
    x = (table.rank(pct=True) - 0.5).fillna(0.0).to_numpy(dtype=float)
    x = x - x.mean(axis=0)
    total = np.square(x).sum(axis=0)
    chosen: list[int] = []
    handicap = np.where(table.nunique() > 2, 0.0, 1.0)
    for _ in range(count):
        between = np.square(pd.DataFrame(x).groupby(np.asarray(groups)).transform("mean")).sum()
        share = ratio(between.to_numpy(), np.square(x).sum(axis=0) + 0.05 * total) - handicap
        share[chosen] = -np.inf
        chosen.append(best := int(share.argmax()))
        x = x - np.outer(x[:, best], ratio(x[:, best] @ x, x[:, best] @ x[:, best]))
    return [table.columns[position] for position in chosen]


def _design(classifier: Any) -> Any:
    fit = find_fit(first_member(classifier))
    return fit and fit.design


def _has_bounds(classifier: Any) -> bool:
    """Whether it takes a logarithm or a root, which may not exist beyond the range of the rows."""
    fit = find_fit(classifier[-1] if isinstance(classifier, Pipeline) else classifier)
    if fit is None:
        return False
    return any(own.functions and not Input.of(own).kind for own in variables_in(fit.design.terms))


def _columns_of(classifier: Any, X: Any) -> tuple[pd.DataFrame, bool]:
    source = as_source(X)
    if source.is_sparse:
        raise InputError("Sparse input has no features to plot along. Pass X.toarray().")
    if design := _design(classifier):
        with quietly():
            design.schema.encode(source, type(classifier).__name__, "")  # refuses a wrong table
    fitted = getattr(classifier, "feature_names_in_", None)
    if fitted is None:
        names = source.names or [f"x{j}" for j in range(source.width)]
        # One that was fitted without names goes by position; a Stack leaves that to its members.
        by_position = source.names is None or hasattr(classifier, "n_features_in_")
        return source.cells.set_axis(names, axis=1), not by_position
    table = source.cells.set_axis(source.names or fitted, axis=1)
    return table.loc[:, ~table.columns.duplicated()].reindex(columns=fitted), True


def _column(feature: Any, table: pd.DataFrame) -> str:
    if str(feature) in table:
        return str(feature)
    if isinstance(feature, int | np.integer) and 0 <= feature < table.shape[1]:
        return table.columns[feature]
    raise InputError(
        f"There is no feature {quote(feature)}. Give a position or one of {listing(table)}."
        + did_you_mean(feature, table)
    )


def _hold(
    classifier: Any, table: pd.DataFrame, plotted: list[str], at: Any
) -> tuple[dict[str, Any], str]:
    """A value for each column that is not plotted, and a sentence that says which."""
    if not isinstance(at, Mapping | pd.Series | None):
        raise InputError('at must give values by column, as in {"age": 50}, or be a row of X.')
    given = {_column(name, table): value for name, value in dict({} if at is None else at).items()}
    given = {name: value for name, value in given.items() if name not in plotted}
    free = [name for name in table if name not in given and name not in plotted]
    unread = _unread(classifier, table)
    free = [name for name in free if name not in unread]
    others: dict[str, Any]
    if isinstance(first_member(classifier), GenerativeMixin):
        others, fate = dict.fromkeys(free, np.nan), "integrated out"
    else:
        # Another library's classifier may refuse a value outside the range of its training rows.
        numeric, foreign = continuous(classifier, table), not isinstance(classifier, Classifier)
        fate = "as is typical at each point"
        others, within_range = {}, foreign or _has_bounds(classifier)
        for name in free:
            cells = table[name]
            if name not in numeric or (foreign and cells.dtype.kind != "f"):
                others[name] = _typical(cells)
            elif plotted[0] in numeric:
                others[name] = _Trend.fit(cells, table[plotted], within_range)
            else:
                by_level = cells.astype(float).groupby(table[plotted[0]].array, observed=True)
                others[name] = by_level.mean().fillna(cells.mean())
    notes = [f"other features {fate}"] if free else []
    if len(given) > 3:
        notes.insert(0, f"{len(given)} features at given values")
    elif given:
        notes.insert(0, ", ".join(f"{short(k, 16)} = {short(v, 16)}" for k, v in given.items()))
    return dict.fromkeys(unread, np.nan) | others | given, "; ".join(notes)


def _unread(classifier: Any, table: pd.DataFrame) -> list[str]:
    """The columns that it ignores, such as those that its formula does not name."""
    if not (design := _design(classifier)):
        return []
    return [table.columns[column] for column, levels in design.schema.levels.items() if not levels]


def _typical(cells: pd.Series) -> Any:
    """The median of numbers or times, or else the commonest value: either way, one that occurs."""
    if (known := cells.dropna()).empty:
        return np.nan
    if cells.dtype.kind in "iufMm":
        return known.sort_values().iloc[len(known) // 2]
    return known.value_counts().index[0]
