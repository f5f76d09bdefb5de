"""A text column of many levels: what it does to held-out log loss, and to the time of a fit."""

import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import bayesclf as bc

sys.path.append(str(Path(__file__).parent / "speed"))
from measuring import header, medians, row

SEEDS, NEW_ROWS = 10, 5_000


def shops(rows, levels, spread=0.0, classes=2, seed=0):
    """Training and new rows of x, and of a shop whose effect on the log-odds has this spread."""
    rng = np.random.default_rng(seed)
    x, shop = rng.normal(size=rows + NEW_ROWS), rng.integers(levels, size=rows + NEW_ROWS)
    effects = rng.normal(0, spread / np.sqrt(2), (levels, classes))
    scores = np.outer(x - 1.5, np.linspace(0, 1, classes)) + effects[shop]
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    X = pd.DataFrame({"x": x, "shop": [f"shop {number:04}" for number in shop]})
    return X[:rows], y[:rows], X[rows:], y[rows:]


def log_loss(classifier, X, y, new_X, new_y):
    classifier.fit(X, y)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Levels not seen")
        log_p = classifier.predict_log_proba(new_X)
    return -log_p[np.arange(len(new_y)), new_y].mean()


def harm(classifier, data):
    """The log loss with the shop, less that without it."""
    X, y, new_X, new_y = data
    return log_loss(classifier, *data) - log_loss(classifier, X[["x"]], y, new_X[["x"]], new_y)


def peer():
    def text(X):
        return [name for name in X if name == "shop"]

    coding = OneHotEncoder(handle_unknown="ignore"), text
    return make_pipeline(
        make_column_transformer(coding, remainder="passthrough"), LogisticRegression(max_iter=1_000)
    )


def main():
    warnings.filterwarnings("ignore", "Column 'shop' is left out")
    fixed = bc.LogisticRegression(prior=bc.priors.Normal())
    models = {
        "Logistic": bc.LogisticRegression(),
        "Fixed scale": fixed,
        "scikit-learn": peer(),
        "Naive Bayes": bc.NaiveBayes(),
        "LDA": bc.LDA(),
    }
    header("Rows, levels, classes", "Spread", *models)
    for rows, levels, classes in (1_000, 300, 2), (5_000, 1_000, 3), (600, 15, 3):
        for spread in 0, 1:
            tables = [shops(rows, levels, spread, classes, seed) for seed in range(SEEDS)]
            found = ([harm(model, table) for table in tables] for model in models.values())
            cells = (f"{np.mean(own):+.3f} ({np.max(own):+.3f})" for own in found)
            row(f"{rows:,}, {levels:,}, {classes}", str(spread), *cells)
    print()
    header("Rows, levels, classes", "scikit-learn, seconds", "Fixed scale, ratio", "Learnt, ratio")
    for rows, levels, classes in (5_000, 1_000, 3), (200_000, 5_000, 2):
        X, y, *_ = shops(rows, levels, 1.0, classes)
        fits = (partial(model.fit, X, y) for model in (peer(), fixed, bc.LogisticRegression()))
        theirs, *ours = medians(*fits, repeats=9)
        row(f"{rows:,}, {levels:,}, {classes}", theirs, *(own / theirs for own in ours))


if __name__ == "__main__":
    main()
