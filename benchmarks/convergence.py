"""Diagnostics of the default NUTS settings for every model, on Pima and iris."""

from pathlib import Path

import bayesclf as bc

DATA = Path(__file__).parent.parent / "data"
NUTS = {"method": "mcmc", "random_state": 0}
MODELS = {
    "QDA": bc.QDA(**NUTS),
    "LDA": bc.LDA(**NUTS),
    "Naive Bayes": bc.NaiveBayes(**NUTS),
    "Logistic": bc.LogisticRegression(**NUTS),
    "One-vs-rest logistic": bc.OneVsRest(bc.LogisticRegression(**NUTS)),
}

if __name__ == "__main__":
    for file, target in (("pima_train.csv", "type"), ("iris.csv", "species")):
        X = bc.read_table(DATA / file)
        y = X.pop(target)
        for name, model in MODELS.items():
            print(f"{file}, {name}: {model.fit(X, y).diagnose()}", flush=True)
