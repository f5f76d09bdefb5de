"""Softmax regression on a curve for each column, and on the pairs that the data support."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from bayesclf._core.errors import InputError, check_option, quote
from bayesclf._data.design.smooth import Smooth
from bayesclf._data.source import refuse_sparse
from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._data.training import TrainingData, column_position
from bayesclf._estimators.classifier import Classifier
from bayesclf._models.logistic.additive.search import Interactions, additive_model
from bayesclf._models.logistic.model import Logistic


class AdditiveClassifier(Classifier):
    """A generalised additive model that takes a table as it is, and has nothing to tune.

    The log-odds are a sum of terms: a smooth curve for each numeric column, partially pooled
    effects for each text column, an effect for missing cells, a trend and seasons for dates, and
    interactions for those pairs of columns that the data support. The prior scale of each term is
    learnt from the marginal likelihood. Beyond the training range, the curves stay flat.

    `summary` gives the size of each term, and `bayesclf.plots.effects` draws its shape.

    Parameters
    ----------
    interactions : "auto", int or list of pairs, default="auto"
        Which pairs of columns interact. "auto" takes those that the marginal likelihood supports, a
        number takes that many of the best, and a list such as `[("age", "sex")]` names them.
    {settings}

    Attributes
    ----------
    params_ : xarray.Dataset
        The `intercept`, and `term_sd`, the size of each term. A text column of over 30 levels adds
        `<column>_effect`.
    interactions_ : list of (str, str)
        The pairs in the model, in the order in which they were added.
    {attributes}

    Examples
    --------
    A dose works only in the middle of its range, which no straight line can describe:

    >>> import numpy as np
    >>> import pandas as pd
    >>> import bayesclf as bc
    >>> X = pd.DataFrame({"dose": np.linspace(0, 10, 100)})
    >>> y = X["dose"].between(3, 7)
    >>> clf = bc.AdditiveClassifier().fit(X, y)
    >>> clf.predict(pd.DataFrame({"dose": [1, 5, 9]}))
    array([False,  True, False])
    """

    _kind, _model_type = "additive", Logistic
    _prior_names = ()
    _methods = ("map", "laplace", "mcmc")
    _streaming_methods = ("map", "laplace")
    _reads_dates = True

    def __init__(
        self,
        *,
        interactions: Any = "auto",
        method: str = "map",
        engine: str = "auto",
        draws: int = 1000,
        chains: int = 4,
        random_state: Any = None,
        progress: bool = True,
        sample_kwargs: dict[str, Any] | None = None,
    ) -> None:
        self.interactions = interactions
        self.method = method
        self.engine = engine
        self.draws = draws
        self.chains = chains
        self.random_state = random_state
        self.progress = progress
        self.sample_kwargs = sample_kwargs

    @property
    def interactions_(self) -> list[tuple[str, ...]]:
        """The pairs of columns in the model, in the order in which they were added."""
        terms = self._current_fit().design.terms
        pairs = [term for term in terms if isinstance(term, Smooth) and len(term.margins) == 2]
        return [tuple(margin.label for margin in term.margins) for term in pairs]

    def _check_settings(self) -> None:
        super()._check_settings()
        check_option("engine", self.engine, ("auto", "pymc"))
        given = self.interactions
        if isinstance(given, str):
            is_valid = given == "auto"
        elif isinstance(given, int | np.integer):
            is_valid = int(given) >= 0 and given is not True
        else:
            is_valid = isinstance(given, list | tuple) and all(map(_is_pair, given))
        if not is_valid:
            raise InputError(
                'interactions must be "auto", a number of pairs, or a list of pairs of columns '
                f'such as [("age", "sex")], but is {quote(given)}.'
            )

    def _make_model(self, training: TrainingData, prior: Any) -> Logistic:
        refuse_sparse(training.rows.cells)
        return additive_model(training, self._interactions_among(training))

    def _interactions_among(self, training: TrainingData) -> Interactions:
        if isinstance(self.interactions, str):
            return "auto"
        if not isinstance(self.interactions, Iterable):
            return int(self.interactions)
        schema, pairs = training.schema, dict[frozenset[int], tuple[int, int]]()
        for given in self.interactions:
            first, second = (
                column_position("interactions", column, schema.names, schema.width)
                for column in given
            )
            if first == second:
                raise InputError(
                    f"interactions pairs {schema.mention([first])} with itself. Leave that out, "
                    "since each column has a curve already."
                )
            pairs.setdefault(frozenset((first, second)), (first, second))
        return [*pairs.values()]

    def _summarise(self, training: TrainingData) -> SufficientStatistics:
        refuse_sparse(training.rows.cells)
        return SufficientStatistics.of(training, "squares")


def _is_pair(given: Any) -> bool:
    return isinstance(given, list | tuple) and len(given) == 2
