"""The additive model and formulas on large tables, beside histogram boosting."""

import numpy as np
import pandas as pd
from measuring import header, peak_bytes, row, seconds
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

import bayesclf as bc

HELD_OUT = 20_000


def curved_table(rows, columns, groups=0):
    """Two curves, two products and six lines among normal columns, and perhaps groups."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(columns, rows + HELD_OUT))
    log_odds = np.sin(2 * x[0]) + x[1] ** 2 / 2 + x[2] * x[3] + np.abs(x[4]) * x[5]
    log_odds += x[6:12].sum(axis=0) / 3
    X = pd.DataFrame(x.T).add_prefix("x")
    if groups:
        group = rng.integers(groups, size=len(X))
        X["group"] = pd.Categorical(group)
        log_odds += rng.normal(0, 0.7, groups)[group]
    return X, log_odds + rng.logistic(size=len(X)) > 0.5


def large_tables():
    ratios = "Time / peer's", "Log loss / peer's", "Extra memory / table"
    header("Model", "Rows", "Columns", "Seconds", *ratios)
    formula = "s(x0) + s(x1) + x2 * x3 + (1 + x5 | group)"
    for name, classifier, shape in [
        ("Additive", bc.AdditiveClassifier(), (250_000, 20)),
        ("Additive", bc.AdditiveClassifier(), (500_000, 20)),
        ("Additive", bc.AdditiveClassifier(), (1_000_000, 20)),
        ("Additive", bc.AdditiveClassifier(), (20_000, 200)),
        ("Additive, 2,000 groups", bc.AdditiveClassifier(), (50_000, 20, 2_000)),
        (
            f"`{formula}`".replace("|", r"\|"),
            bc.LogisticRegression(formula=formula),
            (50_000, 20, 2_000),
        ),
    ]:
        X, y = curved_table(*shape)
        row(name, *shape[:2], *beside_boosting(classifier, X, y))


def beside_boosting(classifier, X, y):
    train, test = slice(-HELD_OUT), slice(-HELD_OUT, None)
    # Boosting takes at most 255 levels, so it is given the groups as numbers.
    numbers = X.astype(float)
    peer = HistGradientBoostingClassifier(random_state=0)
    theirs = seconds(lambda: peer.fit(numbers[train], y[train]))
    ours = seconds(lambda: classifier.fit(X[train], y[train]))
    loss = log_loss(y[test], classifier.predict_proba(X[test]))
    loss /= log_loss(y[test], peer.predict_proba(numbers[test]))
    memory = peak_bytes(lambda: classifier.fit(X[train], y[train])) / (8 * X[train].size)
    return ours, ours / theirs, f"{loss:.3f}", memory
