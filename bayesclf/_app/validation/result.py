"""What `bayesclf.validate` returns."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._app.pages import rendering
from bayesclf._app.pages.cards import as_text
from bayesclf._app.validation import answer
from bayesclf._app.validation.evidence import Evidence
from bayesclf._core.errors import InputError, did_you_mean, listing, quote
from bayesclf._core.unicode import escape_surrogates
from bayesclf._data.labels import locate
from bayesclf._evaluation.validation import ranking
from bayesclf._evaluation.validation.figures import as_table
from bayesclf._evaluation.validation.intervals import Figure
from bayesclf._evaluation.validation.scored import Event, class_position
from bayesclf._io.files import PathLike, write_atomically

_THRESHOLDS, _TENTHS = tuple(np.arange(1, 20) / 20), tuple(np.arange(1, 11) / 10)


class Validation:
    """The result of `bayesclf.validate`. It prints as its answer, and shows whole in Jupyter.

    A figure that the rows cannot give is NaN, and `notes` says why.
    """

    def __init__(self, evidence: Evidence, cautions: list[str], title: str | None) -> None:
        self._evidence, self._cautions, self._title = evidence, cautions, title

    @property
    def metrics(self) -> pd.DataFrame:
        """By metric: its `estimate`, its standard error `se`, and `lower` and `upper`."""
        return as_table(self._evidence.figures)

    @property
    def by_class(self) -> pd.DataFrame:
        """The metrics of each class against the rest, on an index of class and metric."""
        return _stacked(self._evidence.by_class, "class")

    @property
    def by_subgroup(self) -> pd.DataFrame | None:
        """Those of each subgroup, on an index of subgroup and metric; None without `by`."""
        if (subgroups := self._evidence.subgroups) is None:
            return None
        return _stacked(self._evidence.by_subgroup, subgroups[0].name)

    @property
    def threshold(self) -> float | None:
        """The probability from which a row is called positive, if the loss gives just one."""
        position, thresholds = self._evidence.position, self._evidence.positives.thresholds
        if position is None or np.isnan(thresholds[position]):
            return None
        return float(thresholds[position])

    @property
    def counts(self) -> pd.DataFrame:
        """How many rows of each true class (column) get each action (row)."""
        return self._evidence.counts.copy()

    @property
    def costs(self) -> pd.DataFrame:
        """As from `realised_cost`, but losses that differ by row may add a rule of their own."""
        return self._evidence.costs.copy()

    @property
    def shift(self) -> pd.DataFrame | None:
        """By column, whether it has `shifted` since training, the `reason`, and by how much.

        It is None unless the classifier is one of bayesclf's, and knows its training columns.
        """
        return None if self._evidence.shift is None else self._evidence.shift.copy()

    @property
    def notes(self) -> list[str]:
        """Any warnings, and the reason for each gap."""
        return [*self._cautions, *answer.gaps(self._evidence)]

    def net_benefit(self, thresholds: Any = _THRESHOLDS, positive: Any = None) -> pd.DataFrame:
        """By threshold, the net benefit of acting as the `model` says, on `all` rows and on `none`.

        It is the true positives less the false ones times the threshold's odds, for each row.
        """
        return ranking.net_benefit(self._event(positive), thresholds)

    def gains(self, shares: Any = _TENTHS, positive: Any = None) -> pd.DataFrame:
        """For each share of the rows, taken from the most probable down, the events among them.

        `captured` is their share of all the events, and `lift` is that over the share of the rows.
        """
        return ranking.gains(self._event(positive), shares)

    def subgroup(self, label: Any) -> "Validation":
        """The whole result for the rows of one subgroup."""
        if not (parts := self._evidence.parts):
            raise InputError("There are no subgroups. Give validate a column as by=.")
        if (at := locate([label], parts)[0]) < 0:
            raise InputError(
                f"There is no subgroup {quote(label)}. Give one of {listing(parts)}."
                + did_you_mean(label, parts)
            )
        if (part := [*parts.values()][at]) is None:
            raise InputError(f"The subgroup {quote(label)} has no rows. Choose another.")
        return Validation(part, [], f"{self._title or answer.title(part)}: {label}")

    @cached_property
    def html(self) -> str:
        """The page."""
        from bayesclf._app.validation import page

        return escape_surrogates(page.render(self._evidence, self._cautions, self._title))

    def save(self, path: PathLike) -> None:
        """Write the page, which needs no other file and no network."""
        write_atomically(path, self.html.encode(errors="replace"))

    def __repr__(self) -> str:
        return escape_surrogates(as_text(answer.cards(self._evidence)))

    def _repr_html_(self) -> str:
        return rendering.in_frame(self.html, "Validation")

    def _event(self, positive: Any) -> Event:
        scored, position = self._evidence.scored, self._evidence.position
        if positive is not None:
            position = class_position(positive, scored.classes)
        if position is None:
            raise InputError(
                f"Say which of {listing(scored.classes)} is the event, with positive=."
            )
        return scored.event(position)


def _stacked(parts: dict[Any, dict[str, Figure]], name: str) -> pd.DataFrame:
    tables = [as_table(figures) for figures in parts.values()]
    return pd.concat(tables, keys=pd.Index([*parts], dtype=object), names=[name, "metric"])
