"""The transportation problem, for many rows and a few options that each have room for some.

An assignment is optimal if there are prices under which each row has its cheapest option, and
every option with room to spare has the lowest price. Successive shortest paths keep that true
while they move rows from options that have too many to those that have too few. Any starting
prices give the exact answer; those of a sample leave about the square root of the rows to move.
"""

import heapq
from itertools import pairwise, permutations
from math import inf

import numpy as np

from bayesclf._core.numerics import Array

_FEW_ROWS, _SAMPLE_SHARE = 200, 0.25
_SPARE = -1  # in place of a row: room that is not used, which moves anywhere at no cost


def solve(costs: Array, room: Array) -> Array:
    """Each row's option, for the least total of `costs` (row, option). There must be room."""
    return _balanced(costs, room).chosen


def shadow_prices(costs: Array, chosen: Array) -> Array:
    """What one more place in each option would save, given an optimal assignment.

    A row takes the place, another may take the one that it leaves, and so on. Bellman and Ford's
    iteration finds the best such chain.
    """
    width = costs.shape[1]
    gains = np.empty((width, width))  # the most that any row gains by a move (from, to)
    for option in range(width):
        own = costs[chosen == option]
        gains[option] = (own[:, [option]] - own).max(axis=0, initial=-inf)
    prices = np.zeros(width)
    for _ in range(width - 1):
        prices = np.maximum(prices, (prices[:, None] + gains).max(axis=0))
    return prices


def _balanced(costs: Array, room: Array) -> "_Flow":
    prices = np.zeros(len(room))
    if len(costs) > _FEW_ROWS:
        size = int(len(costs) * _SAMPLE_SHARE)
        sample = np.random.default_rng(0).choice(len(costs), size, replace=False)
        prices = _balanced(costs[sample], -(-room * size // len(costs))).prices
    flow = _Flow(costs, room, prices - prices.min())
    while flow.excess.any():
        flow.push(flow.shortest_path())
    return flow


class _Moves:
    """The rows of one option, by what it costs to move them to one other."""

    def __init__(self, costs: Array, chosen: Array, rows: Array, start: int, end: int) -> None:
        self._chosen, self._start = chosen, start
        extra = costs[rows, end] - costs[rows, start]
        order = np.argsort(extra)
        # Few of these ever move, so they join the heap one at a time.
        self._waiting = zip(extra[order], rows[order], strict=True)
        self._heap: list[tuple[float, int, bool]] = []
        self._admit()

    def add(self, extra: float, row: int) -> None:
        heapq.heappush(self._heap, (extra, row, False))

    def cheapest(self) -> tuple[float, int]:
        """The cost and the row, or infinity if the option has none."""
        while self._heap:
            extra, row, had_waited = self._heap[0]
            if self._chosen[row] == self._start:
                return extra, row
            heapq.heappop(self._heap)
            if had_waited:
                self._admit()
        return inf, _SPARE

    def _admit(self) -> None:
        if following := next(self._waiting, None):
            heapq.heappush(self._heap, (float(following[0]), int(following[1]), True))


class _Flow:
    """Rows and spare room, each in an option that is its cheapest under `prices`."""

    def __init__(self, costs: Array, room: Array, prices: Array) -> None:
        width = len(room)
        self.costs, self.prices = costs, prices
        self.chosen = (costs + prices).argmin(axis=1)
        counts = np.bincount(self.chosen, minlength=width)
        self.spare, left = np.zeros(width, dtype=int), room.sum() - len(costs)
        for option in np.flatnonzero(prices == 0):
            self.spare[option] = np.clip(room[option] - counts[option], 0, left)
            left -= self.spare[option]
        self.spare[prices.argmin()] += left
        self.excess = counts + self.spare - room
        members = [np.flatnonzero(self.chosen == option) for option in range(width)]
        self.moves = {
            (start, end): _Moves(costs, self.chosen, members[start], start, end)
            for start, end in permutations(range(width), 2)
        }

    def cheapest(self, start: int, end: int) -> tuple[float, int]:
        move = self.moves[start, end].cheapest()
        return (0.0, _SPARE) if self.spare[start] and move[0] >= 0 else move

    def shortest_path(self) -> list[int]:
        """From an option with too many to one with too few, by Dijkstra's method.

        The prices change so that each move along it leaves its row no worse off.
        """
        prices = self.prices.tolist()
        distances = [0.0 if excess > 0 else inf for excess in self.excess]
        unvisited, before = list(range(len(prices))), {}
        while self.excess[here := min(unvisited, key=distances.__getitem__)] >= 0:
            unvisited.remove(here)
            for other in unvisited:
                # It is negative only by rounding.
                step = max(self.cheapest(here, other)[0] + prices[other] - prices[here], 0.0)
                if distances[here] + step < distances[other]:
                    distances[other], before[other] = distances[here] + step, here
        self.prices = self.prices + np.maximum(distances[here] - np.array(distances), 0.0)
        path = [here]
        while path[-1] in before:
            path.append(before[path[-1]])
        return path[::-1]

    def push(self, path: list[int]) -> None:
        """Move one row along each step, and again for as long as others tie with those."""
        steps = list(pairwise(path))
        first = moves = [self.cheapest(*step) for step in steps]
        while self.excess[path[0]] > 0 > self.excess[path[-1]]:
            if any(move[0] > earlier[0] for move, earlier in zip(moves, first, strict=True)):
                return
            for (start, end), (_, row) in zip(steps, moves, strict=True):
                self._move(row, start, end)
            self.excess[path[0]] -= 1
            self.excess[path[-1]] += 1
            moves = [self.cheapest(*step) for step in steps]

    def _move(self, row: int, start: int, end: int) -> None:
        if row == _SPARE:
            self.spare[start] -= 1
            self.spare[end] += 1
            return
        self.chosen[row] = end
        costs = self.costs[row].tolist()
        for other, cost in enumerate(costs):
            if other != end:
                self.moves[end, other].add(cost - costs[end], row)
