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
kind = getattr(bc, sys.argv[1])
for skipped in map(int, sys.argv[2:]):
    start = time.perf_counter()
    fitted = kind(method="mcmc", random_state=0, progress=False).fit(X[skipped:], y[skipped:])
    print(time.perf_counter() - start)
    assert fitted.diagnose().ok and fitted.score(X, y) > 0.95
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


def fit_seconds(name, cache, *skipped, **environment):
    """Of fits in one new process. -P keeps the working folder's package off its path."""
    caches = {"PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": cache}
    printed = output(sys.executable, "-P", "-c", FIT, name, *skipped, **caches, **environment)
    return [float(line) for line in printed.split()]


def compiling(earlier):
    """An earlier release is timed only on QDA, since each model may take it a minute."""
    times = "Cold: empty caches", "Warm: a new process", "Again in that process"
    header("Model", *times, "Cold: times as fast as the earlier release")
    for name in ("QDA", "LDA", "NaiveBayes", "LogisticRegression"):
        with tempfile.TemporaryDirectory() as cache:
            (cold,), warm = fit_seconds(name, cache, 0), fit_seconds(name, cache, 2, 3)
        ratio = ""
        if earlier and name == "QDA":
            with tempfile.TemporaryDirectory() as cache:
                ratio = fit_seconds(name, cache, 0, PYTHONPATH=earlier)[0] / cold
        row(name, cold, *warm, ratio)
