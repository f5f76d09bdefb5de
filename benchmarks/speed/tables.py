"""Simulated tables. Bambi's environment imports this too, so it needs only NumPy and SciPy."""

import numpy as np
from scipy import sparse, special


def normal_classes(rows, features, classes):
    """Independent features of one scale, on which scikit-learn's solvers are at their quickest."""
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    X = rng.standard_normal((rows, features))
    means = rng.normal(0, 1.3 / np.sqrt(features), (classes, features))
    for start in range(0, rows, 100_000):
        X[start : start + 100_000] += means[y[start : start + 100_000]]
    return X, y


def correlated_logistic(rows=10_000, features=20):
    """Every pair of features has correlation 0.8, and their scales run from 0.1 to 10."""
    rng = np.random.default_rng(0)
    shared, own = rng.standard_normal((rows, 1)), rng.standard_normal((rows, features))
    z = np.sqrt(0.8) * shared + np.sqrt(0.2) * own
    y = rng.random(rows) < special.expit(z @ rng.normal(0, 0.4, features) - 0.5)
    return z * np.logspace(-1, 1, features), y.astype(int)


def word_counts(rows, words, classes, per_row=50):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    ranks = (words * rng.random((rows, per_row)) ** 4).astype(int)
    columns = ((ranks + y[:, None]) % words).astype(np.int32)
    places = np.arange(rows, dtype=np.int32).repeat(per_row), columns.ravel()
    return sparse.csr_array((np.ones(columns.size), places), (rows, words)), y
