"""The draws at the ends of each row's intervals, found by Numba without sorting the others.

Compiling takes about two seconds, unless Numba has cached it, so only long work imports this file.
The loops are short, and count or mark where they might branch, so that they run on vector
instructions. Probabilities are compared by their bits, which as integers are in the same order.
"""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic, register_jitable

from bayesclf._core.compiling import compiler
from bayesclf._core.numerics import Array

_PILOT_DRAWS = 192
_WORD = 64  # bits
_LARGEST = np.iinfo(np.int64).max
_compiled = compiler("reassoc")  # so that a sum may run on vector instructions too


def summarise(joint: Array, rank: int, *, resample: bool) -> tuple[Array, Array, Array]:
    """Of probabilities that are in proportion to `joint` (class, row, draw) within each draw.

    It gives those at rank, rank + 1, -rank - 2 and -rank - 1 in sorted order (4, row, class); their
    mean (row, class); and the `effective_size` (row,) of the draws. To `resample` is to count each
    draw as often as `resample_counts` takes it, in proportion to its sum over the classes. Those
    sums must be finite, and some of each row's positive.
    """
    classes, rows, size = joint.shape
    nearest, mean = np.empty((4, rows, classes), np.int64), np.empty((rows, classes))
    sizes, floats, integers = np.empty(rows), np.empty((2, size)), np.ones((3, size), np.int64)
    room = floats[0], floats[1], floats[1].view(np.int64), *integers
    _summarise(joint, rank, resample, *room, nearest, mean, sizes)
    return nearest.view(float), mean, sizes


@_compiled
def _summarise(
    joint: Array,
    rank: int,
    resample: bool,
    totals: Array,
    p: Array,
    bits: Array,  # those of p
    copies: Array,
    tail: Array,
    tail_copies: Array,
    nearest: Array,
    mean: Array,
    sizes: Array,
) -> None:
    classes, rows, size = joint.shape
    for row in range(rows):
        for draw in range(size):
            totals[draw] = joint[0, row, draw]
        for k in range(1, classes):
            for draw in range(size):
                totals[draw] += joint[k, row, draw]
        sizes[row] = _resample(totals, p, tail, copies) if resample else size
        for draw in range(size):
            totals[draw] = 1 / totals[draw] if copies[draw] else 0.0
        for k in range(classes):
            total = 0.0
            for draw in range(size):
                p[draw] = joint[k, row, draw] * totals[draw]
                total += p[draw] * copies[draw]
            mean[row, k] = total / size
            for side in range(2):
                flip = -side  # flipping every bit reverses the order
                outer, inner = _least(bits, flip, copies, rank, tail, tail_copies)
                nearest[3 * side, row, k], nearest[1 + side, row, k] = outer ^ flip, inner ^ flip


@register_jitable(error_model="numpy", fastmath=False)
def _resample(weights: Array, running: Array, ends: Array, copies: Array) -> float:
    """Fill in the copies of each draw, and give their effective size."""
    size, total = len(weights), 0.0
    for draw in range(size):
        total += weights[draw]
        running[draw] = total
    scale = size / total
    for draw in range(size):
        ends[draw] = min(int(running[draw] * scale + 0.5), size)
    copies[0], squares = ends[0], ends[0] * ends[0]
    for draw in range(size - 1):
        copies[draw + 1] = count = ends[draw + 1] - ends[draw]
        squares += count * count
    return size * size / squares


@register_jitable(error_model="numpy")
def _least(
    bits: Array, flip: int, copies: Array, rank: int, tail: Array, tail_copies: Array
) -> tuple[int, int]:
    """The flipped bits at rank and rank + 1."""
    size, pilot, in_pilot = len(bits), min(_PILOT_DRAWS, len(bits)), 0
    # A few draws give a limit that leaves a short tail, which most likely holds those ranks.
    step = size // pilot
    for at in range(pilot):
        draw = np.uintp(at * step)
        tail[at], tail_copies[at] = bits[draw] ^ flip, copies[draw]
        in_pilot += copies[draw]
    expected = (rank + 2) * in_pilot / size
    limit = _select(tail, tail_copies, pilot, int(expected + 2 * expected**0.5 + 1))[1]
    count, in_tail, rest = 0, 0, size - size % _WORD
    for start in range(0, rest, _WORD):
        marks = 0
        for at in range(_WORD):
            marks |= ((bits[np.uintp(start + at)] ^ flip) <= limit) << at
        while marks:
            draw = np.uintp(start + _lowest_set_bit(marks))
            tail[np.uintp(count)], tail_copies[np.uintp(count)] = bits[draw] ^ flip, copies[draw]
            count, in_tail, marks = count + 1, in_tail + copies[draw], marks & (marks - 1)
    if in_tail < rank + 2:
        count = rest = 0
    for at in range(rest, size):
        tail[count], tail_copies[count] = bits[at] ^ flip, copies[at]
        count += 1
    return _select(tail, tail_copies, count, rank)


@register_jitable
def _select(keys: Array, copies: Array, size: int, rank: int) -> tuple[int, int]:
    """Those at rank and rank + 1 among the copies of the first `size` keys, by bisection."""
    low, high = _LARGEST, -_LARGEST - 1
    for at in range(size):
        low, high = min(low, keys[at]), max(high, keys[at])
    while low < high:
        middle, count = (low & high) + ((low ^ high) >> 1), 0  # their sum might overflow
        below, above = low, high
        for at in range(size):
            key = keys[at]
            count += copies[at] * (key <= middle)
            below = max(below, key if key <= middle else low)
            above = min(above, key if key > middle else high)
        if count <= rank:
            low = above
        elif count > rank + 1:
            high = below
        else:
            # Next to the middle may lie draws of which there is no copy.
            below, above = low, high
            for at in range(size):
                key, is_taken = keys[at], copies[at] > 0
                below = max(below, key if is_taken & (key <= middle) else low)
                above = min(above, key if is_taken & (key > middle) else high)
            return below, above
    return low, low


@intrinsic
def _lowest_set_bit(context: Any, word: Any) -> Any:
    def instruction(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(numba.boolean, False))

    return word(word), instruction
