"""The least total risk when only so many rows can get some actions."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, did_you_mean, listing, quote
from bayesclf._core.numerics import Array, last_argmin
from bayesclf._data.labels import locate
from bayesclf.decision import _transport

Limits = dict[int, int]  # the most rows for some actions, by their positions in ascending order


class Options(NamedTuple):
    """All that the limits need to know of each row. The unlimited actions count as one, last."""

    best: Array  # the action that it would get without limits
    fallback: Array  # its best unlimited action, if there is any
    regrets: Array  # (row, option): by how much the risk exceeds that of `best`

    @classmethod
    def of(cls, risks: Array, magnitudes: Array, limits: Limits) -> "Options":
        rows, best = np.arange(len(risks)), last_argmin(risks, magnitudes)
        kept, fallback = risks[:, list(limits)], best
        if len(free := np.delete(np.arange(risks.shape[1]), list(limits))):
            fallback = free[last_argmin(risks[:, free], magnitudes[:, free])]
            kept = np.column_stack([kept, risks[rows, fallback]])
        small = np.min_scalar_type(risks.shape[1])
        regrets = np.maximum(kept - risks[rows, best][:, None], 0.0)
        return cls(best.astype(small), fallback.astype(small), regrets)

    @classmethod
    def joined(cls, parts: Sequence["Options"]) -> "Options":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Allocation(NamedTuple):
    actions: Array  # each row's, as a position
    shadow_prices: dict[int, float]  # the fall in total risk, were that limit higher by one


def read_capacity(capacity: Any, actions: Sequence[Any]) -> Limits:
    if capacity is None:
        return {}
    if not isinstance(capacity, Mapping | pd.Series):
        raise InputError(
            f"capacity={quote(capacity)} cannot be used. Give the most rows for each limited "
            f"action, as in {{{quote(actions[-1])}: 500}}."
        )
    limits: Limits = {}
    for action, limit in capacity.items():
        if (position := locate([action], actions)[0]) < 0:
            raise InputError(
                f"The capacity names the unknown action {quote(action)}. Give one of "
                f"{listing(actions)}." + did_you_mean(action, actions)
            )
        if position in limits:
            raise InputError(f"The capacity names the action {quote(action)} twice. Keep one.")
        is_number = isinstance(limit, Real) and not isinstance(limit, bool)
        if not (is_number and float(limit).is_integer() and limit >= 0):
            raise InputError(
                f"The capacity of {quote(action)} is {quote(limit)}. Give a whole number of rows, "
                "0 or more, or leave out an action that has no limit."
            )
        limits[position] = int(limit)
    return dict(sorted(limits.items()))


def check_room(limits: Limits, actions: int, rows: int) -> None:
    if len(limits) == actions and (room := sum(limits.values())) < rows:
        raise InputError(
            f"The capacity is impossible: every action is limited, to {room:,} rows in all, but "
            f"{rows:,} rows each need one. Raise a limit, or leave one action without."
        )


def allocate(options: Options, limits: Limits) -> Allocation:
    """Give each row an action, for the least total risk within the limits."""
    rows, width = options.regrets.shape
    if width == len(limits):
        check_room(limits, width, rows)
    room = np.array([min(limit, rows) for limit in [*limits.values(), rows][:width]])
    chosen = np.full(rows, width - 1, dtype=options.best.dtype)
    for option, action in enumerate(limits):
        chosen[options.best == action] = option
    over = np.flatnonzero(np.bincount(chosen, minlength=width) > room)
    if not len(over):
        return Allocation(options.best, dict.fromkeys(limits, 0.0))
    if width == 2:
        # The rows that would lose most keep the action; of equals, the earliest.
        (full,) = over
        wanting = np.flatnonzero(chosen == full)
        order = np.argsort(-options.regrets[wanting, 1 - full], kind="stable")
        chosen[wanting[order[room[full] :]]] = 1 - full
    else:
        chosen = _transport.solve(options.regrets, room)
    actions = options.fallback.copy()
    for option, action in enumerate(limits):
        actions[chosen == option] = action
    prices = _transport.shadow_prices(options.regrets, chosen).tolist()
    return Allocation(actions, dict(zip(limits, prices, strict=False)))
