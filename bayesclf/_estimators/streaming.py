"""Fitting to rows that come in partitions: one after another, or on many machines."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from bayesclf._core.errors import (
    InputError,
    TooFewRowsError,
    UnavailableError,
    listing,
    named,
    quote,
)
from bayesclf._data.column_rules import ColumnRules
from bayesclf._data.schema import Schema
from bayesclf._data.source import is_dask
from bayesclf._data.streaming.pilot import Pilot
from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._data.streaming.summarised_rows import SummarisedRows, training_from
from bayesclf._data.survey import Survey
from bayesclf._data.targets import is_empty, read_labels
from bayesclf._data.training import (
    TrainingData,
    read_partition,
    survey_partition,
    warn_if_featureless,
)
from bayesclf._inference.fit import Settings
from bayesclf._io.partitions import Partitions
from bayesclf.priors import Jeffreys


class PendingRows(NamedTuple):
    """Rows that `partial_fit` has been given, and why they make no fit yet."""

    statistics: SufficientStatistics
    reason: str


class ConjugateMixin:
    """What follows from a model's having sufficient statistics."""

    @property
    def log_evidence_(self: Any) -> float:
        """The log marginal likelihood log p(X, y), in the units of `X`.

        It needs `method="exact"` and a proper prior. Use it to compare generative models of the
        same columns. It is slightly optimistic, because the prior takes its scale from the same
        data.
        """
        if not (conjugate := self._current_fit().posterior.conjugate):
            raise UnavailableError('Only method="exact" gives the evidence. Fit with that.')
        if np.isnan(evidence := conjugate.log_evidence):
            raise UnavailableError(
                "An improper, flat prior has no evidence, nor have counts that were added under "
                'another method. Use a proper prior, and method="exact" throughout.'
            )
        return evidence

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add more rows to the fit, with the same result as one fit to all the rows.

        The rows are added to those of earlier calls and of `fit`. A class or a level may first
        appear in any call. If the rows so far are too few for a fit, as when they are all of one
        class, they are remembered and the classifier stays unfitted. If the call fails, its rows
        are not added.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The further rows. Only naive Bayes accepts missing cells here.
        y : sequence of shape (n_rows,)
            The true class of each row.
        classes : sequence, optional
            All the classes. Any other label is then refused, in later calls too, and classes that
            have no rows yet are already in `classes_`.
        sample_weight : sequence of shape (n_rows,), optional
            How many times each row counts. By default each counts once.

        Returns
        -------
        self
            The updated classifier.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.datasets import load_iris
        >>> import bayesclf as bc
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> clf = bc.LDA().partial_fit(X[:75], y[:75]).partial_fit(X[75:], y[75:])
        >>> np.allclose(clf.predict_proba(X), bc.LDA().fit(X, y).predict_proba(X))
        True
        """
        _add_rows(self, X, y, classes, sample_weight)
        return self


def read_partitions(classifier: Any, partitions: Partitions) -> TrainingData:
    blank = _blank(classifier)
    rules = blank._column_rules()
    if rules.needs_survey:
        survey = partitions.fold(partial(survey_partition, rules), Survey.merged)
        rules = replace(rules, findings=survey.findings())
    summarise = _summariser(blank, rules, None)
    if classifier._starts_from_pilot:
        sample = partial(Pilot.of, partitions=len(partitions.parts))
        statistics, pilot = partitions.fold(
            lambda *partition: (summarise(*partition), sample(*partition)),
            lambda a, b: (a[0].merged(b[0]), a[1].merged(b[1])),
        )
    else:
        statistics, pilot = partitions.fold(summarise, SufficientStatistics.merged), None
    training = training_from(statistics, classifier._categorical_columns)
    if pilot and isinstance(training.rows, SummarisedRows):
        training.rows.pilot = pilot.rows(training)
    warn_if_featureless(training)
    return replace(training, fold=partitions.fold)


def check_streaming(classifier: Any, settings: Settings, how: str) -> None:
    """Refuse settings that need more than sums over the rows."""
    usable = classifier._streaming_methods
    if not (settings.method in usable and settings.shortcuts):
        setting = f"method={quote(settings.method)}" if settings.shortcuts else 'engine="pymc"'
        otherwise = f', or use engine="auto" and one of {listing(usable)}' if usable else ""
        raise InputError(
            f"{settings.estimator} with {setting} needs all its rows in memory at once, which "
            f"{how} avoids. Fit to a sample in memory{otherwise}."
        )
    if settings.prior == "auto" and isinstance(classifier, ConjugateMixin):
        raise InputError(
            f'prior="auto" chooses by leaving out each row, which {how} cannot. Choose it on a '
            "sample of the rows, and pass that fit's prior_ and any smoothing_."
        )
    if isinstance(settings.prior, Jeffreys) and settings.method == "laplace":
        raise InputError(
            f"Under Jeffreys' prior, each draw needs a Hessian of all the rows, too much for "
            f'{how}. Use method="map"; with so many rows, "weak" gives nearly the same draws.'
        )


def _add_rows(classifier: Any, X: Any, y: Any, classes: Any, sample_weight: Any) -> None:
    settings = classifier._checked_settings()
    check_streaming(classifier, settings, "partial_fit")
    earlier = _earlier_statistics(classifier, settings)
    blank = _blank(classifier)
    summarise = _summariser(blank, blank._column_rules(), earlier.schema if earlier else None)
    if is_dask(X):
        new = Partitions.of(X, y, sample_weight).fold(summarise, SufficientStatistics.merged)
    elif is_empty(X, y, sample_weight):
        return
    else:
        new = summarise(X, y, sample_weight)
    if classes is None and earlier and earlier.closed:
        classes = earlier.classes
    if classes is not None:
        declared = np.unique(read_labels(classes, pd.RangeIndex(len(classes))))
        if unknown := [label for label in new.classes if label not in declared.tolist()]:
            raise InputError(
                f"y has {named('class', unknown)}, which classes lacks. Correct it, or give "
                "classes with it."
            )
        new = new.with_classes(declared)
    statistics = earlier.merged(new) if earlier else new
    try:
        training = training_from(statistics, classifier._categorical_columns)
        fit = classifier._fit_to(classifier._usable(training, settings.prior), settings)
    except TooFewRowsError as error:
        # An earlier fit would no longer be that of all the rows.
        for name in ("classes_", "prior_", "_fit", "_cache"):
            vars(classifier).pop(name, None)
        classifier._pending_rows = PendingRows(statistics, str(error))
        return
    classifier._set_fit(replace(fit, statistics=statistics))
    warn_if_featureless(training)
    classifier._warn_of_bad_draws()


def _earlier_statistics(classifier: Any, settings: Settings) -> SufficientStatistics | None:
    if classifier._pending_rows:
        return classifier._pending_rows.statistics
    if not classifier.__sklearn_is_fitted__():
        return None
    statistics, earlier = classifier._fit.statistics, classifier._fit.settings
    if classifier._fit.posterior.method == "imported":
        raise InputError(
            "More rows cannot be added to draws from with_posterior. Sample again on all the rows, "
            "or add them to the classifier that these draws were given to."
        )
    if statistics is None:
        raise InputError(
            "The earlier fit kept no statistics to add to, since it had missing cells or "
            "comes from an older file. Use fit on all the rows, or start from a clone."
        )
    if earlier.arguments.get("families") != settings.arguments.get("families"):
        raise InputError("families has changed since the earlier rows. Use fit, or a clone.")
    return statistics


def _blank(classifier: Any) -> Any:
    """A copy for the workers. It holds no fit, so is small."""
    return type(classifier)(**classifier.get_params(deep=False))


def _summariser(blank: Any, rules: ColumnRules, earlier: Schema | None) -> Any:
    """From X, y and the weights of a partition to its statistics."""

    def summarise(X: Any, y: Any, sample_weight: Any) -> SufficientStatistics:
        name = type(blank).__name__
        return blank._summarise(read_partition(X, y, sample_weight, rules, earlier, name))

    return summarise
