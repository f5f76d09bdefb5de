"""Time and peak memory of fit and predict_proba, as ratios to scikit-learn in the same run."""

import timeit
import tracemalloc
from functools import partial

import numpy as np
from sklearn import discriminant_analysis, linear_model, naive_bayes

import bayesclf as bc

SHAPES = [(200, 7, 2), (100_000, 20, 3)]
PAIRS = {
    "QDA": (bc.QDA, discriminant_analysis.QuadraticDiscriminantAnalysis),
    "LDA": (bc.LDA, discriminant_analysis.LinearDiscriminantAnalysis),
    "Naive Bayes": (bc.NaiveBayes, naive_bayes.GaussianNB),
    "Logistic": (bc.LogisticRegression, linear_model.LogisticRegression),
}


def seconds(call):
    return min(timeit.repeat(call, number=1, repeat=7))


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def costs(classifier, X, y):
    fit = partial(classifier.fit, X, y)
    return np.array([seconds(fit), seconds(partial(classifier.predict_proba, X)), peak_bytes(fit)])


def main():
    print("| Rows, features, classes | Model | Fit time | Predict time | Fit memory |")
    print("|---|---|---|---|---|")
    for rows, features, classes in SHAPES:
        rng = np.random.default_rng(0)
        y = np.arange(rows) % classes
        X = rng.normal(size=(rows, features)) + 0.3 * rng.normal(size=(classes, features))[y]
        for name, (ours, theirs) in PAIRS.items():
            ratios = costs(ours(), X, y) / costs(theirs(), X, y)
            cells = " | ".join(f"{ratio:.1f}" for ratio in ratios)
            print(f"| {rows:,}, {features}, {classes} | {name} | {cells} |")


if __name__ == "__main__":
    main()
