"""What some new rows show of a classifier, worked out as it is asked for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesclf._core.numerics import Array
from bayesclf._data.schema import Schema
from bayesclf._data.source import Source
from bayesclf._evaluation.validation import figures
from bayesclf._evaluation.validation.figures import Positives
from bayesclf._evaluation.validation.intervals import Figure
from bayesclf._evaluation.validation.scored import Scored
from bayesclf._evaluation.validation.shift import shift_table
from bayesclf.decision._costs import cost_table


@dataclass(frozen=True)
class Evidence:
    scored: Scored
    position: int | None  # of the positive class, unless all of three or more are scored
    positives: Positives
    prob: float
    model: str  # its name, if a classifier was given
    schema: Schema | None  # of its training rows, if it is one of ours
    source: Source | None  # and then the new rows
    subgroups: tuple[pd.Index, Array] | None  # their labels, and each row's position among those
    is_mended_on_them: bool = False  # whether it was recalibrated on these very rows

    def rows(self, chosen: Array) -> Self:
        """For the rows of a mask."""
        source = self.source and self.source.rows(chosen)
        subgroups = self.subgroups and (self.subgroups[0], self.subgroups[1][chosen])
        return replace(self, scored=self.scored.rows(chosen), source=source, subgroups=subgroups)

    @property
    def size(self) -> float:
        return float(self.scored.weights.sum())

    @property
    def has_one_class(self) -> bool:
        return bool((self.scored.truth == self.scored.truth[0]).all())

    @cached_property
    def figures(self) -> dict[str, Figure]:
        if self.position is None:
            found = figures.of_all_classes(self.scored, self.prob)
        else:
            found = figures.of_event(self.scored, self.position, self.positives, self.prob)
        return found | figures.of_decisions(self.scored, self.prob)

    @cached_property
    def by_class(self) -> dict[Any, dict[str, Figure]]:
        return {
            label: figures.of_event(self.scored, position, self.positives, self.prob)
            for position, label in enumerate(self.scored.classes)
        }

    @cached_property
    def parts(self) -> dict[Any, "Evidence | None"]:
        """That of each subgroup, or None if it has no rows."""
        if self.subgroups is None:
            return {}
        labels, codes = self.subgroups
        whole, present = replace(self, subgroups=None), set(np.unique(codes))
        return {
            label: whole.rows(codes == code) if code in present else None
            for code, label in enumerate(labels)
        }

    @cached_property
    def by_subgroup(self) -> dict[Any, dict[str, Figure]]:
        empty = dict.fromkeys(self.figures, Figure(gap="it has no rows"))
        return {label: part.figures if part else empty for label, part in self.parts.items()}

    @cached_property
    def costs(self) -> pd.DataFrame:
        scored = self.scored
        return cost_table(scored.problem, scored.truth, scored.weights, with_losses_alone=True)

    @cached_property
    def counts(self) -> pd.DataFrame:
        scored, problem = self.scored, self.scored.problem
        counts = np.zeros((len(problem.actions), len(scored.classes)))
        np.add.at(counts, (problem.best, scored.truth), scored.weights)
        actions = pd.Index(problem.actions, name="action")
        table = pd.DataFrame(counts, actions, scored.classes.rename("true class"))
        return table.astype(int) if ((counts % 1 == 0) & (counts < 1e15)).all() else table

    @cached_property
    def shift(self) -> pd.DataFrame | None:
        if self.schema is None or self.source is None:
            return None
        return shift_table(self.schema, self.source, self.scored.weights)
