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
    """The result of `bayesclf.validate`.

    Printing it gives the conclusions as text, and Jupyter shows the whole page. A figure that the
    rows cannot give is NaN, and `notes` says why. docs/reference/validation.md defines each metric.

    Examples
    --------
    >>> import bayesclf as bc
    >>> result = bc.validate([0.1, 0.4, 0.35, 0.8], y=[0, 0, 1, 1])
    >>> result.counts
    true class  0  1
    action
    0           2  1
    1           0  1
    >>> result.threshold
    0.5
    """

    def __init__(self, evidence: Evidence, cautions: list[str], title: str | None) -> None:
        self._evidence, self._cautions, self._title = evidence, cautions, title

    @property
    def metrics(self) -> pd.DataFrame:
        """A DataFrame with a row for each metric, such as "auc", "log_loss" and "cost".

        Its columns are the `estimate`, its standard error `se`, and the confidence interval from
        `lower` to `upper`.
        """
        return as_table(self._evidence.figures)

    @property
    def by_class(self) -> pd.DataFrame:
        """The metrics of each class against the rest, in a DataFrame by class and metric."""
        return _stacked(self._evidence.by_class, "class")

    @property
    def by_subgroup(self) -> pd.DataFrame | None:
        """The metrics of each subgroup, in a DataFrame by subgroup and metric.

        It is None unless `validate` was given `by`.
        """
        if (subgroups := self._evidence.subgroups) is None:
            return None
        return _stacked(self._evidence.by_subgroup, subgroups[0].name)

    @property
    def threshold(self) -> float | None:
        """The probability from which a row is called positive.

        It is None unless the loss gives a single such threshold.
        """
        position, thresholds = self._evidence.position, self._evidence.positives.thresholds
        if position is None or np.isnan(thresholds[position]):
            return None
        return float(thresholds[position])

    @property
    def counts(self) -> pd.DataFrame:
        """The confusion matrix, as a DataFrame of counts by action (row) and true class."""
        return self._evidence.counts.copy()

    @property
    def costs(self) -> pd.DataFrame:
        """What each decision rule costs, as from `bayesclf.decision.realised_cost`.

        If the losses differ by row, there may be one more rule, "the losses alone", which acts on
        them without the model.
        """
        return self._evidence.costs.copy()

    @property
    def shift(self) -> pd.DataFrame | None:
        """A DataFrame of how each column has changed since training.

        It says whether the column has `shifted`, for what `reason`, and by how much. It is None
        unless the classifier is one of bayesclf's, and has kept a summary of its training columns.
        """
        return None if self._evidence.shift is None else self._evidence.shift.copy()

    @property
    def notes(self) -> list[str]:
        """A list of any warnings, and of the reason for each figure that is missing."""
        return [*self._cautions, *answer.gaps(self._evidence)]

    def net_benefit(self, thresholds: Any = _THRESHOLDS, positive: Any = None) -> pd.DataFrame:
        """Return the net benefit of acting from each threshold, as in a decision curve.

        The net benefit per row is the true positives minus the false positives, with the latter
        weighted by the odds of the threshold.

        Parameters
        ----------
        thresholds : sequence of float, optional
            The probabilities from which to act. The default is 0.05, 0.1 and so on up to 0.95.
        positive : class, optional
            The class that counts as the event. By default it is that of `validate`.

        Returns
        -------
        DataFrame
            For each threshold, the net benefit of acting as the `model` says, on `all` rows, and on
            `none`.

        Examples
        --------
        >>> import bayesclf as bc
        >>> result = bc.validate([0.1, 0.4, 0.35, 0.8], y=[0, 0, 1, 1])
        >>> result.net_benefit([0.2, 0.5])
                    model    all  none
        threshold
        0.2        0.4375  0.375   0.0
        0.5        0.2500  0.000   0.0
        """
        return ranking.net_benefit(self._event(positive), thresholds)

    def gains(self, shares: Any = _TENTHS, positive: Any = None) -> pd.DataFrame:
        """Return how many events are caught among the most probable rows.

        Parameters
        ----------
        shares : sequence of float, optional
            Proportions of the rows, which are taken from the most probable down. The default is the
            tenths.
        positive : class, optional
            The class that counts as the event. By default it is that of `validate`.

        Returns
        -------
        DataFrame
            For each proportion, the events among those rows. `captured` is their proportion of all
            the events, and `lift` is that divided by the proportion of the rows.

        Examples
        --------
        >>> import bayesclf as bc
        >>> result = bc.validate([0.1, 0.4, 0.35, 0.8], y=[0, 0, 1, 1])
        >>> result.gains([0.25, 0.75])[["captured", "lift"]].round(2)
               captured  lift
        share
        0.25        0.5  2.00
        0.75        1.0  1.33
        """
        return ranking.gains(self._event(positive), shares)

    def subgroup(self, label: Any) -> "Validation":
        """Return the whole result for the rows of one subgroup.

        Parameters
        ----------
        label : object
            One of the values of `by`.

        Returns
        -------
        Validation
            The metrics, tables and page for those rows alone.
        """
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
        """The whole page, as a string of HTML."""
        from bayesclf._app.validation import page

        return escape_surrogates(page.render(self._evidence, self._cautions, self._title))

    def save(self, path: PathLike) -> None:
        """Write the page as one HTML file, which needs no other file and no network.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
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
