"""Point fits and predictions beside the quickest scikit-learn estimator that agrees with them."""

from functools import partial

import numpy as np
import pandas as pd
from measuring import MB, figure, header, medians, peak_bytes, row, seconds
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from tables import normal_classes, word_counts

import bayesclf as bc

# The most by which a probability may differ. A weak prior still shows in the fourth place.
SAME_OPTIMUM, SAME_MODEL = 1e-5, 1e-3
CHECKED_ROWS = 10_000


def unpenalised(solver, tol):
    peer = LogisticRegression(solver=solver, tol=tol, max_iter=1_000)
    return peer.set_params(**{"alpha": 0.0} if "alpha" in peer.get_params() else {"C": np.inf})


def logistic(*solvers):
    peers = [unpenalised(solver, tol) for solver in solvers for tol in (1e-4, 1e-6, 1e-8)]
    return bc.LogisticRegression(method="mle"), peers


GAUSSIAN = {
    "QDA": (bc.QDA(), [QuadraticDiscriminantAnalysis()]),
    "LDA": (bc.LDA(), [LinearDiscriminantAnalysis(solver) for solver in ("svd", "lsqr", "eigen")]),
    "Naive Bayes": (bc.NaiveBayes(), [GaussianNB()]),
}
COLUMNS = "Seconds", "Peer's", "Times as fast", "Peak MB", "Peer's"


def quickest_equal(ours, peers, X, y, tolerance):
    some = X[:CHECKED_ROWS]
    expected = clone(ours).fit(X, y).predict_proba(some)
    times = {peer: seconds(partial(peer.fit, X, y)) for peer in map(clone, peers)}
    gaps = {peer: np.abs(peer.predict_proba(some) - expected).max() for peer in times}
    if min(gaps.values()) > tolerance:
        raise SystemExit(f"No peer agrees with {ours}: {gaps}")
    return min((peer for peer in times if gaps[peer] <= tolerance), key=times.get)


def costs(ours, theirs, repeats):
    own, other = medians(ours, theirs, repeats=repeats)
    return own, other, figure(other / own), peak_bytes(ours) / MB, peak_bytes(theirs) / MB


def named(peer):
    return getattr(peer, "solver", "") + (f", tol {peer.tol:g}" if hasattr(peer, "C") else "")


def million_rows():
    header("Work", "Peer's solver", *COLUMNS)
    three, two = normal_classes(10**6, 20, 3), normal_classes(10**6, 20, 2)
    lbfgs = bc.LogisticRegression(method="mle"), [unpenalised("lbfgs", 1e-8)]
    cases = {name: (*pair, *three, SAME_MODEL) for name, pair in GAUSSIAN.items()}
    cases["Logistic MLE"] = (*lbfgs, *two, SAME_OPTIMUM)
    cases["Softmax MLE"] = (
        *logistic("lbfgs", "newton-cg", "newton-cholesky"),
        *three,
        SAME_OPTIMUM,
    )
    for name, (ours, peers, X, y, tolerance) in cases.items():
        peer = quickest_equal(ours, peers, X, y, tolerance)
        row(f"{name} fit", named(peer), *costs(*(partial(c.fit, X, y) for c in (ours, peer)), 9))
        predictions = (partial(c.predict_proba, X) for c in (ours, peer))
        row(f"{name.removesuffix(' MLE')} `predict_proba`", "", *costs(*predictions, 9))


def shapes():
    """Tables, with the models to fit to each and how often."""
    X, y = load_iris(return_X_y=True)
    yield "Iris", X, y, GAUSSIAN, 201
    # Setosa is separated from the others, and would leave no maximum-likelihood estimate.
    yield "Iris without setosa", X[50:], y[50:], {"Logistic": logistic("lbfgs")}, 201
    every = GAUSSIAN | {"Softmax": logistic("lbfgs", "newton-cg")}
    yield "100,000 x 500, 3 classes", *normal_classes(10**5, 500, 3), every, 3
    yield "200,000 x 20, 50 classes", *normal_classes(200_000, 20, 50), every, 3
    X, y = normal_classes(10**6, 20, 3)
    labels = pd.Series(np.array(["low", "middle", "high"])[y])
    frame = pd.DataFrame(X).add_prefix("x")
    yield "A million rows in a DataFrame, text labels", frame, labels, GAUSSIAN, 3
    counts = {"Multinomial": (bc.NaiveBayes("multinomial"), [MultinomialNB()])}
    yield "200,000 x 100,000 sparse counts", *word_counts(200_000, 10**5, 3), counts, 7


def other_shapes():
    header("Table", "Model", "Fit: times as fast", "`predict_proba`", "Fit: peak MB", "Peer's")
    for table, X, y, models, repeats in shapes():
        for name, (ours, peers) in models.items():
            # With few rows for each parameter the prior shows, so answers are checked without it.
            flat = clone(ours).set_params(method="mle") if name in GAUSSIAN else ours
            peer = quickest_equal(
                flat, peers, X, y, SAME_MODEL if flat is not ours else SAME_OPTIMUM
            )
            fit = costs(*(partial(c.fit, X, y) for c in (ours, peer)), repeats)
            own, other = medians(
                *(partial(c.predict_proba, X) for c in (ours, peer)), repeats=repeats
            )
            row(table, name, fit[2], other / own, *fit[3:])
