"""Predictions beside scikit-learn's, and those of posteriors beside an earlier release's."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from against_sklearn import SAME_MODEL, unpenalised
from measuring import MB, header, medians, output, peak_bytes, row
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from tables import normal_classes, word_counts

import bayesclf as bc

# Scoring takes as long whatever the number of training rows.
TRAINING_ROWS = 20_000
# In a process of its own, so that it can be that of another release
POSTERIOR = """
import sys, time
import numpy as np
from tables import normal_classes
import bayesclf as bc

name, method, classes, rows, first_rows, answers = sys.argv[1:]
X, y = normal_classes(10**5, 20, int(classes))
fitted = getattr(bc, name)(method=method, random_state=0).fit(X[:5_000], y[:5_000])
fitted.predict_interval(X[: int(first_rows)])
start = time.perf_counter()
p = fitted.predict_proba(X[: int(rows)])
middle = time.perf_counter()
ends = fitted.predict_interval(X[: int(rows)])
print((middle - start) / len(p), (time.perf_counter() - middle) / len(p))
np.save(answers, np.array([p, ends["lower"], ends["upper"]])[:, :1_000])
"""
# The same seed need not give two releases the same draws, so they differ by Monte Carlo error.
SAME_POSTERIOR = 0.02


def pair(name):
    """Without priors, so that the answers are the same."""
    if name == "QDA":
        return bc.QDA(method="mle"), QuadraticDiscriminantAnalysis()
    if name == "LDA":
        return bc.LDA(method="mle"), LinearDiscriminantAnalysis("lsqr")
    if name == "Naive Bayes":
        return bc.NaiveBayes(method="mle"), GaussianNB()
    if name == "Multinomial":
        return bc.NaiveBayes("multinomial", smoothing=1.0), MultinomialNB()
    return bc.LogisticRegression(method="mle"), unpenalised("lbfgs", 1e-8)


def check_equal(ours, theirs, tolerance=SAME_MODEL):
    if (gap := np.abs(ours - theirs).max()) > tolerance:
        raise SystemExit(f"The answers differ by {gap:.2g}.")


def tables():
    """Tables, with the models that score each and how often."""
    every = ["QDA", "LDA", "Naive Bayes", "Softmax"]
    yield "1,000,000 x 20, 2 classes", *normal_classes(10**6, 20, 2), ["Logistic"], 15
    yield "1,000,000 x 20, 3 classes", *normal_classes(10**6, 20, 3), every, 7
    yield "100,000 x 500, 3 classes", *normal_classes(10**5, 500, 3), ["LDA", "Softmax"], 9
    yield "200,000 x 20, 50 classes", *normal_classes(200_000, 20, 50), ["LDA", "Softmax"], 5
    yield "200,000 x 100,000 sparse counts", *word_counts(200_000, 10**5, 3), ["Multinomial"], 9
    X, y = normal_classes(10**6, 20, 2)
    units = np.logspace(-1, 1, 20)
    yield "1,000,000 x 20 in assorted units, 2 classes", (X + 1) * units, y, ["Logistic"], 15
    X, y = load_iris(return_X_y=True)
    yield "Iris", X, y, ["QDA", "LDA", "Naive Bayes"], 501
    yield "Iris without setosa", X[50:], y[50:], ["Logistic"], 501


def many_rows():
    header("Table", "Model", "Milliseconds", "Peer's", "Times as fast", "Peak MB", "Peer's")
    for table, X, y, names, repeats in tables():
        for name in names:
            fitted = [each.fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS]) for each in pair(name)]
            calls = [partial(each.predict_proba, X) for each in fitted]
            check_equal(*(call() for call in calls))
            own, other = medians(*calls, repeats=repeats) * 1e3
            row(table, name, own, other, other / own, *(peak_bytes(call) / MB for call in calls))


def one_row():
    """The peer for text is a pipeline that codes it, and for `decide` its `predict_proba`."""
    header("Model", "Call", "Microseconds", "Peer's", "Times as fast")
    for name in ("Logistic", "Softmax", "LDA", "QDA", "Naive Bayes"):
        classes = 2 if name == "Logistic" else 3
        X, y = normal_classes(5_000, 20, classes)
        ours, peer = (each.fit(X, y) for each in pair(name))
        cases = {"An array row": [partial(each.predict_proba, X[:1]) for each in (ours, peer)]}
        if name != "Naive Bayes":  # whose model of text is not that of normal dummies
            cases |= calls_with_text(name, X, np.array(["a", "b", "c"])[y])
        for label, calls in cases.items():
            answer = calls[0]()
            check_equal(
                np.asarray(answer.filter(regex="^p_") if "decide" in label else answer), calls[1]()
            )
            own, other = medians(*calls, repeats=301) * 1e6
            row(name, label, own, other, other / own)


def calls_with_text(name, X, y):
    frame = pd.DataFrame(X).add_prefix("x")
    frame["region"] = np.random.default_rng(1).choice(["east", "north", "south", "west"], len(X))
    ours, peer = pair(name)
    coder = make_column_transformer(
        (OneHotEncoder(drop="first"), ["region"]), remainder="passthrough"
    )
    ours, peer = ours.fit(frame, y), make_pipeline(coder, peer).fit(frame, y)
    first, classes = frame[:1], ours.classes_.tolist()
    costs = np.vstack([1 - np.eye(len(classes)), np.full(len(classes), 0.3)])
    loss = bc.LossMatrix(costs, [*classes, "refer"], classes)
    theirs = partial(peer.predict_proba, first)
    return {
        "A DataFrame row with text": [partial(ours.predict_proba, first), theirs],
        "The same as a dict": [partial(ours.predict_proba, first.iloc[0].to_dict()), theirs],
        "`decide` on that DataFrame": [partial(ours.decide, first, loss), theirs],
    }


def posteriors(earlier):
    """Seconds for 100,000 rows and 4,000 draws, once Numba has loaded its loops.

    The earlier release is timed on a fifth of the rows, since each row takes it as long.
    """
    header("Posterior", "`predict_proba`", "Times as fast", "`predict_interval`", "Times as fast")
    cases = [
        ("QDA `exact`", "QDA", "exact", 3),
        ("Naive Bayes `exact`", "NaiveBayes", "exact", 3),
        ("Softmax `laplace`", "LogisticRegression", "laplace", 3),
        ("Logistic `laplace`", "LogisticRegression", "laplace", 2),
    ]
    for label, *case in cases:
        own, answers = timed_posterior(Path(bc.__file__).parents[1], *case, 10**5, 20_000)
        ratios = ["", ""]
        if earlier:
            other, expected = timed_posterior(earlier, *case, 20_000, 100)
            check_equal(answers, expected, SAME_POSTERIOR)
            ratios = other / own
        row(label, own[0], ratios[0], own[1], ratios[1])


def timed_posterior(checkout, *arguments):
    path = os.pathsep.join([str(Path(checkout).resolve()), str(Path(__file__).parent)])
    with tempfile.TemporaryDirectory() as folder:
        answers = Path(folder, "answers.npy")
        times = output(sys.executable, "-P", "-c", POSTERIOR, *arguments, answers, PYTHONPATH=path)
        return np.array(times.split(), float) * 10**5, np.load(answers)
