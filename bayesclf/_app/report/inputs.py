"""What a report is asked about: the tables and the losses, read and checked."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesclf._app.report.request import Request
from bayesclf._app.report.tables import Labelled, Roles, is_path, read_test, read_train
from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Array
from bayesclf._data.column_rules import ColumnRules
from bayesclf._data.targets import read_truth
from bayesclf._data.training import TrainingData, read_training
from bayesclf._evaluation.validation.scored import event_position
from bayesclf._io.tables.labelled import Reader
from bayesclf._io.tables.reader import in_file
from bayesclf.decision._capacity import Limits, check_room, read_capacity
from bayesclf.decision._loss import LossMatrix, loss_on, losses_for

_MANY_VALUES = 20


@dataclass(frozen=True)
class ReportInputs:
    """The "given" rows include those of weight zero, and any that no split tests."""

    source: str
    given_train: Labelled
    given_test: Labelled | None
    given_loss: LossMatrix | None  # whose cells may still name columns
    training: TrainingData
    request: Request
    positions: Array  # of the scored rows, among the `candidates`

    @classmethod
    def read(
        cls,
        data: Any,
        roles: Roles,
        test: Any,
        loss: Any,
        request: Request,
        reader: Reader,
        source: str | None,
        rules: Sequence[ColumnRules],
    ) -> "ReportInputs":
        """The columns are read by the first of the `rules` that can."""
        if test is not None and request.has_splits:
            raise InputError(
                "test gives the rows to score, but cv and groups ask to score parts of the "
                "training rows. Give one or the other."
            )
        matrix = LossMatrix.read(loss) if is_path(loss) else loss
        matrix = matrix if isinstance(matrix, LossMatrix | None) else LossMatrix(matrix)
        if matrix is not None:
            reader = replace(reader, typing=replace(reader.typing, loss_columns=matrix.columns))
        train = read_train(data, roles, reader)
        with in_file(data) if train.path else nullcontext():
            training = _read_training(train, rules)
        held_out = None if test is None else read_test(test, train, training, reader, roles)
        source = source or (train.path.name if train.path else "")
        positions = np.flatnonzero((held_out or train).row_weights)
        inputs = cls(source, train, held_out, matrix, training, request, positions)
        inputs._check()
        return inputs

    @cached_property
    def train(self) -> Labelled:
        return self.given_train.counted()

    @cached_property
    def test(self) -> Labelled | None:
        return None if self.given_test is None else self.given_test.counted()

    @property
    def candidates(self) -> Labelled:
        """The table from which the scored rows come."""
        return self.given_test or self.given_train

    @cached_property
    def scored(self) -> Labelled:
        return self.candidates.take(self.positions)

    @property
    def unscored(self) -> int:
        """How many rows no split tests."""
        return len((self.test or self.train).X) - len(self.positions)

    @property
    def classes(self) -> Array:
        return self.training.classes

    @cached_property
    def truth(self) -> Array:
        """Each scored row's position among the classes."""
        return read_truth(self.scored.y, self.scored.X.index, self.classes)

    @property
    def weights(self) -> Array:
        """Those of the scored rows."""
        return self.scored.row_weights

    @cached_property
    def rows_repeat_by_nature(self) -> bool:
        """As they do if every column has only a few values."""
        used = self.train.X.iloc[:, self.training.schema.used]
        return used.empty or used.nunique().max() < _MANY_VALUES

    @property
    def weights_may_flatter(self) -> bool:
        """Whether a row is predicted by a fit that keeps its other copies, as no new row is."""
        is_left_out = not (self.test or self.request.has_splits)
        return is_left_out and bool((self.weights > 1).any()) and not self.rows_repeat_by_nature

    @cached_property
    def positive(self) -> int | None:
        """The position of that class: by default the second of two, and None if there are more."""
        return event_position(self.request.positive, self.classes)

    @property
    def event(self) -> int | None:
        """The same, but by default the rarer of two, which is what people watch for."""
        shares = self.training.rows.class_proportions
        if self.request.positive is None and len(shares) == 2 and shares[0] < 0.8 * shares[1]:
            return 0
        return self.positive

    @cached_property
    def candidates_loss(self) -> LossMatrix | None:
        return loss_on(self.given_loss, self.candidates.whole)

    @cached_property
    def loss(self) -> LossMatrix | None:
        """For the scored rows."""
        return self.loss_at(self.positions)

    def loss_at(self, positions: Array) -> LossMatrix | None:
        loss, index = self.candidates_loss, self.candidates.X.index
        if loss is None or loss.values.ndim == 2 or len(positions) == len(index):
            return loss
        values, actions = losses_for(loss, self.classes.tolist(), index)
        return LossMatrix(values[positions], actions, list(self.classes))

    @property
    def single_loss(self) -> LossMatrix | None:
        """The loss, unless it differs by row."""
        return None if self.loss is None or self.loss.values.ndim == 3 else self.loss

    @cached_property
    def mean_losses(self) -> Array:
        """(action, class), over the scored rows."""
        values = losses_for(self.loss, self.classes.tolist(), self.scored.X.index)[0]
        return values if values.ndim == 2 else np.average(values, axis=0, weights=self.weights)

    @cached_property
    def actions(self) -> list[Any]:
        loss = self.candidates_loss
        return losses_for(loss, self.classes.tolist(), self.candidates.X.index)[1]

    @cached_property
    def given_limits(self) -> Limits:
        return read_capacity(self.request.capacity, self.actions)

    @property
    def limits(self) -> Limits:
        """For the scored rows, which get their share of each limit, rounded up."""
        scored, whole = len(self.positions), len(self.positions) + self.unscored
        return {at: -(-limit * scored // whole) for at, limit in self.given_limits.items()}

    def _check(self) -> None:
        """Refuse before any fit."""
        event_position(self.request.positive, self.classes)
        check_room(self.given_limits, len(self.actions), len(self.positions))
        if self.given_limits and (self.weights != 1).any():
            raise InputError(
                "A capacity counts rows, and each row gets one action, so it cannot go with "
                "weights on the scored rows. Repeat the rows instead, or leave out one of the two."
            )


def _read_training(train: Labelled, rules: Sequence[ColumnRules]) -> TrainingData:
    for first in rules[:-1]:
        with suppress(InputError):
            return read_training(train.X, train.y, train.weights, first)
    return read_training(train.X, train.y, train.weights, rules[-1])
