"""Refusals, warnings, and the phrases that their messages share."""

import contextlib
import difflib
import inspect
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextvars import ContextVar

import numpy as np
from sklearn import exceptions

_collector: ContextVar[list[str] | None] = ContextVar("collector", default=None)


class BayesclfError(Exception):
    """The base class of the errors that bayesclf raises.

    The message names the cause and a remedy. Each error is also of the usual type for its cause:
    `ValueError` for data or settings that cannot be used, scikit-learn's `NotFittedError` before a
    fit, `AttributeError` for a result that this classifier does not have, and `RuntimeError` for an
    optimiser or sampler that failed.

    Examples
    --------
    >>> import bayesclf as bc
    >>> try:
    ...     bc.LDA().predict([[1.0]])
    ... except bc.BayesclfError as error:
    ...     print(error)
    This LDA is not fitted. Call fit(X, y) first.
    """


class InputError(BayesclfError, ValueError):
    """The data, a file or a setting cannot be used."""


class InputTypeError(InputError, TypeError):
    """A value is of a type that cannot be used."""


class TooFewRowsError(InputError):
    """These rows give no fit, though more might."""


class NotFittedError(BayesclfError, exceptions.NotFittedError):
    """The classifier has not been fitted."""


class UnavailableError(BayesclfError, AttributeError):
    """This classifier has no such result."""


class ConvergenceError(BayesclfError, RuntimeError):
    """An optimiser or the sampler failed."""


class BayesclfWarning(UserWarning):
    """The category of bayesclf's warnings.

    A warning means that there is a result, but that it rests on something you should know, such as
    too few draws or a row far outside the training data. Use Python's `warnings` module to hide
    these warnings, record them or turn them into errors.

    Examples
    --------
    >>> import warnings
    >>> from sklearn.datasets import load_iris
    >>> import bayesclf as bc
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always", bc.BayesclfWarning)
    ...     clf = bc.LDA(method="exact", draws=10).fit(X, y)
    >>> str(caught[0].message).partition(". ")[0]
    'The draws of LDA may mislead'
    """


# What can stop one model or one part of a report, while the rest go on
FAILURES = (BayesclfError, MemoryError, np.linalg.LinAlgError)


def cause(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "It ran out of memory. Use fewer rows, columns or draws."
    return str(error) if isinstance(error, BayesclfError) else f"{type(error).__name__}: {error}"


def no_mle(reason: str) -> InputError:
    return TooFewRowsError(
        f"There is no unique maximum-likelihood estimate: {reason}. "
        'Use a prior: the defaults, method="map" and prior="weak", fit such data.'
    )


def warn(message: str) -> None:
    """Warn at the user's own line, however deep the call."""
    if (collector := _collector.get()) is not None:
        collector.append(message)
        return
    ours = ("bayesclf", "contextlib")
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] in ours:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, BayesclfWarning, stacklevel=level)


@contextlib.contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Keep warnings instead of giving them. Unlike a filter, this is safe in threads."""
    messages: list[str] = []
    token = _collector.set(messages)
    try:
        yield messages
    finally:
        _collector.reset(token)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """For repeating work whose warnings the user has had."""
    with collected_warnings():
        yield


def quote(value: object) -> str:
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def listing(values: Iterable[object], most: int = 6) -> str:
    items = list(values)
    shown = ", ".join(quote(value) for value in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def named(noun: str, values: Iterable[object]) -> str:
    """Give "column 'a'" or "columns 'a', 'b'"."""
    items = list(values)
    ending = "" if len(items) == 1 else "es" if noun.endswith("s") else "s"
    return f"{noun}{ending} {listing(items)}"


def did_you_mean(word: object, known: Iterable[object]) -> str:
    by_spelling = {str(name).casefold(): name for name in known}
    close = difflib.get_close_matches(str(word).casefold(), by_spelling, n=1)
    return f" Did you mean {quote(by_spelling[close[0]])}?" if close else ""


def check_option(name: str, value: object, options: Collection[str]) -> None:
    if not (isinstance(value, str) and value in options):
        raise InputError(
            f"{name}={quote(value)} is not available. Use one of {listing(options)}."
            + did_you_mean(value, options)
        )


def check_share(name: str, value: object) -> None:
    if not (isinstance(value, float | np.floating) and 0 < value < 1):
        raise InputError(f"{name}={quote(value)} cannot be used. Give a number between 0 and 1.")


def check_count(name: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(
            f"{name}={quote(value)} cannot be used. Give a whole number, {least} or more."
        )


def check_random_state(random_state: object) -> None:
    whole = isinstance(random_state, int | np.integer) and random_state >= 0
    if not (whole or isinstance(random_state, np.random.Generator | np.random.RandomState | None)):
        raise InputError(
            f"random_state={quote(random_state)} cannot be used. Give None, a whole number of 0 "
            "or more, or a NumPy generator."
        )


def check_number(name: str, value: object, *, zero_allowed: bool = False) -> None:
    real = int | float | np.integer | np.floating
    if isinstance(value, real) and not isinstance(value, bool):
        number = float(value)
        if np.isfinite(number) and (number > 0 or (zero_allowed and number == 0)):
            return
    bound = "0 or more" if zero_allowed else "above 0"
    raise InputError(f"{name}={quote(value)} cannot be used. Give a finite number, {bound}.")
