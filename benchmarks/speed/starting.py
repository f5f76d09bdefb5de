"""What is paid before any work: imports, and compiling for NUTS."""

import sys
import tempfile
from functools import partial
from pathlib import Path

from measuring import header, medians, output, row

# Each process has a table of its own, so the cache can only help by the model's shape.
FIT = """
import sys, time
from sklearn.datasets import load_iris
import bayesclf as bc
X, y = load_iris(return_X_y=True)
kind, first = getattr(bc, sys.argv[1]), int(sys.argv[2])
for skipped in (first, first + 1):
    start = time.perf_counter()
    kind(method="mcmc", random_state=0, progress=False).fit(X[skipped:], y[skipped:])
    print(time.perf_counter() - start)
"""


def commands():
    header("Command", "Seconds")
    python = partial(output, sys.executable, "-c")
    calls = {
        "`bayesclf --help`": partial(output, Path(sys.executable).with_name("bayesclf"), "--help")
    }
    for code in (
        "import bayesclf",
        "from bayesclf import LDA",
        "from sklearn.discriminant_analysis import LinearDiscriminantAnalysis",
    ):
        calls[f"`{code}`"] = partial(python, code)
    for name, time in zip(calls, medians(*calls.values()), strict=True):
        row(name, time)


def compiling():
    header("Model", "Cold: empty caches", "Warm: a new process", "Again in that process")
    for name in ("QDA", "LDA", "NaiveBayes", "LogisticRegression"):
        with tempfile.TemporaryDirectory() as cache:
            empty = {"PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": cache}
            cold, warm = (output(sys.executable, "-c", FIT, name, n, **empty) for n in (0, 2))
        row(name, float(cold.split()[0]), *map(float, warm.split()))
