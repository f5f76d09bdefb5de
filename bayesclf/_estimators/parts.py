"""Decisions for a table that is read a part at a time."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from bayesclf._estimators.predictor import Predictor
from bayesclf._io.files import cannot_write
from bayesclf.decision._capacity import Options, allocate
from bayesclf.decision._problem import Problem


class Part(NamedTuple):
    X: pd.DataFrame
    loss: Any  # for these rows
    carried: pd.DataFrame  # other columns, which come back with the decisions


def decide_in_parts(
    classifier: Predictor, parts: Iterable[Part], prevalence: Any, capacity: Any, prob: float | None
) -> Iterator[tuple[Part, pd.DataFrame]]:
    """As `decide` on all the rows at once; with its uncertainty if `prob` is given."""
    posed = ((part, classifier._problem(part.X, part.loss, prevalence, capacity)) for part in parts)
    for part, problem in _sharing_limits(posed) if capacity else posed:
        if prob is None:
            yield part, problem.decisions()
        else:
            draws = classifier._draws(part.X, prevalence, problem.table)
            yield part, problem.decisions_with_uncertainty(draws, prob)


def _sharing_limits(posed: Iterable[tuple[Part, Problem]]) -> Iterator[tuple[Part, Problem]]:
    """Each problem with its share of the limits, which is known only after the last row.

    Until then the parts wait in a file of our own, and only a few numbers a row stay in memory.
    """
    try:
        with tempfile.TemporaryFile() as waiting:
            options = []
            for part, problem in posed:
                pickle.dump((part._replace(loss=None), problem), waiting)
                options.append(problem.options())
            count, whole = len(options), Options.joined(options)
            options.clear()
            allocation, start = allocate(whole, problem.limits), 0
            waiting.seek(0)
            for _ in range(count):
                part, problem = pickle.load(waiting)
                actions = allocation.actions[start : start + len(part.X)]
                yield part, replace(problem, share=allocation._replace(actions=actions))
                start += len(part.X)
    except OSError as error:
        raise cannot_write(
            f"a temporary file in {tempfile.gettempdir()} (TMPDIR)", error
        ) from error
