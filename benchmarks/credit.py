"""What each rule costs on the Statlog German credit data, in ten-fold cross-validation.

    python benchmarks/credit.py FILE

The file is not distributed here. Its column `risk` must hold `good` and `bad`.
"""

import sys

import pandas as pd
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import bayesclf as bc

LOSS = bc.LossMatrix([[5, 0], [0, 1]], actions=["lend", "refuse"], classes=["bad", "good"])
MODELS = {
    "QDA": bc.QDA(method="exact"),
    "LDA": bc.LDA(method="exact"),
    "Naive Bayes": bc.NaiveBayes(method="exact"),
    "Logistic": bc.LogisticRegression(method="laplace", random_state=0),
}

if __name__ == "__main__":
    X = bc.read_table(sys.argv[1])
    y, folds = X.pop("risk"), StratifiedKFold(10, shuffle=True, random_state=0)
    rows = {}
    for name, model in MODELS.items():
        p = cross_val_predict(model, X, y, cv=folds, method="predict_proba")
        costs = bc.decision.realised_cost(p, y, LOSS)
        rows[name] = costs["cost"].map("{:.3f} ± ".format) + costs["se"].map("{:.3f}".format)
    print(pd.DataFrame(rows).T.to_string())
