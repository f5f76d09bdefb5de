"""Timing, memory and Markdown."""

import os
import subprocess
import time
import tracemalloc
from math import ceil

import numpy as np

MB = 1e6
_TURNS = 7
_SPINNING, _LONG_CALL = 0.15, 1.0  # seconds


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def medians(*calls, repeats=7):
    """Seconds for each call. They take turns, so that a busy spell slows them alike."""
    turns = min(repeats, _TURNS)
    times = [[_turn(call, ceil(repeats / turns)) for call in calls] for _ in range(turns)]
    return np.median(times, axis=(0, 2))


def _turn(call, repeats):
    """BLAS's threads spin for a while after the last turn, so short calls first run untimed."""
    start, first = time.perf_counter(), seconds(call)
    if first > _LONG_CALL:
        return [first] + [seconds(call) for _ in range(repeats - 1)]
    while time.perf_counter() - start < _SPINNING:
        call()
    return [seconds(call) for _ in range(repeats)]


def peak_bytes(call):
    """The most that Python and NumPy hold during a call, beyond what they held before."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def output(*command, **environment):
    run = subprocess.run(
        list(map(str, command)), env=os.environ | environment, capture_output=True, text=True
    )
    if run.returncode:
        raise SystemExit(run.stderr)
    return run.stdout


def figure(value):
    """With two significant digits, or whole."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def header(*names):
    row(*names)
    print("|---" * len(names) + "|")


def row(*cells):
    texts = (cell if isinstance(cell, str) else figure(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)
