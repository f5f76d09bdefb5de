"""From the arguments `cv` and `groups` to checked splits, which all the classifiers share."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, PredefinedSplit, StratifiedKFold

from bayesclf._core.errors import (
    BayesclfError,
    InputError,
    check_count,
    check_option,
    named,
    quote,
    warn,
)
from bayesclf._core.numerics import Array
from bayesclf._data.labels import name_rows
from bayesclf._evaluation.groups import Groups, read_groups
from bayesclf._evaluation.inputs import Data
from bayesclf._evaluation.splitters import LaterPeriods, NamedSplitter, WholeGroups

_NAMED = {kind.kind: kind for kind in (WholeGroups, LaterPeriods)}


class Split(NamedTuple):
    train: Array
    test: Array


@dataclass(frozen=True)
class Splits:
    """Positions are among the rows of positive weight."""

    pairs: list[Split]
    scored: Array  # the rows that some split tests, in order
    groups: Array | None  # a code for each of those
    scheme: str


def named_splitter(kind: str, folds: int) -> NamedSplitter:
    """For "groups", whole groups are held out; for "later", periods follow from earlier ones."""
    check_option("cv", kind, _NAMED)
    check_count("folds", folds, least=2)
    return _NAMED[kind](folds)


def read_splits(cv: Any, groups: Any, data: Data, folds: int) -> Splits | None:
    """None if neither is given. The splitter runs once, since it may never repeat itself."""
    if cv is None and groups is None:
        return None
    grouping = None if groups is None else read_groups(groups, data)
    splitter, counted = _splitter(cv, grouping, folds), data.counted.to_numpy()
    place = np.cumsum(counted) - 1
    given = _pairs(splitter, data, grouping)
    pairs = []
    for number, pair in enumerate(given, 1):
        subject = f"Split {number} of {len(given)}"
        both = _read_split(pair, data.counted.index, subject)
        split = Split(*(place[rows[counted[rows]]] for rows in both))
        if len(split.test):
            _check_classes(split, data, subject)
            pairs.append(split)
    if not pairs:
        raise InputError(
            "cv gives no rows to test. A generator serves only once, so give the splitter itself "
            "or a list of its splits; and test rows need a positive weight."
        )
    scored = np.unique(np.concatenate([split.test for split in pairs]))
    scheme = f"{_title(splitter)}, {len(pairs):,} split{'s' if len(pairs) > 1 else ''}"
    if len(scored) < len(data.labels):
        scheme += f"; {len(scored):,} of {len(data.labels):,} rows"
    if grouping is None:
        return Splits(pairs, scored, None, scheme)
    codes = grouping.codes[counted]
    _warn_of_divided_groups(pairs, codes, grouping.labels, splitter)
    return Splits(pairs, scored, codes[scored], scheme)


def _splitter(cv: Any, grouping: Groups | None, folds: int) -> Any:
    if cv is None or isinstance(cv, str):
        return named_splitter("groups" if cv is None else cv, folds)
    if np.isscalar(cv):
        check_count("cv", cv, least=2)
        return StratifiedKFold(cv) if grouping is None else GroupKFold(cv)
    if isinstance(cv, type) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise InputError(
            f"cv={quote(cv)} cannot be used. Give a splitter such as GroupKFold(5), a number of "
            "folds, or a list of (train, test) positions."
        )
    return cv


def _title(splitter: Any) -> str:
    if isinstance(splitter, NamedSplitter):
        return splitter.title
    return type(splitter).__name__ if hasattr(splitter, "split") else "as given"


def _pairs(splitter: Any, data: Data, grouping: Groups | None) -> list[Any]:
    """As the splitter gives them, for all the rows whatever their weight."""
    if isinstance(splitter, PredefinedSplit) and len(splitter.test_fold) != len(data.counted):
        raise InputError(
            f"The PredefinedSplit is for {len(splitter.test_fold):,} rows, but X has "
            f"{len(data.counted):,}. Give a fold for each row."
        )
    groups = None if grouping is None else grouping.given
    try:
        with warnings.catch_warnings():
            # What matters is whether a group is divided, which has a warning of its own.
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            if hasattr(splitter, "split"):
                return list(splitter.split(data.given_X, data.given_labels, groups))
            return list(splitter)
    except BayesclfError:
        raise
    except (TypeError, ValueError) as error:
        remedy = "Check its settings against the rows."
        if groups is None and "groups" in str(error):
            remedy = "Give groups too: each row's group, or the name of a column."
        raise InputError(
            f"cv ({_title(splitter)}) cannot split these rows: {str(error).rstrip('.')}. {remedy}"
        ) from error


def _read_split(pair: Any, index: pd.Index, subject: str) -> Split:
    try:
        train, test = (np.asarray(rows) for rows in pair)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{subject} is {quote(pair)}, but each must be a pair (train, test) of positions. "
            "For a list of each row's fold, use scikit-learn's PredefinedSplit."
        ) from error
    split = Split(_positions(train, len(index), subject), _positions(test, len(index), subject))
    if len(shared := np.intersect1d(*split)):
        raise InputError(
            f"{subject} has {name_rows(index, shared)} among both its training and its test rows, "
            "which would flatter the models. Keep the two apart."
        )
    return split


def _positions(rows: Array, size: int, subject: str) -> Array:
    if rows.dtype == bool and rows.shape == (size,):
        return np.flatnonzero(rows)
    are_whole = rows.ndim == 1 and (rows.dtype.kind in "iu" or not len(rows))
    if not (are_whole and ((rows >= 0) & (rows < size)).all()):
        raise InputError(
            f"{subject} names rows that X lacks. Give positions from 0 to {size - 1:,}, not labels "
            "of an index; or True or False for each row."
        )
    return rows.astype(int)


def _check_classes(split: Split, data: Data, subject: str) -> None:
    if not len(split.train):
        raise InputError(f"{subject} has no training rows of positive weight. Give it some.")
    trained, tested = (pd.unique(data.labels[rows]) for rows in split)
    if len(unseen := tested[~np.isin(tested, trained)]):
        raise InputError(
            f"{subject} tests {named('class', unseen)}, which its training rows lack, so no fit "
            "could predict it. Merge or drop the class, or use splits that always train on it, "
            "such as those of StratifiedKFold or StratifiedGroupKFold."
        )


def _warn_of_divided_groups(pairs: list[Split], codes: Array, labels: Any, splitter: Any) -> None:
    shared = [np.intersect1d(codes[train], codes[test]) for train, test in pairs]
    if len(divided := np.unique(np.concatenate(shared))):
        warn(
            f"cv ({_title(splitter)}) does not keep the groups whole: it both trains and tests on "
            f"{named('group', labels[divided])}. The scores are then no guide to new groups; for "
            'that use GroupKFold, or cv="later" for periods.'
        )
