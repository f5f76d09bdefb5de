"""Seeded experiments in which a prior or a model should beat the plain one on new rows.

python benchmarks/experiments.py [SEEDS]
"""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

import bayesclf as bc

TEST_ROWS = 5_000


def outliers(seed, method="mcmc"):
    """Two normal classes in the plane. 15 of the 300 training rows are 30 times as wide."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=300 + TEST_ROWS)
    X = rng.normal(size=(len(y), 2)) * np.array([[1, 1], [0.6, 1.5]])[y] + 1.5 * y[:, None]
    X[:15] = rng.normal(0, 30, (15, 2))
    contenders = {"robust": bc.RobustDiscriminant(method=method), "QDA": bc.QDA(method="exact")}
    return _scored(contenders, X, y, 300, seed)


def few_effects(seed):
    """200 training rows, and 100 columns of which five matter."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200 + TEST_ROWS, 100))
    y = X[:, :5] @ [1.5, -1.5, 1, -1, 1] + rng.logistic(size=len(X)) > 0
    priors = {
        "horseshoe": bc.priors.Horseshoe(),
        "normal": "weak",
        # The one scale that a normal prior would need the truth to know
        "best normal": bc.priors.Normal(scale=np.sqrt(7.5 / 100)),
    }
    contenders = {name: bc.LogisticRegression(prior=p, method="mcmc") for name, p in priors.items()}
    return _scored(contenders, X, y, 200, seed)


def groups(seed, method="mcmc"):
    """400 training rows from 40 hospitals, whose log-odds have a standard deviation of 1."""
    rng = np.random.default_rng(seed)
    hospital, x = rng.integers(40, size=400 + TEST_ROWS), rng.normal(size=400 + TEST_ROWS)
    y = x + rng.normal(size=40)[hospital] + rng.logistic(size=len(x)) > 0
    X = pd.DataFrame({"x": x, "hospital": pd.Categorical(hospital)})
    contenders = {
        "partial pooling": bc.MultilevelLogisticRegression("hospital", method=method),
        "no pooling": bc.LogisticRegression(method=method, prior=bc.priors.Normal()),
    }
    together = {"full pooling": bc.LogisticRegression(method=method)}
    return pd.concat(
        [_scored(contenders, X, y, 400, seed), _scored(together, X[["x"]], y, 400, seed)]
    )


def _scored(contenders, X, y, rows, seed):
    table = {}
    for name, classifier in contenders.items():
        fitted = classifier.set_params(random_state=seed, progress=False).fit(X[:rows], y[:rows])
        loss = log_loss(y[rows:], fitted.predict_proba(X[rows:]))
        table[name] = {"log loss": loss, "ok": fitted.diagnose().ok}
    return pd.DataFrame.from_dict(table, orient="index")


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 3)
    for experiment in (outliers, few_effects, groups):
        print(pd.concat({seed: experiment(seed) for seed in seeds}, axis=1).round(3), flush=True)
