"""How often 90% intervals under the default priors hold the true probability of a new row.

Unlike in calibration.py, the truth does not come from the prior: classes have correlated features
in assorted units, and for QDA and naive Bayes unequal spreads. The new rows come from the model.
"""

import warnings

import numpy as np
from scipy import special, stats

import bayesclf as bc

ROWS, NEW_ROWS = 200, 20
MODELS = {
    "QDA": bc.QDA(method="exact"),
    "LDA": bc.LDA(method="exact"),
    "Naive Bayes": bc.NaiveBayes(method="exact"),
    "Logistic": bc.LogisticRegression(method="laplace"),
}


def simulate(model, classes, d, rng):
    """Rows, their classes, and their true class probabilities."""
    size = ROWS + NEW_ROWS
    correlation = np.eye(d) if model == "Naive Bayes" else 0.5 + 0.5 * np.eye(d)
    unequal = model in ("QDA", "Naive Bayes")
    spreads = np.exp(rng.normal(0, 0.3 * unequal, (classes, d)))
    densities = [
        stats.multivariate_normal(rng.normal(0, 0.6, d), correlation * np.outer(sd, sd))
        for sd in spreads
    ]
    y = rng.integers(classes, size=size)
    X = np.array([density.rvs(size, random_state=rng) for density in densities])[y, np.arange(size)]
    p = special.softmax([density.logpdf(X) for density in densities], axis=0).T
    return X * 10.0 ** rng.integers(-3, 4, d), y, p


def coverage(model, classes, d, replications):
    rng, covered = np.random.default_rng([classes, d]), []
    for _ in range(replications):
        X, y, p = simulate(model, classes, d, rng)
        classifier = MODELS[model].set_params(draws=250, random_state=rng)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", bc.BayesclfWarning)  # every row counts, good or bad
            interval = classifier.fit(X[:ROWS], y[:ROWS]).predict_interval(X[ROWS:])
        lower, upper = interval["lower"].to_numpy(), interval["upper"].to_numpy()
        covered.append(np.mean((lower <= p[ROWS:]) & (p[ROWS:] <= upper)))
    return np.mean(covered)


if __name__ == "__main__":
    print("| Classes, features | " + " | ".join(MODELS) + " |\n" + "|---" * (1 + len(MODELS)) + "|")
    for classes, d in ((2, 2), (3, 4), (2, 8)):
        cells = [f"{coverage(model, classes, d, 500):.1%}" for model in MODELS]
        print(f"| {classes}, {d} | " + " | ".join(cells) + " |", flush=True)
