"""How time and memory grow with the rows."""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd
from measuring import MB, figure, header, medians, output, peak_bytes, row, seconds
from tables import normal_classes

import bayesclf as bc

MODELS = {
    "QDA": bc.QDA,
    "LDA": bc.LDA,
    "Naive Bayes": bc.NaiveBayes,
    "Softmax": bc.LogisticRegression,
}
# Linux's own figure for a child process would start from its parent's.
PREDICT = """
import sys
from bayesclf._app.cli import main
try:
    main(["predict", *sys.argv[1:]])
finally:
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def point_fits():
    """Nanoseconds for each row to fit and to predict, and the fit's memory as a share of X."""
    header("Rows", *MODELS)
    for rows in (10**5, 10**6, 10**7):
        X, y = normal_classes(rows, 20, 3)
        cells = []
        for model in (kind() for kind in MODELS.values()):
            fit = partial(model.fit, X, y)
            times = medians(fit, partial(model.predict_proba, X), repeats=5) / rows * 1e9
            cells.append(", ".join(map(figure, times)) + f"; {peak_bytes(fit) / X.nbytes:.0%}")
        row(f"{rows:,}", *cells)


def generative_nuts():
    header("Model", "Seconds for 1,000 rows", "For 1,000,000", "Ratio")
    tables = [normal_classes(rows, 4, 3) for rows in (10**3, 10**6)]
    for name in ("QDA", "LDA", "Naive Bayes"):
        model = MODELS[name](method="mcmc", random_state=0, progress=False)
        model.fit(*tables[0])
        few, many = medians(*(partial(model.fit, *table) for table in tables), repeats=3)
        row(name, few, many, many / few)


def intervals():
    header("Posterior", "`predict_proba`: seconds", "Peak MB", "`predict_interval`", "Peak MB")
    X, y = normal_classes(10**5, 20, 3)
    for name, method in [("QDA", "exact"), ("Naive Bayes", "exact"), ("Softmax", "laplace")]:
        model = MODELS[name](method=method, random_state=0).fit(X[:5_000], y[:5_000])
        calls = partial(model.predict_proba, X), partial(model.predict_interval, X)
        costs = (cost for call in calls for cost in (seconds(call), peak_bytes(call) / MB))
        row(f"{name} `{method}`", *costs)


def streaming():
    header("Rows", "CSV MB", "Seconds", "Process MB")
    with tempfile.TemporaryDirectory() as folder:
        model, data, out = (Path(folder, name) for name in ("model.nc", "data.csv", "out.csv"))
        for rows in (10**5, 10**6):
            X, y = normal_classes(rows, 20, 3)
            frame = pd.DataFrame(X).add_prefix("x").round(6)
            frame.to_csv(data, index=False)
            bc.LDA().fit(frame, y).save(model)
            start = time.perf_counter()
            peak = int(output(sys.executable, "-c", PREDICT, model, data, "--out", out)) * 1024
            row(f"{rows:,}", data.stat().st_size / MB, time.perf_counter() - start, peak / MB)
