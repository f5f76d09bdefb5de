"""Naive Bayes, and how each column gets its family."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Tags

from bayesclf._core import blocks
from bayesclf._core.errors import InputError, check_number, check_option, quote
from bayesclf._core.numerics import Array
from bayesclf._data.lazy import Lazy
from bayesclf._data.schema import Schema
from bayesclf._data.source import Source
from bayesclf._data.streaming.sufficient_statistics import Summary
from bayesclf._data.training import Training, column_position
from bayesclf._estimators.conjugate import ConjugateClassifier
from bayesclf._inference.protocol import Model
from bayesclf._models.base import refuse_sparse
from bayesclf._models.naive_bayes.model import (
    FAMILIES,
    Naive,
    refuse_negative_counts,
    refuse_other_than_binary,
)

_SPARSE_FAMILIES = ("bernoulli", "multinomial", "poisson")
_FIRST_ROWS = 200


class NaiveBayes(ConjugateClassifier):
    """Columns are independent given the class, each from its own family.

    `params_` holds `class_prior` and, for the families in use, `mean` and `variance`,
    `bernoulli_probability`, `level_probability`, `multinomial_probability` and `poisson_rate`.
    Missing cells are skipped.

    Parameters
    ----------
    families : str or mapping, optional
        "gaussian", "bernoulli", "categorical", "multinomial" or "poisson": one for all columns,
        or `{column: family}` by name or position. Other columns are categorical if they hold
        text or exactly two different numbers, and Gaussian otherwise. The multinomial columns
        together form one vector of counts. Bernoulli and count families take sparse input.
    smoothing : float, optional
        The mode adds this to each count of the discrete families, but not to the class prior.
        The default is 1, or 0 under a flat prior; prior="auto" chooses it.
    {settings}
    """

    _kind = "naive-bayes"
    _unseen_policy = (
        "are treated as missing. A column with just two numbers in training counts as categories, "
        "unless families makes it 'gaussian'"
    )

    def __init__(
        self,
        families: Any = None,
        smoothing: float | None = None,
        *,
        method: str = "map",
        prior: Any = "weak",
        engine: str = "auto",
        draws: int = 1000,
        chains: int = 4,
        random_state: Any = None,
        progress: bool = True,
    ) -> None:
        super().__init__(
            method=method,
            prior=prior,
            engine=engine,
            draws=draws,
            chains=chains,
            random_state=random_state,
            progress=progress,
        )
        self.families = families
        self.smoothing = smoothing

    @property
    def smoothing_(self) -> float:
        """The smoothing of the fit, which prior="auto" may have chosen."""
        self._check_fitted()
        return self._model.smoothing

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        family = self.families if isinstance(self.families, str) else None
        tags.input_tags.sparse = tags.input_tags.positive_only = family in _SPARSE_FAMILIES
        tags.classifier_tags.poor_score = family in _SPARSE_FAMILIES
        return tags

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.smoothing is not None:
            check_number("smoothing", self.smoothing, zero_allowed=True)
        if isinstance(self.families, Mapping):
            for column, family in self.families.items():
                check_option(f"families[{quote(column)}]", family, FAMILIES)
        elif self.families is not None:
            check_option("families", self.families, FAMILIES)

    def _declared(self, names: tuple[str, ...] | None, width: int) -> Array:
        """Each column's family as the user gave it, or ""."""
        if not isinstance(self.families, Mapping):
            return np.full(width, self.families or "", dtype="U11")
        declared = np.full(width, "", dtype="U11")
        for column, family in self.families.items():
            declared[column_position("families", column, names, width)] = family
        return declared

    def _categorical_columns(self, source: Source) -> Collection[int]:
        declared = self._declared(source.names, source.width)
        if source.is_sparse:
            if not np.isin(declared, _SPARSE_FAMILIES).all():
                refuse_sparse(source.cells)
            return ()
        open_to_levels = (declared == "") | (declared == "bernoulli")
        candidates = np.flatnonzero(open_to_levels & source.holds_numbers)
        # The first rows clear most columns, which then need no pass of their own.
        top = source.lazy_numbers(candidates)[:_FIRST_ROWS]
        candidates = candidates[~_has_third_value(Lazy.of(top))]
        values = source.lazy_numbers(candidates)
        low, high, _ = values.ranges
        two_valued = values.ranges.varies & ~_has_third_value(values)
        # Declared 0/1 columns stay numbers, so that they can be given sparse at prediction.
        two_valued &= ~((declared[candidates] == "bernoulli") & (low == 0) & (high == 1))
        return {
            *candidates[two_valued].tolist(),
            *np.flatnonzero(declared == "categorical").tolist(),
        }

    def _check_parts(self, how: str) -> None:
        super()._check_parts(how)
        earlier = (
            self._settings["families"]
            if self._summary and hasattr(self, "_settings")
            else self.families
        )
        if how == "partial_fit" and earlier != self.families:
            raise InputError("families has changed since the earlier rows. Use fit, or a clone.")

    def _check_part(self, part: Training) -> None:
        schema, table = part.schema, part.rows.cells
        declared = np.where(schema.has_levels, "", self._declared(schema.names, schema.width))
        counts = np.flatnonzero(np.isin(declared, ["multinomial", "poisson"]))
        refuse_negative_counts(schema, table, part.index, counts)
        # A column that is constant here may yet turn out to have two other codes.
        binary = (declared == "bernoulli") & (part.rows.ranges.varies | part.rows.is_sparse)
        refuse_other_than_binary(schema, table, part.index, np.flatnonzero(binary))

    def _summarise(self, part: Training) -> Summary:
        schema, declared = part.schema, self._declared(part.schema.names, part.schema.width)
        types, binary = dict(part.types), np.flatnonzero(declared == "bernoulli")
        for column in np.flatnonzero(declared == "categorical").tolist():
            types[column] = kind if isinstance(kind := types.get(column), tuple) else ()
        summary = Summary.of(schema, types, part.classes, part.rows, "squares", binary.tolist())
        if self.method != "exact":
            return summary
        # Only the evidence needs these, and they cost more than the fit.
        counts = (np.flatnonzero(declared == family) for family in ("poisson", "multinomial"))
        return replace(summary, log_factorials=part.rows.log_factorials(*counts))

    def _learn(self, training: Training, prior: Any) -> Model:
        schema = training.schema
        families = self._declared(schema.names, schema.width)
        for column, levels in schema.levels.items():
            family = families[column]
            if family == "bernoulli" and len(levels) > 2:
                fault = f"has {len(levels)} levels, so cannot be Bernoulli"
            elif family in ("gaussian", "multinomial", "poisson"):
                fault = f"holds categories, but the {family} family needs numbers"
            else:
                families[column] = "categorical"
                continue
            raise InputError(
                f"Column {quote(schema.name(column))} {fault}. Give it the family 'categorical'."
            )
        if np.count_nonzero(families == "multinomial") == 1:
            raise InputError(
                "The multinomial family shares counts among columns, but has only 1 feature(s): "
                f"{schema.mention(np.flatnonzero(families == 'multinomial'))}. Use 'poisson'."
            )
        families[families == ""] = "gaussian"
        smoothing = float(prior is not None) if self.smoothing is None else float(self.smoothing)
        # Asking for add-a counting is asking for it over every column, used in training or not.
        keep_constant_counts = bool(self.smoothing)
        counts = np.flatnonzero(np.isin(families, ["multinomial", "poisson"]))
        refuse_negative_counts(schema, training.rows.cells, training.index, counts)
        model = Naive.learn(schema, training.rows, families, prior, smoothing, keep_constant_counts)
        model = model.as_stated(training.rows)
        if model.follows_data or model.given_guess is not None:
            raise InputError(
                "Naive Bayes has no correlations, and each class has its own variances already. "
                "Give the prior only variances, and no correlation or own_variance."
            )
        if self.prior != "auto":
            return model
        rows = model.prepare_rows(training.rows, training.index)
        model = self._chosen(model, model.variants(rows), rows)
        return self._chosen(model, model.smoothings(), rows) if self.smoothing is None else model

    def _restore(
        self, schema: Schema, classes: int, state: Mapping[str, Array], prior: Any
    ) -> Model:
        return Naive.restore(schema, classes, state, prior)


def _has_third_value(table: Lazy) -> Array:
    low, high, _ = table.ranges

    def between(at: slice) -> Array:
        block = table[at]
        return ((block > low) & (block < high)).any(axis=0)

    return blocks.fold(between, table.blocks, np.logical_or)
