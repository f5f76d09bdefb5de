"""The additive model where the truth is known: on pure noise, and on simulated curves.

python benchmarks/additive_simulations.py
"""

import warnings

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import log_loss

import bayesclf as bc

CURVES = {
    "Lines": lambda x: x[0] - 0.5 * x[1],
    "A wave and a bowl": lambda x: np.sin(2 * x[0]) + 0.5 * x[1] ** 2 - 0.5,
    "A step and a kink": lambda x: 1.5 * (x[0] > 0.3) + np.abs(x[1]) - 1.3,
    "A curve and a product": lambda x: 1.5 * np.tanh(x[0]) + x[1] * x[2],
}


def noise(rows, columns, classes, seed):
    """Held-out log loss over that of the class proportions, and the number of pairs chosen."""
    rng = np.random.default_rng(seed)
    size = rows + 5_000
    X = pd.DataFrame(rng.lognormal(size=(size, columns))).add_prefix("x")
    X["x0"] = X["x0"].mask(rng.random(size) < 0.1)
    X["few"], X["many"] = (rng.integers(n, size=size).astype(str) + "a" for n in (4, 40))
    y = rng.integers(classes, size=size)
    fitted = bc.AdditiveClassifier().fit(X[:rows], y[:rows])
    proportions = np.bincount(y[:rows]) / rows
    plain = -np.log(proportions[y[rows:]]).mean()
    return log_loss(y[rows:], fitted.predict_proba(X[rows:])) / plain, len(fitted.interactions_)


def coverage(curve, rows, seed, draws=1_000):
    """The share of 200 new rows whose true probability is in its 90% interval."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows + 200, 5))
    p = expit(CURVES[curve](X.T))
    classifier = bc.AdditiveClassifier(method="laplace", draws=draws, chains=1, random_state=seed)
    classifier.fit(X[:rows], rng.random(rows) < p[:rows])
    interval = classifier.predict_interval(X[rows:]).isel({"class": 1})
    return float(((interval["lower"] <= p[rows:]) & (p[rows:] <= interval["upper"])).mean())


def main():
    print("| Rows, numbers, classes | Log loss: mean | Worst | With a pair |\n|---|---|---|---|")
    for shape in [(300, 5, 2), (1_000, 10, 2), (1_000, 10, 3), (1_000, 50, 2), (5_000, 20, 2)]:
        ratios, pairs = np.transpose([noise(*shape, seed) for seed in range(20)])
        found = f"{ratios.mean():.3f} | {ratios.max():.3f} | {np.count_nonzero(pairs)} of 20"
        print(f"| {', '.join(f'{size:,}' for size in shape)} | {found} |", flush=True)
    print("\n| Truth | 500 rows | 3,000 rows |\n|---|---|---|")
    for curve in CURVES:
        shares = [np.mean([coverage(curve, n, seed) for seed in range(20)]) for n in (500, 3_000)]
        print(f"| {curve} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", bc.BayesclfWarning)  # every fit counts, good or bad
    main()
