"""Fits to generated rows that no worker could hold, beside a bare pass of Dask over the same rows.

    python benchmarks/larger_than_memory.py [ROWS]

Two normal classes share the identity covariance, so every model's true log-odds are known.
"""

import pickle
import re
import sys
import time
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import bayesclf as bc
from bayesclf._estimators.access import fit_of

COLUMNS, PART_ROWS, MEMORY = 20, 250_000, "1.5GB"
SHIFT = np.linspace(-0.5, 0.5, COLUMNS)


def part(number, rows):
    rng = np.random.default_rng(number)
    y = rng.integers(2, size=rows)
    X = rng.standard_normal((rows, COLUMNS))
    X[y == 1] += SHIFT
    return X, y


def table(rows, each=PART_ROWS):
    parts = [dask.delayed(part, nout=2)(number, each) for number in range(rows // each)]
    X = da.concatenate([da.from_delayed(p[0], (each, COLUMNS), float) for p in parts])
    return X, da.concatenate([da.from_delayed(p[1], (each,), int) for p in parts])


def peak_megabytes():
    """On Linux. A child's `getrusage` would start from its parent's peak."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1.024e-3


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def error(fitted):
    """The largest gap to the true probability, over a thousand new rows."""
    X = part(10**6, 1_000)[0]
    truth = 1 / (1 + np.exp(SHIFT @ SHIFT / 2 - X @ SHIFT))
    return np.abs(fitted.predict_proba(X)[:, 1] - truth).max()


def measure(workers, rows, classifiers):
    options = {"threads_per_worker": 1, "memory_limit": MEMORY, "dashboard_address": None}
    with (
        LocalCluster(n_workers=workers, host="127.0.0.1", **options) as cluster,
        Client(cluster) as client,
    ):
        X, y = table(rows)
        bc.LogisticRegression().fit(*table(4_000, 500))  # so that no timing includes imports
        before, bare = set(client.run(peak_megabytes)), timed(X.sum().compute)[1]

        def show(name, seconds, gap=""):
            cells = [name, f"{rows:.0e}", workers, f"{seconds:.1f}", f"{seconds / bare:.1f}"]
            cells += [f"{1e6 * seconds * workers / rows:.2f}"]
            cells += [f"{max(client.run(peak_megabytes).values()):.0f}", gap and f"{gap:.1e}"]
            print("| " + " | ".join(map(str, cells)) + " |", flush=True)

        show("Bare pass", bare)
        for name, classifier in classifiers.items():
            fitted, seconds = timed(classifier.fit, X, y)
            show(name, seconds, error(fitted))
        if fitted.method == "map":
            show("Its predict_proba", timed(fitted.predict_proba(X).sum().compute)[1])
        assert set(client.run(peak_megabytes)) == before, "a worker was restarted"
        if len(classifiers) > 1:
            seconds = timed(bc.QDA().fit, *table(20_000, 20))[1]
            size = len(pickle.dumps(fit_of(classifiers["QDA, exact"]).statistics))
            return f"A part of 20 rows costs {seconds:.1f} ms, and QDA's result is {size:,} bytes."
    return None


if __name__ == "__main__":
    rows = int(float(sys.argv[1])) if sys.argv[1:] else 50_000_000
    columns = "Work | Rows | Workers | Seconds | To a bare pass | Worker us a row | Peak MB | Error"
    print(f"| {columns} |\n" + "|---" * 8 + "|")
    every = {
        "QDA, exact": bc.QDA(method="exact"),
        "LDA": bc.LDA(),
        "Naive Bayes": bc.NaiveBayes(),
        "Logistic": bc.LogisticRegression(),
    }
    overhead = measure(2, rows, every)
    measure(1, rows, {"QDA, exact": bc.QDA(method="exact")})
    laplace = bc.LogisticRegression(method="laplace", random_state=0)
    measure(2, max(2 * PART_ROWS, rows // 25), {"Logistic, laplace": laplace})
    print(f"\n{overhead} The client and scheduler peaked at {peak_megabytes():.0f} MB.")
