"""Timing, memory and Markdown."""

import os
import subprocess
import time
import tracemalloc

import numpy as np

MB = 1e6


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def medians(*calls, repeats=7):
    """Seconds for each call. They take turns, so that a busy spell slows them alike."""
    return np.median([[seconds(call) for call in calls] for _ in range(repeats)], axis=0)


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
