"""Cross-validated log loss with default priors, as a ratio to the same family in scikit-learn.

    python benchmarks/log_loss.py [FILE:TARGET ...]

Both libraries get the same folds and the same matrix: text as dummies, missing cells as the
training mean, and every column standardised. Both are scored by scikit-learn's `log_loss`, whose
clipping favours the overconfident.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayesclf as bc

DATA = Path(__file__).parent.parent / "data"
FILES = {
    "pima_train.csv": "type",
    "pima_test.csv": "type",
    "pima_missing.csv": "type",
    "iris.csv": "species",
    "penguins.csv": "species",
}
PAIRS = {
    # The default tolerance refuses digits, whose constant pixels leave tiny eigenvalues.
    "QDA": (
        bc.QDA(method="exact"),
        QuadraticDiscriminantAnalysis(solver="eigen", shrinkage="auto", tol=1e-12),
    ),
    "LDA": (bc.LDA(method="exact"), LinearDiscriminantAnalysis()),
    "Naive Bayes": (bc.NaiveBayes(method="exact"), GaussianNB()),
    "Logistic": (
        bc.LogisticRegression(method="laplace", random_state=0),
        LogisticRegression(max_iter=5000),
    ),
}


def tables(more):
    files = {DATA / name: target for name, target in FILES.items()}
    for path, target in (files | dict(pair.rsplit(":", 1) for pair in more)).items():
        X = bc.read_table(path)
        y = X.pop(target).to_numpy()
        dummies = pd.get_dummies(X, drop_first=True, dtype=float)
        for column in X.columns.difference(dummies.columns):
            dummies.loc[X[column].isna(), dummies.columns.str.startswith(f"{column}_")] = np.nan
        yield Path(path).stem, dummies.to_numpy(dtype=float, na_value=np.nan), y
    for name in ("wine", "breast_cancer", "digits"):
        yield name, *getattr(datasets, f"load_{name}")(return_X_y=True)


def cross_validated(classifier, X, y):
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), classifier)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return log_loss(y, cross_val_predict(pipeline, X, y, cv=folds, method="predict_proba"))


def geometric_mean(values, axis=None):
    return np.exp(np.log(values).mean(axis=axis))


if __name__ == "__main__":
    warnings.simplefilter("ignore", bc.BayesclfWarning)  # a poor Laplace fit counts as it is
    print("| Data | " + " | ".join(PAIRS) + " |\n" + "|---" * (1 + len(PAIRS)) + "|")
    ratios = []
    for name, X, y in tables(sys.argv[1:]):
        losses = np.array([[cross_validated(one, X, y) for one in pair] for pair in PAIRS.values()])
        ratios.append(losses[:, 0] / losses[:, 1])
        cells = [f"{ours:.3f} / {theirs:.3f}" for ours, theirs in losses]
        print(f"| {name} | " + " | ".join(cells) + " |", flush=True)
    by_family = geometric_mean(ratios, axis=0)
    print("| Geometric mean of ratios | " + " | ".join(f"{r:.2f}" for r in by_family) + " |")
    print("| Worst ratio | " + " | ".join(f"{r:.2f}" for r in np.max(ratios, axis=0)) + " |")
