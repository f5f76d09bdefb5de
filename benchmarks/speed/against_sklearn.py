"""Finding the quickest scikit-learn estimator that agrees with one of ours."""

from functools import partial

import numpy as np
from measuring import MB, figure, medians, peak_bytes, seconds
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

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
    return getattr(peer, "solver", "") + (
        f", tol {peer.tol:g}" if isinstance(peer, LogisticRegression) else ""
    )
