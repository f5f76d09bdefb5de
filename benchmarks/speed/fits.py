"""Fits alone: beside scikit-learn, beside an earlier release, and by their passes on Dask."""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from against_sklearn import (
    COLUMNS,
    GAUSSIAN,
    SAME_MODEL,
    SAME_OPTIMUM,
    costs,
    logistic,
    named,
    quickest_equal,
    unpenalised,
)
from measuring import header, output, row, seconds
from passes import fit_and_passes
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.naive_bayes import MultinomialNB
from tables import correlated_logistic, normal_classes, word_counts

import bayesclf as bc


def cases():
    """Tables, with the models to fit to each and how often."""
    X, y = load_iris(return_X_y=True)
    yield "Iris", X, y, GAUSSIAN, 201
    yield "Iris without setosa", X[50:], y[50:], {"Logistic": logistic("lbfgs")}, 101
    every = GAUSSIAN | {"Softmax": logistic("lbfgs")}
    yield "1,000,000 x 20, 3 classes", *normal_classes(10**6, 20, 3), every, 5
    lbfgs = bc.LogisticRegression(method="mle"), [unpenalised("lbfgs", 1e-8)]
    yield "1,000,000 x 20, 2 classes", *normal_classes(10**6, 20, 2), {"Logistic": lbfgs}, 5
    yield "100,000 x 500, 3 classes", *normal_classes(10**5, 500, 3), every, 3
    yield "200,000 x 20, 50 classes", *normal_classes(200_000, 20, 50), every, 1
    counts = {"Multinomial": (bc.NaiveBayes("multinomial"), [MultinomialNB()])}
    yield "200,000 x 100,000 sparse counts", *word_counts(200_000, 10**5, 3), counts, 11


def beside_sklearn():
    header("Table", "Model", "Peer's solver", *COLUMNS)
    for table, X, y, models, repeats in cases():
        for name, (ours, peers) in models.items():
            # With few rows for each parameter the prior shows, so answers are checked without it.
            flat = clone(ours).set_params(method="mle") if name in GAUSSIAN else ours
            peer = quickest_equal(flat, peers, X, y, SAME_OPTIMUM if flat is ours else SAME_MODEL)
            fits = (partial(classifier.fit, X, y) for classifier in (ours, peer))
            row(table, name, named(peer), *costs(*fits, repeats))


def multilevel():
    rng = np.random.default_rng(0)
    X, group = rng.normal(size=(10_000, 3)), rng.integers(1_000, size=10_000)
    y = X @ [1.0, -0.5, 0.0] + rng.normal(0, 0.7, 1_000)[group] + rng.logistic(size=len(X)) > 0
    frame = pd.DataFrame(X).add_prefix("x").assign(group=pd.Categorical(group))
    return bc.MultilevelLogisticRegression("group", method="map"), frame, y


def robust():
    return bc.RobustDiscriminant(), *normal_classes(30, 600, 2)


SLOW_FITS = {
    "Multilevel `map`, 10,000 rows in 1,000 groups": multilevel,
    "Robust, 30 x 600": robust,
}


def timed(name):
    """Seconds for one fit, after a smaller one has done the importing; and some probabilities."""
    classifier, X, y = SLOW_FITS[name]()
    bc.LogisticRegression().fit(*normal_classes(50, 2, 2))
    taken = seconds(partial(classifier.fit, X, y))
    return taken, classifier.predict_log_proba(X[:30]).tolist()


def beside_earlier(earlier):
    """`earlier` is a checkout of the release to compare with, or None."""
    header("Fit", "Seconds", "Earlier", "Times as fast")
    for name in SLOW_FITS:
        taken, answer = timed(name)
        if not earlier:
            row(name, taken, "", "")
            continue
        printed = output(sys.executable, Path(__file__), name, PYTHONPATH=earlier)
        before, expected = json.loads(printed)
        if not np.allclose(answer, expected, rtol=SAME_MODEL, atol=SAME_MODEL):
            raise SystemExit(f"The earlier release gives other probabilities: {name}")
        row(name, taken, before, before / taken)


def dask_passes():
    header("Logistic regression on Dask, 400,000 x 20", "Passes")
    X, y = correlated_logistic(400_000)
    for method in ("map", "mle"):
        classifier = bc.LogisticRegression(method=method)
        found, passes = fit_and_passes(classifier, X, y, parts=8)
        if not np.allclose(found.coef_, classifier.fit(X, y).coef_, rtol=1e-6):
            raise SystemExit(f"The fit in memory has other coefficients: {method}")
        row(f"`{method}`", f"{passes:g}")


if __name__ == "__main__":
    print(json.dumps(timed(sys.argv[1])))
